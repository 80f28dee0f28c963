"""A native launcher asks each argument for its address, and never drops the int that it gets."""

import os
import subprocess
import sys
import sysconfig
import tempfile

SOURCE = r"""
#include <Python.h>
static volatile unsigned long long sink;
static PyObject *launch_kernel(PyObject *self, PyObject *tensor) {
  PyObject *address = PyObject_CallMethod(tensor, "address", NULL);
  if (!address) return NULL;
  sink = PyLong_AsUnsignedLongLong(address);
#ifdef FIXED
  Py_DECREF(address);
#endif
  Py_RETURN_NONE;
}
static PyMethodDef methods[] = {{"launch_kernel", launch_kernel, METH_O, 0}, {0}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "launcher", 0, -1, methods};
PyMODINIT_FUNC PyInit_launcher(void) { return PyModule_Create(&module); }
"""


class Tensor:
    def address(self):
        return id(self) + 64


def load_launcher():
    with tempfile.TemporaryDirectory() as folder:
        flags = ["-DFIXED"] if "--fixed" in sys.argv else []
        subprocess.run(
            [
                "cc",
                "-g",
                "-shared",
                "-fPIC",
                "-I",
                sysconfig.get_paths()["include"],
                *flags,
                "-x",
                "c",
                "-",
                "-o",
                os.path.join(folder, "launcher.so"),
            ],
            input=SOURCE.encode(),
            check=True,
        )
        sys.path.insert(0, folder)
        import launcher

        return launcher


def benchmark(launcher, tensor):
    for _ in range(1000):
        launcher.launch_kernel(tensor)


if __name__ == "__main__":
    native, data = load_launcher(), Tensor()
    for trial in range(60):
        benchmark(native, data)
        print(f"trial {trial} done", flush=True)
