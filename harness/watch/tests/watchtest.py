"""What the tests of the watch share."""

import json
import subprocess
import sys
from pathlib import Path

from sdtest import SHAKEDOWN

# Every way of watching a job. With a mark, its output passes through us.
WATCHES = {
    "hang": ["hang"],
    "leak": ["leak", "--mark", "^trial"],
    "run": ["run", "--mark", "^trial"],
}
TRIALS = "i=0; while [ $((i += 1)) -le 25 ]; do echo trial $i; done"


def python(code):
    return [sys.executable, "-c", code]


def shell(script, folder, **popen):
    """Runs a line of bash in which $SD is shakedown."""
    command = ["bash", "-c", f"SD=$0; {script}", SHAKEDOWN]
    popen.setdefault("stdin", subprocess.DEVNULL)
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120, **popen)


def report_in(folder):
    return json.loads((folder / "r.json").read_text())


def parent_of(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[1])
