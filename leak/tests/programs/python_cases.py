"""Keeps something in each trial, in ways that are hard on a reader of frames: CASE [cured]."""

import asyncio
import ctypes
import importlib
import mmap
import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
import threading

CURED = "cured" in sys.argv
TRIALS = 30
kept = []
libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p


def keep(thing):
    if not CURED:
        kept.append(thing)


def everything(trial):
    keep([str(trial + i) * 50 for i in range(200)])  # small objects
    keep(bytes(50_000))  # large object
    keep(mmap.mmap(-1, 1 << 20))  # mapping
    if CURED:
        return
    libc.malloc(70_000)  # without the GIL
    os.open(os.devnull, os.O_RDONLY)  # descriptor
    tempfile.mkdtemp()  # folder


def thread(trial):
    if not CURED:
        threading.Thread(target=threading.Event().wait, daemon=True).start()  # thread


def child(trial):
    process = subprocess.Popen(["true"])  # child
    if CURED:
        process.wait()
    keep(process)


def callback(trial):
    def compare(first, second):
        keep(bytes(50_000))  # callback
        return 0

    function = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(compare)
    libc.qsort((ctypes.c_int * 2)(), 2, 4, function)


def coroutine(trial):
    def produce():
        yield bytes(50_000)  # coroutine

    async def consume():
        await asyncio.sleep(0)
        keep(next(produce()))

    asyncio.run(consume())


def deep(trial, depth=150):
    return deep(trial, depth - 1) if depth else keep(bytes(50_000))  # deep


def reused_code(trial):
    """The two code objects take turns at the same addresses, and only the second keeps anything."""
    for name in ("innocent.py", "guilty.py"):
        scope = {"keep": keep if name == "guilty.py" else id, "size": 50_000}
        exec(compile("keep(bytes(size))", name, "exec"), scope)


class Text(str):
    pass


def odd_names(trial):
    def function():
        keep(bytes(50_000))

    name, file = Text("größe_\U0001f600\n"), "/nowhere/\udcff\u6f22" + "x" * 3000
    function.__code__ = function.__code__.replace(co_name=name, co_filename=file)
    function()


def imported(trial):
    name = f"generated_{trial}"
    with open(f"{name}.py", "w") as source:
        source.write("data = bytes(50_000)\n")
    sys.path[0] = os.getcwd()
    importlib.invalidate_caches()
    keep(importlib.import_module(name))  # imported
    del sys.modules[name]
    os.unlink(f"{name}.py")


def in_worker(trial):
    keep(bytes(50_000))  # worker


def worker(trial, pools=[]):  # noqa: B006
    if not pools:
        pools.append(multiprocessing.get_context("fork").Pool(1))
    pools[0].apply(in_worker, (trial,))


def allocate_for_ever(depth):
    if depth:
        allocate_for_ever(depth - 1)
    while True:
        libc.getaddrinfo(b"127.0.0.1", None, None, ctypes.byref(ctypes.c_void_p()))


def hostile():
    """Signal handlers walk frames that are changing, and daemon threads do while Python ends."""
    libc.signal(signal.SIGPROF, ctypes.cast(libc.dup, ctypes.c_void_p))
    os.dup2(0, signal.SIGPROF)
    signal.setitimer(signal.ITIMER_PROF, 0.001, 0.001)
    total = 0
    for i in range(5000):
        total += sum(map(eval("lambda x: x + 1"), (j for j in range(i % 10))))
        os.closerange(signal.SIGPROF + 1, 1000)
    signal.setitimer(signal.ITIMER_PROF, 0)
    for _ in range(4):
        threading.Thread(target=allocate_for_ever, args=(400,), daemon=True).start()
    print(total, sys.getallocatedblocks() > 0)


def main():
    if sys.argv[1] == "hostile":
        return hostile()
    for trial in range(TRIALS):
        globals()[sys.argv[1]](trial)  # loop
        print("trial", trial)


main()
