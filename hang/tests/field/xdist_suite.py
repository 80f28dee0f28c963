"""Under pytest-xdist, a test waits for a child that has filled its pipe, beside an idle worker."""

import os
import subprocess
import sys
import time

import pytest


def test_slow():
    time.sleep(4)


def test_builder():
    builder = subprocess.Popen(["seq", "100000"], stdout=subprocess.PIPE)
    if os.environ.get("CURED"):
        builder.stdout.read()
    builder.wait()


if __name__ == "__main__":
    os.environ["CURED"] = "1" * ("--cured" in sys.argv)
    sys.exit(pytest.main([__file__, "-q", "-n", "2", "-p", "no:cacheprovider"]))
