"""A module runs one of its functions in a process pool while it is being imported. Pickling that
function needs the import lock of the waiter. https://github.com/python/cpython/issues/155890
"""

import importlib
import multiprocessing as mp
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

FIXED = "--fixed" in sys.argv
MODULE = """
import __main__

def default_tile():
    return 32

if not __main__.FIXED:
    TILE = __main__.precompile(default_tile)
"""


def precompile(function):
    with ProcessPoolExecutor(1, mp.get_context("fork")) as executor:
        return executor.submit(function).result()


def load_kernels(folder):
    Path(folder, "tuned_kernels.py").write_text(MODULE)
    sys.path.insert(0, folder)
    kernels = importlib.import_module("tuned_kernels")
    return precompile(kernels.default_tile)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        print(load_kernels(folder))
