"""Runs cases as an ordinary user in a QEMU guest, which has no disk and no network."""

import base64
import io
import os
import shlex
import subprocess
import tarfile
from pathlib import Path

from cases import read_outcome
from roots import CACHE, LIBRARIES

PATIENCE_S = 600


def needed_files(root, glibc, cases):
    """These have the same paths in the guest."""
    yield root / "bin" / "shakedown"
    yield from (path for path in root.iterdir() if path.name != "bin")
    yield from (root / "libexec").resolve().rglob("*.so*")
    yield from (root / "lib").resolve().rglob("*.so*")
    yield from (CACHE / f"glibc-{glibc}" / "lib").resolve().glob("*.so*")
    for name in ("libgcc_s", "libstdc++"):
        yield from (LIBRARIES / "lib").glob(f"{name}.so*")
    yield from (root / "bin" / case.program for case in cases)


def write_initramfs(folder, kernel, files, commands):
    def add(name, content, mode):
        entry = folder / "own" / name
        entry.parent.mkdir(parents=True, exist_ok=True)
        entry.write_bytes(content)
        entry.chmod(mode)

    add("init", (Path(__file__).parent / "init").read_bytes(), 0o755)
    add("bin/busybox", (CACHE / "busybox" / "bin" / "busybox").read_bytes(), 0o755)
    for module in kernel.glob("*.ko"):
        add(f"modules/{module.name}", module.read_bytes(), 0o644)
    for number, command in enumerate(commands):
        add(f"commands/{number}", shlex.join(command).encode(), 0o644)
    own = [path.relative_to(folder / "own") for path in (folder / "own").rglob("*")]
    borrowed = {each.relative_to("/") for path in files for each in (path, *path.parents)}
    # The kernel unpacks one archive after the other. What it finds there, the user owns.
    with (folder / "initramfs").open("wb") as archive:
        for top, paths in (("/", borrowed), (folder / "own", own)):
            names = "\n".join(map(str, sorted(paths))).encode()
            cpio = ["cpio", "--quiet", "-o", "-H", "newc", "-R", "1000:1000"]
            subprocess.run(cpio, input=names, stdout=archive, cwd=top, check=True)


def run_in_guest(folder, system, root, cases):
    """Gives each case's outcome."""
    kernel = CACHE / f"linux-{system.linux}"
    commands = [case.command(root, system.timeout_s(case)) for case in cases]
    write_initramfs(folder, kernel, needed_files(root, system.glibc, cases), commands)
    # Not KVM: inside another virtual machine it can open, and then never start the guest.
    qemu = ["qemu-system-x86_64", "-accel", "tcg"]
    qemu += ["-cpu", "max", "-smp", "2", "-m", "2G"]
    qemu += ["-nodefaults", "-no-reboot", "-display", "none"]
    qemu += ["-serial", "file:console", "-serial", "file:results"]
    qemu += ["-kernel", kernel / "vmlinuz", "-initrd", "initramfs"]
    # On a busy machine the check of the timer would fail.
    settings = "console=ttyS0 quiet panic=-1 no_timer_check mitigations=off"
    qemu += ["-append", f"{settings} yama={system.yama}"]
    # Without the mark of the test that happens to be running, which would end it as left behind.
    apart = {"env": {"PATH": os.environ["PATH"]}, "stdin": subprocess.DEVNULL}
    subprocess.run(qemu, cwd=folder, check=True, timeout=PATIENCE_S, **apart)
    (folder / "initramfs").unlink()
    sent = (folder / "results").read_bytes()
    assert sent, f"the guest sent no results:\n{(folder / 'console').read_text(errors='replace')}"
    with tarfile.open(fileobj=io.BytesIO(base64.b64decode(sent))) as archive:
        for member in archive:
            path = folder / member.name
            assert member.isfile() and folder in path.resolve().parents
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(archive.extractfile(member).read())
    outcomes = {}
    for number, case in enumerate(cases):
        own = folder / str(number)
        release, scope, user, status = (own / "facts").read_text().split()
        assert release.startswith(f"{system.linux}.")
        assert (scope, user) == (str(system.yama), "1000")
        outcomes[case] = read_outcome(own, int(status))
    return outcomes
