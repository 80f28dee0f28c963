"""One thread lists libraries with a Python callback, so it needs the GIL under the loader's lock;
another asks for that lock with the GIL held. https://github.com/joblib/threadpoolctl/issues/239
"""

import ctypes
import sys
import threading
import time

FIXED = "--fixed" in sys.argv
VISITOR = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_void_p)
LIBC = ctypes.CDLL(None)
EXTENSION = LIBC if FIXED else ctypes.PyDLL(None)  # PyDLL keeps the GIL during its calls


def scan_libraries(started):
    def inspect_library(info, size, data):
        started.set()
        time.sleep(1)  # a slow file system
        return 1

    LIBC.dl_iterate_phdr(VISITOR(inspect_library), None)


def native_backtrace():
    return EXTENSION.dl_iterate_phdr(VISITOR(lambda info, size, data: 1), None)


def main():
    started = threading.Event()
    scanner = threading.Thread(target=scan_libraries, args=(started,))
    scanner.start()
    started.wait()
    native_backtrace()
    scanner.join()


if __name__ == "__main__":
    main()
