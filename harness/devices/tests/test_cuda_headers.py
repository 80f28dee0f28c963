"""Our table of entry points against the toolkit's headers, where those are installed."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from sdtest import ROOT

NVCC = shutil.which("nvcc")
INCLUDE = Path(NVCC).resolve().parents[1] / "include" if NVCC else Path("/usr/include")
pytestmark = pytest.mark.skipif(not (INCLUDE / "cudaTypedefs.h").exists(), reason="no CUDA toolkit")

HANDLE = r"(CU(deviceptr_v2|memGenericAllocationHandle_v1|[a-z]+|graphExec)|void\*)"
TYPES = {
    "o": HANDLE + r"\*",
    "h": HANDLE,
    "n": "size_t",
    "p": r"size_t\*",
    "s": "CUstream",
    "t": r"constchar\*",
    "d": "CUdevice(_v1)?",
    "g": "unsignedint",
    "c": r"constCUlaunchConfig\*",
    "f": "CUhostFn|CUstreamCallback",
    "u": r"void\*",
    "-": "(?!float|double).*",
}


@pytest.fixture(scope="module")
def rows():
    source = '#include "entries.h"\n#define ROW(s, n, v, own, a, r, p) @ s n v own p\n'
    command = ["cc", "-E", "-P", "-I", ROOT / "harness/devices/cuda", "-"]
    text = subprocess.check_output(command, input=source + "CUDA_ENTRIES(ROW)", text=True)
    found = [row.split() for row in text.split("@")[1:]]
    assert len(found) > 80
    return [(s, n, int(v), own == "true", p.strip('"')) for s, n, v, own, p in found]


@pytest.fixture(scope="module")
def declared():
    """The parameters' types, by name, version and whether the default stream is the thread's."""
    pattern = r"PFN_(\w+?)_v(\d+)(_pt[sd][zs])?\)\((.*?)\);"
    found = re.findall(pattern, (INCLUDE / "cudaTypedefs.h").read_text())
    return {
        (name, int(version), bool(own)): [
            re.sub(r"\w+$|\s", "", each) for each in parameters.split(",") if each != "void"
        ]
        for name, version, own, parameters in found
    }


def test_each_row_has_the_headers_parameters(rows, declared):
    newest = max(version for _, version, _ in declared)
    for symbol, name, version, own, letters in rows:
        if version > newest:
            continue
        types = declared[name, version, own]
        assert len(types) == len(letters), symbol
        for letter, kind in zip(letters, types, strict=True):
            assert re.fullmatch(TYPES[letter], kind), (symbol, letter, kind)


def test_no_later_version_of_a_wrapped_function_is_missing(rows, declared):
    ours = {row[1:4] for row in rows}
    oldest = {name: min(v for n, v, _ in ours if n == name) for name, _, _ in ours}
    due = {key for key in declared if oldest.get(key[0], 1e9) <= key[1] <= 13000}
    assert due <= ours


def test_each_symbol_is_the_drivers(rows):
    stub = INCLUDE.parent / "lib64" / "stubs" / "libcuda.so"
    if not stub.exists() or "#define CUDA_VERSION 13" not in (INCLUDE / "cuda.h").read_text():
        pytest.skip("no stub of CUDA 13")
    exported = subprocess.check_output(["nm", "-D", stub], text=True).split()
    assert {row[0] for row in rows} <= set(exported)


def test_a_launchs_configuration_is_laid_out_as_we_read_it():
    source = """#include <cuda.h>
    #include <stddef.h>
    _Static_assert(offsetof(CUlaunchConfig, blockDimZ) == 20, "sizes");
    _Static_assert(offsetof(CUlaunchConfig, hStream) == 32, "stream");
    _Static_assert(CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM == 2, "flag");
    _Static_assert(CUDA_ERROR_NOT_READY == 600 && CUDA_ERROR_NOT_INITIALIZED == 3, "errors");"""
    command = ["cc", "-fsyntax-only", "-I", INCLUDE, "-x", "c", "-"]
    subprocess.run(command, input=source, text=True, check=True)
