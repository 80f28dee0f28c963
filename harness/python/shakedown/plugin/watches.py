"""Starting watches, and gathering their reports into one."""

from __future__ import annotations

import importlib.metadata
import json
import re
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import pytest

Report = dict[str, Any]
FORMATS = ("json", "html")


def find_program() -> str:
    """The one that was installed with this package, or else the one on PATH."""
    for package in importlib.metadata.distributions(name="shakedown-suite"):
        for file in package.files or ():
            if file.parts[-2:] == ("bin", "shakedown") and Path(file.locate()).exists():
                return str(Path(file.locate()).resolve())
    # pip install --target moves the folder after it has listed the files.
    beside = str(Path(__file__).parents[2] / "bin")
    if program := shutil.which("shakedown", path=beside) or shutil.which("shakedown"):
        return program
    raise pytest.UsageError("the shakedown program is missing\n  Install shakedown-suite again")


def describe(result: dict[str, Any]) -> str:
    """The failure text for a watch's result on a test. pytest's summary shows the first line."""
    headline = result.get("error", "")
    if "limit_s" in result:
        headline = f"Timeout (>{result['limit_s']:g}s); {headline}".rstrip("; ")
    return f"{headline or 'stuck'}\n\n{result.get('text', '')}".rstrip()


class Watches:
    """Those of one pytest session. It owns a temporary folder until it is closed."""

    def __init__(self, config: pytest.Config, options: Any) -> None:
        self.program = find_program()
        self.started = time.monotonic()
        self.arguments = list(config.invocation_params.args)
        self.reports: list[Report] = []
        here = config.invocation_params.dir
        self.outputs = [
            f"--{name}={here / path}"
            for name in FORMATS
            if (path := getattr(options, f"shakedown_{name}"))
        ]
        self.options = [f"--stall={options.shakedown_stall}"] if options.shakedown_stall else []
        self.options += ["--leaks"] if options.shakedown_leaks else []
        self.options += [f"--{options.shakedown_gpu}"] if options.shakedown_gpu else []
        usual = config.rootpath / "shakedown-baseline.yml"
        if options.shakedown_baseline:
            self.options.append(f"--baseline={here / options.shakedown_baseline}")
        elif usual.exists():
            self.options.append(f"--baseline={usual}")
        self._call("suite", "--check", *self.options, *self.outputs)
        self.folder = Path(tempfile.mkdtemp(prefix="shakedown-pytest-"))

    def _call(self, *arguments: str) -> None:
        done = subprocess.run([self.program, *arguments], capture_output=True, errors="replace")
        if done.returncode == 2:
            raise pytest.UsageError(done.stderr.strip())

    def command(self, name: str) -> list[str]:
        """What goes before a command to have it watched. `name` is for `take_report`."""
        outputs = [f"--json={self.folder / name}.json", "--text=/dev/null"]
        return [self.program, "suite", *self.options, *outputs, "--"]

    def take_report(self, name: str) -> Report:
        """That of a watch which has ended. Empty if it left none."""
        path = self.folder / f"{name}.json"
        if not path.exists():
            return {}
        report: Report = json.loads(path.read_bytes())
        path.unlink()
        # The remedy names the options as pytest has them.
        for index, text in enumerate(report.get("unseen", ())):
            report["unseen"][index] = re.sub(r" --((no-)?cuda)\b", r" --shakedown-\1", text)
        self.reports.append(report)
        return report

    def remarks(self, unseen: list[str]) -> list[str]:
        """What the user has not read in any test's failure."""
        lines = [f"Not seen: {text}" for text in self._gather("unseen") + unseen]
        for finding in self._gather("findings"):
            if finding["level"] == "warning":
                label = "Accepted" if "accepted" in finding else "Warning"
                place = f"{finding['phase']}: " if "phase" in finding else ""
                lines.append(f"{label}: {place}{finding['kind']}: {finding['summary']}")
        return ["".join(c if c.isprintable() or c == "\n" else "?" for c in line) for line in lines]

    def _gather(self, field: str) -> list[Any]:
        entries = (entry for report in self.reports for entry in report.get(field, ()))
        return list({json.dumps(entry): entry for entry in entries}.values())

    def write_outputs(self, status: int, unseen: list[str]) -> None:
        if not self.outputs:
            return
        unseen = self._gather("unseen") + unseen
        verdict = "inconclusive" if unseen else "failed" if status else "clean"
        if any(report["verdict"] == "findings" for report in self.reports):
            verdict = "findings"
        whole = {
            "format": 1,
            "tool": "pytest",
            "verdict": verdict,
            "command": ["pytest", *self.arguments],
            "seconds": time.monotonic() - self.started,
            "findings": self._gather("findings"),
            "unseen": unseen,
            "notes": self._gather("notes"),
            **({"failure": f"pytest exited with status {status}"} if status else {}),
        }
        path = self.folder / "whole"
        path.write_text(json.dumps(whole))
        self._call("report", str(path), *self.outputs)

    def close(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
