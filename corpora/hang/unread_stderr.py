"""The parent reads its child's output to the end, while the child has filled its error pipe."""

import subprocess
import sys


def warn():
    sys.stderr.write("warning\n" * 100000)


def read_listing():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, __file__, "cc"], **pipes).stdout.read()


warn() if sys.argv[1:] else read_listing()
