"""usage: bundle.py WHEEL CONDA_PREFIX FOLDER

Makes a manylinux wheel of a plain one: puts in the libraries that it takes from the prefix, with
their notices. `auditwheel repair` would put them in site-packages, which a program in bin/ cannot
find, since its path depends on the version of Python.
"""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

TAG = "manylinux_2_28_x86_64"
LIBRARIES = Path("libexec/shakedown/lib")
# Every system has these. The prefix's own are for its tools.
SYSTEM_LIBRARIES = {"libstdc++.so.6", "libgcc_s.so.1"}


def run(*command: object) -> str:
    return subprocess.check_output([str(word) for word in command], text=True)


def is_elf(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def bundle(binary: Path, root: Path, prefix: Path) -> None:
    """Copies in what the binary needs, and has it look there and nowhere in the build."""
    needed = set(run("patchelf", "--print-needed", binary).split()) - SYSTEM_LIBRARIES
    ours = [name for name in sorted(needed) if (prefix / "lib" / name).exists()]
    run("patchelf", "--remove-rpath", binary)
    if ours:
        # Unlike a RUNPATH, an RPATH comes before a cluster's LD_LIBRARY_PATH.
        folder = os.path.relpath(root / LIBRARIES, binary.parent)
        run("patchelf", "--force-rpath", "--set-rpath", f"$ORIGIN/{folder}", binary)
    for name in ours:
        copy = root / LIBRARIES / name
        if not copy.exists():
            shutil.copy(prefix / "lib" / name, copy)
            run("x86_64-conda-linux-gnu-strip", "--strip-unneeded", copy)
            bundle(copy, root, prefix)


def package_of(library: str, prefix: Path) -> dict[str, Any]:
    packages = (json.loads(path.read_bytes()) for path in prefix.glob("conda-meta/*.json"))
    return dict(next(package for package in packages if f"lib/{library}" in package["files"]))


def write_notices(libraries: Path, prefix: Path, notices: Path) -> None:
    lines = [
        "This wheel includes the libraries below, each under its own licence, whose text is in the",
        "folder named after its package. They are conda-forge's builds, with symbols stripped and",
        f"the search path changed. They are shared libraries in {LIBRARIES}, and may be",
        "replaced there. Each folder's recipe says where the source is, and how it was built.",
        "",
    ]
    for library in sorted(path.name for path in libraries.iterdir()):
        package = package_of(library, prefix)
        info, folder = Path(package["extracted_package_dir"]) / "info", notices / package["name"]
        shutil.copytree(info / "licenses", folder, dirs_exist_ok=True)
        shutil.copytree(info / "recipe", folder / "recipe", dirs_exist_ok=True)
        lines.append(f"{library}: {package['name']} {package['version']}, {package['license']}")
    lines += ["", "The programs are also compiled with these headers:", ""]
    for headers in ("uthash-dev", "libdlpack-dev", "opencl-c-headers"):
        (notices / headers).mkdir()
        shutil.copy(f"/usr/share/doc/{headers}/copyright", notices / headers)
        lines.append(headers)
    (notices / "NOTICE").write_text("\n".join(lines) + "\n")


def main(plain: Path, prefix: Path, destination: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        run("wheel", "unpack", "-d", scratch, plain)
        (tree,) = Path(scratch).iterdir()
        (root,) = tree.glob("*.data/data")
        (metadata,) = tree.glob("*.dist-info")
        binaries = [path for path in root.rglob("*") if path.is_file() and is_elf(path)]
        (root / LIBRARIES).mkdir()
        for binary in binaries:
            bundle(binary, root, prefix)
        write_notices(root / LIBRARIES, prefix, metadata / "licenses" / "third-party")
        tags = metadata / "WHEEL"
        tags.write_text(tags.read_text().replace("linux_x86_64", TAG))
        run("wheel", "pack", "-d", scratch, tree)
        (wheel,) = Path(scratch).glob("*.whl")
        audit = run("auditwheel", "show", "--json", wheel)
        glibc = json.loads(audit)["overall_tag"].split("_")[1:3]
        if not glibc[0].isdigit() or tuple(map(int, glibc)) > (2, 28):
            raise SystemExit(f"the wheel does not keep to {TAG}:\n{audit}")
        destination.mkdir(exist_ok=True)
        print(shutil.copy(wheel, destination))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
