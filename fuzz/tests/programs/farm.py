"""A tracker, a server and two measurements in a row, as a service manager would run them: if the
tracker or the server ends, so does the rest. The arguments are the command `mrt measure ...`."""

import os
import subprocess
import sys

mrt, measure = sys.argv[1], sys.argv[1:]
started = []


def start_daemon(*words):
    started.append(
        subprocess.Popen([mrt, *words, "--port", "0"], stdout=subprocess.PIPE, text=True)
    )
    return "127.0.0.1:" + started[-1].stdout.readline().rsplit(":", 1)[1].strip()


def run_client(*words):
    started.append(subprocess.Popen([*measure, *words]))
    if os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOWAIT).si_pid != started[-1].pid:
        sys.exit("a daemon has ended")
    return started[-1].wait()


try:
    farm = ["--tracker", start_daemon("tracker", "--silent"), "--key", "dev"]
    start_daemon("server", "--silent", "--lease", "0.3", *farm)
    sys.exit(any([run_client(*farm) for _ in range(2)]))
finally:
    for process in reversed(started):
        process.terminate()
        process.wait()
