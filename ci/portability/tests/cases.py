"""The rows of both corpora as commands to run, and what came of one."""

import json
from dataclasses import dataclass
from pathlib import Path

import hangtest
import leaktest
from sdtest import Outcome


@dataclass(frozen=True, eq=False)
class Case:
    tool: str
    name: str
    source: Path
    row: dict
    arguments: tuple = ()

    @property
    def program(self):
        return f"{self.tool}-{self.source.stem}"

    @property
    def cflags(self):
        return [flag for flag in self.row.get("cflags", "-").split() if flag != "-"]

    @property
    def is_healthy(self):
        return self.row["expect"] == "clean"

    def command(self, root, timeout_s):
        """For a root that `roots.make_root` has filled. It writes report.json."""
        options = ["--stall", 2, "--timeout", timeout_s] if self.tool == "hang" else leaktest.MARK
        if self.source.suffix == ".py":
            job = [root / "bin" / "python", self.source]
        else:
            job = [root / "bin" / self.program]
        words = [root / "bin" / "shakedown", self.tool, *options, "--json", "report.json", "--"]
        return [str(word) for word in (*words, *job, *self.arguments)]


def read_outcome(folder, status):
    report = folder / "report.json"
    parsed = json.loads(report.read_text()) if report.exists() else {}
    return Outcome(status, "", (folder / "stderr").read_text(errors="replace"), parsed)


def leak_cases():
    for row in leaktest.PROGRAMS:
        yield Case("leak", row["file"], leaktest.CORPUS / row["file"], row)
    for row in leaktest.KINDS:
        name, source = f"{row['file']}-{row['case']}", leaktest.CORPUS / "kinds" / row["file"]
        yield Case("leak", name, source, row, (row["case"],))
        if row["expect"] != "clean":
            yield Case("leak", f"{name}-cured", source, {"expect": "clean"}, (row["case"], "cured"))


CASES = [
    *(Case("hang", name, hangtest.CORPUS / name, row) for name, row in hangtest.CASES.items()),
    *leak_cases(),
]
