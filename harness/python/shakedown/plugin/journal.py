"""The results so far, on disk, so that the process that follows a hang can report them as its own.

Each line is a JSON list: an event's name and its data.
"""

from __future__ import annotations

import collections
import io
import json
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

NAME = "journal"
_ENCODER = json.JSONEncoder(default=str, skipkeys=True)


def _read(folder: Path) -> list[list[Any]]:
    path = folder / NAME
    # What follows the last newline was cut short.
    lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
    return [json.loads(line) for line in lines]


def _encode(*event: object) -> bytes:
    return _ENCODER.encode(event).encode() + b"\n"


def count_finished(folder: Path) -> int:
    return sum(event[0] in ("finish", "stuck") for event in _read(folder))


def running_test(folder: Path) -> str | None:
    bounds = [event for event in _read(folder) if event[0] in ("start", "finish", "stuck", "end")]
    return bounds[-1][1] if bounds and bounds[-1][0] == "start" else None


def fail_running_test(folder: Path, stuck: dict[str, Any], text: str) -> bool:
    """False if no test was running."""
    if running_test(folder) is None:
        return False
    events = _read(folder)
    events.append(["stuck", text, accepted_reason(stuck), time.time()])
    (folder / NAME).write_bytes(b"".join(_encode(*event) for event in events))
    return True


def accepted_reason(stuck: dict[str, Any]) -> str | None:
    return None if "error" in stuck else stuck.get("accepted")


def fail(report: pytest.TestReport, text: str, accepted: str | None = None) -> None:
    """A hang that the baseline accepts counts as an expected failure."""
    report.longrepr = text
    report.outcome = "failed" if accepted is None else "skipped"
    if accepted is not None:
        report.wasxfail = accepted


class Journal:
    def __init__(self, config: pytest.Config, folder: Path) -> None:
        self.config = config
        self.earlier = _read(folder)
        self.file = io.FileIO(folder / NAME, "a")
        self.is_replaying = False
        self.screen: Any = None

    def _write(self, *event: object) -> None:
        if not self.is_replaying:
            self.file.write(_encode(*event))

    def pytest_unconfigure(self) -> None:
        self._write("end")
        self.file.close()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logstart(self, nodeid: str, location: object) -> None:
        self._write("start", nodeid, location, time.time())

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        data = self.config.hook.pytest_report_to_serializable(config=self.config, report=report)
        self._write("report", data)

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logfinish(self) -> None:
        self._write("finish")

    def pytest_warning_recorded(
        self, warning_message: warnings.WarningMessage, when: str, nodeid: str
    ) -> None:
        if when == "runtest":
            it = warning_message
            self._write("warning", nodeid, it.message, it.category.__name__, it.filename, it.lineno)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        """The user has seen all that is printed up to the test that hung."""
        if self.earlier and self.config.pluginmanager.has_plugin("terminalreporter"):
            writer = self.config.get_terminal_writer()
            self.screen, writer._file = writer._file, io.StringIO()

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        self._show_output()

    def _show_output(self) -> None:
        if self.screen:
            self.config.get_terminal_writer()._file, self.screen = self.screen, None

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> None:
        if not self.earlier:
            return
        self._backdate_session()
        self.is_replaying = True
        self._replay()
        self.is_replaying = False
        done = collections.Counter(event[1] for event in self.earlier if event[0] == "start")
        last = next(event[1] for event in reversed(self.earlier) if event[0] == "start")
        if all(item.nodeid != last for item in session.items):
            # Under its new name it would hang again, for ever.
            raise session.Interrupted(f"{last} hung, and has another id each time it is collected")
        session.items[:] = _without(session.items, done)
        if session.shouldfail:
            raise session.Failed(session.shouldfail)
        if session.shouldstop:
            raise session.Interrupted(session.shouldstop)
        # The hung test's failure must not be taken for one of collection.
        self.config.option.continue_on_collection_errors = True

    def _backdate_session(self) -> None:
        """The time in pytest's last line is to include the earlier processes."""
        reporter = self.config.pluginmanager.getplugin("terminalreporter")
        start = getattr(reporter, "_session_start", None)
        if start is not None:
            lost_s = start.time - next(event[3] for event in self.earlier if event[0] == "start")
            vars(start).update(time=start.time - lost_s, perf_count=start.perf_count - lost_s)

    def _replay(self) -> None:
        hook = self.config.hook
        nodeid, location, start = "", ("", 0, ""), 0.0
        reported: set[Any] = set()
        for event in self.earlier:
            kind, *data = event
            if event is self.earlier[-1]:
                self._show_output()
            if kind == "start":
                nodeid, location, start, reported = data[0], tuple(data[1]), data[2], set()
                hook.pytest_runtest_logstart(nodeid=nodeid, location=location)
            elif kind == "report":
                report = self._restore(data[0])
                reported.add(report.when if type(report) is pytest.TestReport else None)
                hook.pytest_runtest_logreport(report=report)
            elif kind == "warning":
                self._warn(*data)
            elif kind == "stuck":
                for report in stuck_reports(nodeid, location, reported, data[2] - start, *data[:2]):
                    hook.pytest_runtest_logreport(report=report)
            if kind in ("finish", "stuck"):
                hook.pytest_runtest_logfinish(nodeid=nodeid, location=location)

    def _restore(self, data: dict[str, Any]) -> Any:
        report = self.config.hook.pytest_report_from_serializable(config=self.config, data=data)
        # JSON has made lists of these.
        report.location = tuple(report.location)
        if isinstance(report.longrepr, list):
            report.longrepr = tuple(report.longrepr)
        return report

    def _warn(self, nodeid: str, text: str, category: str, file: str, line: int) -> None:
        message = warnings.WarningMessage(text, type(category, (Warning,), {}), file, line)
        arguments = {"warning_message": message, "when": "runtest", "nodeid": nodeid}
        self.config.hook.pytest_warning_recorded.call_historic(
            kwargs={**arguments, "location": None}
        )


def _without(items: list[pytest.Item], done: collections.Counter[str]) -> list[pytest.Item]:
    left = []
    for item in items:
        done[item.nodeid] -= 1
        if done[item.nodeid] < 0:
            left.append(item)
    return left


def stuck_reports(
    nodeid: str, location: Any, reported: set[Any], seconds: float, text: str, accepted: str | None
) -> Iterator[pytest.TestReport]:
    """The reports that a hung test still lacks."""
    when = "teardown" if "call" in reported else "call"
    report = pytest.TestReport(nodeid, location, {}, "failed", None, when, duration=seconds)
    fail(report, text, accepted)
    yield report
    if when == "call":
        yield pytest.TestReport(nodeid, location, {}, "passed", None, "teardown")
