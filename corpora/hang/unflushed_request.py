"""The parent leaves its request in a buffer and waits for the answer."""

import subprocess


def ask():
    worker = subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    worker.stdin.write(b"measure\n")
    return worker.stdout.readline()


subprocess.run(["true"])
ask()
