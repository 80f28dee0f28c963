"""--shakedown-leaks: runs a test as often as the watch asks, and reports it once."""

from __future__ import annotations

import contextlib
import gc
import json
import warnings
from collections.abc import Iterator
from time import sleep
from typing import Any

import pytest
from _pytest import runner

from shakedown import _channel
from shakedown.plugin import journal
from shakedown.plugin.watched import Watched, tell
from shakedown.plugin.watches import describe

PAUSE_S = 0.1


def _read_marker(item: pytest.Item) -> tuple[list[str], bool]:
    """The allowances, and whether the test may be run again."""
    settings: dict[str, Any] = {"allow": None, "rerun": True}
    for marker in reversed(list(item.iter_markers("shakedown"))):
        if marker.args or marker.kwargs.keys() - settings.keys():
            raise ValueError("it takes allow='KIND=AMOUNT ...' and rerun=False")
        settings.update(marker.kwargs)
    if not isinstance(settings["allow"] or "", str):
        raise ValueError("allow is a text, such as 'heap=64k fd=1'")
    return (settings["allow"] or "").replace(",", " ").split(), bool(settings["rerun"])


@contextlib.contextmanager
def _leaving_no_trace(item: pytest.Item) -> Iterator[None]:
    """Keeps a rerun from pytest's reports, the debugger and the list of warnings."""
    manager = item.config.pluginmanager
    call_hook = manager._inner_hookexec
    unheard = ("pytest_runtest_logreport", "pytest_exception_interact")
    sections, properties = item._report_sections[:], item.user_properties[:]
    # Subtests log their own reports, and no hook can stop another.
    manager._inner_hookexec = lambda name, *rest: [] if name in unheard else call_hook(name, *rest)
    try:
        with warnings.catch_warnings(record=True):
            yield
    finally:
        manager._inner_hookexec = call_hook
        item._report_sections[:], item.user_properties[:] = sections, properties


def _run(item: pytest.Item) -> list[pytest.TestReport]:
    """Tears down only the test's own fixtures, as if another test of its class came next."""
    reports: list[pytest.TestReport] = runner.runtestprotocol(item, False, item.parent)
    return reports


def _has_passed(reports: list[pytest.TestReport]) -> bool:
    return all(report.passed and not hasattr(report, "wasxfail") for report in reports)


def _tear_down_the_rest(
    item: pytest.Item, nextitem: pytest.Item | None, report: pytest.TestReport
) -> pytest.TestReport:
    """The teardown's report, once the fixtures that `nextitem` does not share are gone too."""
    if nextitem and nextitem.parent is item.parent:
        return report
    capture = item.config.pluginmanager.getplugin("capturemanager")
    with capture.item_capture("teardown", item) if capture else contextlib.nullcontext():
        call = pytest.CallInfo.from_call(
            lambda: item.session._setupstate.teardown_exact(nextitem),
            "teardown",
            reraise=(pytest.exit.Exception, KeyboardInterrupt),
        )
    whole = pytest.TestReport.from_item_and_call(item, call)
    if whole.failed and not report.failed:
        return whole
    report.sections = whole.sections
    report.duration += whole.duration
    return report


class Leaks:
    def __init__(self, watched: Watched) -> None:
        self.watched = watched
        self.must_start = True  # what is held now is no test's, and has not been counted
        self.is_first_run = False

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        # pytest keeps each tmp_path on purpose.
        if factory := getattr(session.config, "_tmp_path_factory", None):
            tell(f"scratch {_channel.one_line(str(factory.getbasetemp()))}")

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Iterator[None]:
        yield
        if fixturedef.scope != "function" and self.is_first_run:
            tell("start")

    def _leave_to_another_plugin(self, item: pytest.Item, nextitem: pytest.Item | None) -> bool:
        """Such as pytest-rerunfailures. pytest would have asked it after us."""
        hooks = [
            h for h in item.ihook.pytest_runtest_protocol.get_hookimpls() if h.plugin != runner
        ]
        arguments = {"item": item, "nextitem": nextitem}
        for hook in reversed(hooks[: [h.plugin for h in hooks].index(self)]):
            if hook.function(*(arguments[name] for name in hook.argnames)) is not None:
                return True
        return False

    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> bool:
        must_start, self.must_start = self.must_start, True
        if self._leave_to_another_plugin(item, nextitem):
            _say_unjudged(item, "another plug-in runs it")
            return True
        item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        if must_start:
            tell("start")
        self.is_first_run = True
        *reports, teardown = _run(item)
        self.is_first_run = False
        if reports[-1].when == "call" and _has_passed([*reports, teardown]):
            failure = self._judge(item)
            if failure:
                journal.fail(reports[-1], failure)
        for report in reports:
            item.ihook.pytest_runtest_logreport(report=report)
        if item.session.shouldfail or item.session.shouldstop:
            nextitem = None
        item.ihook.pytest_runtest_logreport(report=_tear_down_the_rest(item, nextitem, teardown))
        item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        return True

    def _judge(self, item: pytest.Item) -> str | None:
        """The failure's text, if the test leaks."""
        try:
            allowances, may_rerun = _read_marker(item)
            for allowance in allowances:
                if refusal := tell(f"allow {_channel.one_line(allowance)}"):
                    raise ValueError(refusal)
        except ValueError as error:
            return f"bad shakedown marker: {error}"
        answer = tell("count") if may_rerun else None
        while answer in ("collect", "wait", "again"):
            self.watched.restart_limit(answer == "again")
            if answer == "wait":
                sleep(PAUSE_S)
            if answer == "again" and not self._rerun(item):
                _say_unjudged(item, "it left something behind, and did not pass when run again")
                return None
            gc.collect()
            answer = tell("count" if answer == "again" else "recount")
        self.must_start = answer is None
        result = json.loads((answer or "").partition(" ")[2] or "{}")
        return describe(result) if "error" in result else None

    def _rerun(self, item: pytest.Item) -> bool:
        with _leaving_no_trace(item):
            return _has_passed(_run(item))


def _say_unjudged(item: pytest.Item, reason: str) -> None:
    tell(f"unjudged {_channel.one_line(f'{reason}: {item.nodeid}')}")
