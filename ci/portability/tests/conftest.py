"""Ends the run with a line for each system, from which the table in docs/limits.md is written."""

from collections import Counter


def pytest_terminal_summary(terminalreporter):
    counts = Counter(
        (dict(report.user_properties).get("run"), result)
        for result in ("passed", "failed")
        for report in terminalreporter.getreports(result)
    )
    for run in sorted({run for run, _ in counts if run}):
        passed, failed = counts[run, "passed"], counts[run, "failed"]
        terminalreporter.write_line(f"{run}: {passed} of {passed + failed} as expected")
