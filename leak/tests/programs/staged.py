"""staged.py STAGE...: a job that sends its own marks and phases.

A stage is NAME:TRIALS:WHAT, where WHAT is `keep`, `idle` or `free`. Stages joined by + take turns
within each trial. The stage `deadlock` never ends.
"""

import os
import socket
import sys

kept = []


def tell(request):
    with socket.socket(socket.AF_UNIX) as watch:
        watch.connect("\0" + os.environ["SHAKEDOWN_CHANNEL"])
        watch.sendall(request.encode() + b"\n")
        assert watch.recv(100) == b"ok\n"


def work(what):
    if what == "keep":
        kept.append(bytes(20_000))
    if what == "free":
        kept.clear()


for stage in sys.argv[1:]:
    if stage == "deadlock":
        os.read(os.pipe()[0], 1)
    steps = [step.split(":") for step in stage.split("+")]
    if len(steps) == 1:
        tell(f"begin {steps[0][0]}")
    for _ in range(int(steps[0][1])):
        for name, _, what in steps:
            if len(steps) > 1:
                tell(f"begin {name}")
            work(what)
            if len(steps) > 1:
                tell("end")
        tell("mark")
    if len(steps) == 1:
        tell("end")
