"""The program and the kernel in docs/runtime.md build, and the one times the other."""

import re
import subprocess

from sdtest import PREFIX, ROOT


def example(containing):
    blocks = re.findall(r"^```c\n(.*?)^```$", (ROOT / "docs/runtime.md").read_text(), re.M | re.S)
    (block,) = (block for block in blocks if containing in block)
    return block


def build(source, output, *options):
    command = ["cc", "-Wall", "-Werror", "-D_GNU_SOURCE", f"-I{ROOT}/harness", "-o", output]
    subprocess.run([*command, "-xc", "-", "-xnone", *options], input=source, text=True, check=True)


def test_the_example_times_the_example_kernel(tmp_path):
    # The first two are a build folder's, and the last an installation's.
    folders = [f"-L{PREFIX / name}" for name in ("harness/runtime", "harness/base", "lib")]
    libraries = ["-lmrt", "-lsd_base", "-lm", "-rdynamic"]
    build(example("int main("), tmp_path / "example", *folders, *libraries)

    missing = subprocess.run(["./example"], cwd=tmp_path, capture_output=True, text=True)
    assert missing.returncode == 1 and "cannot load kernel.so" in missing.stderr

    build(example("int __tvm_ffi_main("), tmp_path / "kernel.so", "-shared", "-fPIC")
    output = subprocess.check_output(["./example"], cwd=tmp_path, text=True)
    assert float(re.fullmatch(r"(\S+) us per call\n", output)[1]) > 0
