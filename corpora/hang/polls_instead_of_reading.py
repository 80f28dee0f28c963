"""The parent polls for a child that has filled its pipe."""

import subprocess
import time


def build():
    compiler = subprocess.Popen(["seq", "100000"], stdout=subprocess.PIPE)
    while compiler.poll() is None:
        time.sleep(0.05)


build()
