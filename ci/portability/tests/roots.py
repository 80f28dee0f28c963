"""Folders in which shakedown, Python and the corpora's programs load one chosen C library.

Each program is compiled once, for glibc 2.28. Its copy in a root names that root's loader, so no
chroot is needed. The shell and other tools that a case starts are the machine's own.
"""

import os
import shutil
import subprocess
import zipfile
from concurrent.futures import ThreadPoolExecutor

from sdtest import ROOT

CACHE = ROOT / "build" / "systems"
LIBRARIES = CACHE / "libraries"
TOOLS = ROOT / "build" / "wheel" / "tools" / "bin"
HEADERS = ROOT / "build" / "wheel" / "include"


def compiled(case):
    program = CACHE / "programs" / case.program
    newest = max(path.stat().st_mtime for path in [case.source, *case.source.parent.glob("*.h")])
    if not program.exists() or program.stat().st_mtime < newest:
        program.parent.mkdir(exist_ok=True)
        unfinished = program.with_suffix(f".{os.getpid()}")
        compiler = "g++" if case.source.suffix == ".cc" else "gcc"
        command = [LIBRARIES / "bin" / f"x86_64-conda-linux-gnu-{compiler}", "-o", unfinished]
        command += ["-g", "-O1", "-w", "-pthread", "-isystem", HEADERS, f"-L{LIBRARIES}/lib"]
        subprocess.run([*command, case.source, *case.cflags, "-ldl", "-lrt", "-lm"], check=True)
        unfinished.rename(program)
    return program


def copy_for(glibc, program, copy, libraries):
    folder = (CACHE / f"glibc-{glibc}" / "lib").resolve()
    shutil.copy(program, copy)
    # Unlike a RUNPATH, an RPATH also holds for what the program's libraries need, and for the shim.
    loader = ["--set-interpreter", folder / "ld-linux-x86-64.so.2"]
    search = ["--force-rpath", "--set-rpath", f"{folder}:{libraries}"]
    subprocess.run([TOOLS / "patchelf", *loader, *search, copy], check=True)


def unpack_wheel(folder):
    """Gives the installation that is in the newest wheel."""
    with zipfile.ZipFile(max(ROOT.glob("dist/*.whl"), key=os.path.getmtime)) as wheel:
        wheel.extractall(folder)
    [prefix] = folder.glob("*.data/data")
    (prefix / "bin" / "shakedown").chmod(0o755)
    return prefix


def make_root(root, glibc, prefix, cases):
    programs = root / "bin"
    programs.mkdir()
    for part in prefix.iterdir():
        if part.name != "bin":
            (root / part.name).symlink_to(part)
    # The machine's libstdc++ needs the machine's glibc.
    bundled = f"$ORIGIN/../libexec/shakedown/lib:{LIBRARIES}/lib"
    copy_for(glibc, prefix / "bin" / "shakedown", programs / "shakedown", bundled)
    copy_for(glibc, LIBRARIES / "bin" / "python", programs / "python", LIBRARIES / "lib")
    (root / "pyvenv.cfg").write_text(f"home = {LIBRARIES}/bin\n")

    def add(case):
        copy_for(glibc, compiled(case), programs / case.program, LIBRARIES / "lib")

    native = {case.program: case for case in cases if case.source.suffix != ".py"}
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(add, native.values()))
    # A loader that took the machine's libc.so.6 would make every result here worthless.
    ask = "import os; print(os.confstr('CS_GNU_LIBC_VERSION'))"
    loaded = subprocess.check_output([programs / "python", "-c", ask], text=True)
    assert loaded.split() == ["glibc", glibc]
