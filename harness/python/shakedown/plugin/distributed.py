"""With xdist: gives each worker a watch of its own. xdist replaces a worker that its watch ends."""

from __future__ import annotations

import shlex
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import pytest

from shakedown.plugin import FOLDER_VARIABLE, journal
from shakedown.plugin.watches import Watches, describe


@dataclass
class RunningTest:
    location: Any
    start: float
    reported: set[Any] = field(default_factory=set)


class Controller:
    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.watches = Watches(config, config.option)
        config.add_cleanup(self.watches.close)
        self.names: dict[str, str] = {}  # of the watches, by a worker's command
        self.unseen: list[str] = []
        self.running: dict[str, RunningTest] = {}
        self.stuck: dict[str, Any] | None = None  # of the worker that has just gone down

    @pytest.hookimpl(optionalhook=True, trylast=True)
    def pytest_xdist_setupnodes(self, specs: Sequence[Any]) -> None:
        for spec in specs:
            if not spec.popen or spec.via:
                self.unseen.append(f"the worker {spec} is on another machine, and is not watched")
                continue
            name = f"worker{len(self.names)}"
            watch = self.watches.command(name)
            setting = ["env", f"{FOLDER_VARIABLE}={self.watches.folder}"]
            python = spec.python or shlex.quote(sys.executable)
            spec.python = f"{shlex.join(setting + watch)} {python}"
            self.names[spec.python] = name

    def pytest_runtest_logstart(self, nodeid: str, location: Any) -> None:
        self.running[nodeid] = RunningTest(location, time.monotonic())

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.nodeid in self.running and type(report) is pytest.TestReport:
            self.running[report.nodeid].reported.add(report.when)

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        self.running.pop(nodeid, None)

    @pytest.hookimpl(optionalhook=True, hookwrapper=True)
    def pytest_testnodedown(self, node: Any, error: object) -> Iterator[None]:
        name = self.names.get(node.gateway.spec.python) if error else None
        self.stuck = self.watches.take_report(name).get("stuck") if name else None
        yield
        if self.stuck is None:
            return
        session = self.config.pluginmanager.getplugin("dsession")
        if "test" not in self.stuck:
            session.shouldstop = f"a worker is stuck outside any test: {describe(self.stuck)}"
            return
        # xdist gives up after a few crashes, but a hang costs only its own test.
        session._failed_nodes_count -= 1
        _drop_running_test(session.sched, node)

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_handlecrashitem(self, crashitem: str, report: pytest.TestReport) -> None:
        if self.stuck is None:
            return
        test = self.running.pop(crashitem, RunningTest(report.location, time.monotonic()))
        *first, last = journal.stuck_reports(
            crashitem,
            test.location,
            test.reported,
            time.monotonic() - test.start,
            describe(self.stuck),
            journal.accepted_reason(self.stuck),
        )
        for earlier in first:
            vars(earlier)["node"] = report.node
            self.config.hook.pytest_runtest_logreport(report=earlier)
        # xdist logs this one itself.
        vars(report).update(vars(last))

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, exitstatus: int) -> None:
        for name in self.names.values():
            self.watches.take_report(name)
        self.watches.write_outputs(int(exitstatus), self.unseen)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        for line in self.watches.remarks(self.unseen):
            terminalreporter.write_line(f"shakedown: {line}")


def _drop_running_test(scheduler: Any, node: Any) -> None:
    """--dist loadscope, loadfile and loadgroup would give the hung test to the next worker."""
    units = getattr(scheduler, "assigned_work", {}).get(node, {}).values()
    pending = [(unit, nodeid) for unit in units for nodeid, done in unit.items() if not done]
    if not pending:
        return
    unit, nodeid = pending[0]
    unit[nodeid] = True

    def remove_node(node: Any) -> Any:
        del scheduler.remove_node
        scheduler.remove_node(node)
        return nodeid

    scheduler.remove_node = remove_node
