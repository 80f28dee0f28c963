"""Compares our reader, loaded from the library in argv[1], with what this interpreter says."""

import argparse
import asyncio
import ctypes
import dis
import sys
import threading
import types

reader = ctypes.CDLL(sys.argv[1])
reader.table_matches_headers.restype = ctypes.c_bool
reader.identified_layout_matches_headers.restype = ctypes.c_bool
assert reader.table_matches_headers()
assert reader.identified_layout_matches_headers()


def check_lines(code):
    if hasattr(code, "co_lines"):
        ranges = list(code.co_lines())
    else:
        ranges = [(start, start + 2, line) for start, line in dis.findlinestarts(code)]
    for start, end, line in ranges:
        for instruction in range(start, end, 2):
            ours = reader.line_of(ctypes.c_uint64(id(code)), instruction)
            assert ours == (line or 0), (code, instruction, ours, line)
    inner = (c for c in code.co_consts if isinstance(c, types.CodeType))
    return len(ranges) + sum(map(check_lines, inner))


with open(argparse.__file__) as source:
    assert check_lines(compile(source.read(), "real.py", "exec")) > 1000
far_apart = "while a:\n" + "\n" * 70000 + "    b(" + "x, " * 400 + "\n" * 300 + "y)\n"
assert check_lines(compile(far_apart, "far.py", "exec")) > 2

checked = []


def check():
    out = ctypes.create_string_buffer(1 << 16)
    line, _ = sys._getframe().f_lineno, reader.own_frames(out, ctypes.c_size_t(len(out)))
    ours = out.value.decode().splitlines()
    theirs, frame = [f"check {__file__} {line}"], sys._getframe(1)
    while frame:
        file = frame.f_code.co_filename.replace("\udcff", "\ufffd")
        theirs.append(f"{frame.f_code.co_name} {file} {frame.f_lineno}")
        frame = frame.f_back
    assert [row for row in ours if row != "-"] == theirs, (ours, theirs)
    assert ours[-1] == "-"
    checked.append(ours)


def generator():
    yield check()


async def coroutine():
    check()


class Built:
    def __init__(self):
        check()


def through_c():
    sorted([1], key=lambda _: check())


through_c()
assert checked[0][checked[0].index(next(r for r in checked[0] if "<lambda>" in r)) + 1] == "-"
for _ in range(100):  # enough for the interpreter to specialise these calls
    list(generator())
    Built()
asyncio.run(coroutine())
thread = threading.Thread(target=through_c)
thread.start()
thread.join()
for name, file in [("größe", "é.py"), ("測定", "調整.py"), ("𠀀", "🐍\udcff.py")]:
    exec(compile(f"def {name}():\n    check()\n{name}()", file, "exec"))
assert len(checked) == 206
