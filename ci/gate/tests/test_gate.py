"""`shakedown gate` and `init`, with the real detectors on small programs."""

import json
import os
import pty
import re
import signal
import subprocess

import jsonschema
import junitparser
import pytest
from sdtest import PREFIX, ROOT, SHAKEDOWN, own_processes, wait_until

SCHEMA = json.loads((PREFIX / "share/shakedown/report.schema.json").read_text())
HEALTHY = {"hang": {"command": "true"}}
STOPS = {"hang": {"command": "sh -c 'kill -STOP $$'; true", "stall": 0.5}}
READS_ITSELF = {
    "hang": {"command": ["python3", "-c", "import os; os.read(os.pipe()[0], 1)"], "stall": 0.5}
}


def shell(script, **more):
    return {"hang": {"command": script, "stall": "10m"}, **more}


def await_file(name):
    return f"until [ -e {name} ]; do sleep 0.02; done"


@pytest.fixture
def write(tmp_path):
    """Writes a gate file, as JSON, which is YAML too."""

    def write_checks(checks, path="shakedown.yml", **settings):
        listed = [{"name": name, **check} for name, check in checks.items()]
        (tmp_path / path).write_text(
            json.dumps({"format": 1, **settings, "checks": listed}, indent=1)
        )

    return write_checks


@pytest.fixture
def start(background, tmp_path):
    def start_gate():
        gate = background(SHAKEDOWN, "gate", "--json", "gate.json", cwd=tmp_path)
        wait_until((tmp_path / "started").exists, "the check to start")
        return gate

    return start_gate


def verdicts(report):
    jsonschema.validate(report, SCHEMA)
    return {check["name"]: check["verdict"] for check in report["checks"]}


def test_each_check_keeps_its_own_verdict(shakedown, write, tmp_path):
    broken = shell("printf 'no \\033[31mmodule \\377\\n'; exit 3")
    absent = {"hang": {"command": "no-such-program"}}
    write({"健康": HEALTHY, "stuck": READS_ITSELF, "broken": broken, "absent": absent}, jobs=4)
    outcome = shakedown("gate", "--junit", "gate.xml")
    assert outcome.status == 1
    assert verdicts(outcome.report) == {
        "健康": "clean",
        "stuck": "findings",
        "broken": "failed",
        "absent": "inconclusive",
    }
    assert [found["gate"]["check"] for found in outcome.errors] == ["stuck"]
    assert "| no \\x1b[31mmodule \\xff" in outcome.stderr
    assert "cannot run no-such-program" in outcome.stderr
    assert "\x1b" not in outcome.stderr
    [suite] = junitparser.JUnitXml.fromfile(str(tmp_path / "gate.xml"))
    assert (suite.tests, suite.failures, suite.errors) == (4, 1, 2)

    for names, status in [(["健康"], 0), (["broken"], 4), (["broken", "absent"], 3)]:
        assert shakedown("gate", *(f"--only={name}" for name in names)).status == status


@pytest.mark.parametrize(
    ("check", "message"),
    [
        ({"hang": {"command": "true", "stal": 5}}, "Did you mean 'stall'?"),
        ({"leak": {"command": "true", "mark": "("}}, "not a regular expression"),
        ({"replay": {"ids": ["stale-straem"]}}, "stale-stream"),
        ({"fuzz": {"time": 1}}, "fuzz needs 'dir'"),
        ({"probe": {"server": "127.0.0.1"}}, "is not an address"),
        ({"replay": {"ids": "unreleased-args", "device": "cpu"}}, "does not depend on the device"),
        ({"probe": {"tracker": "127.0.0.1:@PORT@"}}, "needs --key"),
        ({"probe": {"key": "k"}}, "either 'server' or 'tracker'"),
    ],
)
def test_a_mistake_stops_the_gate_before_anything_runs(shakedown, write, tmp_path, check, message):
    write({"first": shell("touch ran"), "second": check})
    outcome = shakedown("gate")
    assert (outcome.status, outcome.report) == (2, {})
    assert "shakedown.yml:" in outcome.stderr
    assert message in outcome.stderr
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("tool", "sound", "key", "wrong", "right"),
    [
        ("hang", {"command": "true"}, "all", True, False),
        ("leak", {"command": "true"}, "allow", ["fd=1", "haep=1"], ["fd=1", "heap=1"]),
        ("probe", {"server": "127.0.0.1:@PORT@"}, "only", "mesure", "measure"),
        ("probe", {"server": "127.0.0.1:@PORT@"}, "device", "cdua", "cuda"),
        ("proxy", {"listen": "127.0.0.1:0", "server": "127.0.0.1:@PORT@"}, "fault", "ct", "cut"),
        ("fuzz", {"dir": "d", "time": 1}, "defect", "stale-straem", "stale-stream"),
        ("fuzz", {"dir": "d", "time": 1}, "shard", "3/2", "2/3"),
    ],
)
def test_what_a_tool_refuses_gets_its_line(
    shakedown, write, tmp_path, tool, sound, key, wrong, right
):
    write({"a": {tool: {**sound, key: wrong}}})
    before = (tmp_path / "shakedown.yml").read_text().split(f'"{key}":')[0]
    outcome = shakedown("gate", "--list")
    assert outcome.status == 2
    assert f"shakedown.yml:{len(before.splitlines())}: " in outcome.stderr
    write({"a": {tool: {**sound, key: right}}})
    assert shakedown("gate", "--list").status == 0


def test_missing_and_oversized_files_are_refused(shakedown, write, tmp_path):
    def refusal(*arguments):
        outcome = shakedown("gate", *arguments)
        assert outcome.status == 2
        return outcome.stderr

    assert "shakedown init" in refusal()
    assert "over the limit of 1 MiB" in refusal("/dev/zero")
    write({"tuning": HEALTHY})
    assert "Did you mean 'tuning'?" in refusal("--only", "tunning")
    assert "there is no baseline" in refusal("--baseline", "absent.yml")
    assert "cannot write" in refusal("--baseline", "absent/b.yml", "--accept", "why")


def test_checks_run_apart_and_in_the_folder_of_the_file(shakedown, write, tmp_path, sandbox):
    (tmp_path / "ci").mkdir()
    first = shell('echo $A $B > first; touch "$TMPDIR/x"; setsid sleep 600 &', env={"B": "own"})
    first["hang"]["stall"] = 0.1  # how long it waits for what outlives the command
    second = shell('echo $A $B > second; [ ! -e "$TMPDIR/x" ] && ! read line')
    second["hang"]["json"] = "second.json"
    write({"first": first, "second": second}, "ci/checks.yml", env={"A": 1, "B": 2})
    assert shakedown("gate", "ci/checks.yml", input="a line\n").status == 0
    assert (tmp_path / "ci/first").read_text() == "1 own\n"
    assert (tmp_path / "ci/second").read_text() == "1 2\n"
    assert json.loads((tmp_path / "ci/second.json").read_text())["tool"] == "hang"
    wait_until(lambda: not list(sandbox.iterdir()), "the temporary files to go")


def test_a_finding_repeats_from_where_the_gate_ran(shakedown, write, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(SHAKEDOWN.parent), prepend=os.pathsep)
    (tmp_path / "my ci").mkdir()
    stops = {"hang": {"command": '[ -e checks.yml ] && sh -c "$HOW"; true', "stall": 0.5}}
    write({"it's stuck": stops}, "my ci/checks.yml", env={"HOW": "kill -STOP $$"})
    [found] = shakedown("gate", "my ci/checks.yml").errors
    again = subprocess.run(found["repeat"], shell=True, cwd=tmp_path, stdin=subprocess.DEVNULL)
    assert again.returncode == 1


def test_a_check_gets_free_ports_and_finds_mrt(shakedown, write, tmp_path):
    served = {"server": "127.0.0.1:@PORT@", "start": "mrt server --port @PORT@", "only": "measure"}
    write({"served": {"probe": served}, "two": shell("echo @PORT@ @PORT2@ @PORT@ > ports")})
    assert shakedown("gate").status == 0
    first, second, again = map(int, (tmp_path / "ports").read_text().split())
    assert first == again != second


def test_checks_overlap_only_where_asked(shakedown, write):
    checks = {
        "a": shell(f"touch a; {await_file('b')}; sleep 0.2; touch a-done"),
        "b": shell(f"touch b; {await_file('a')}"),
        "alone": shell("[ -e a-done ] && sleep 0.2 && [ ! -e after ]", alone=True),
        "after": shell("touch after"),
    }
    write(checks, jobs=3, budget="2m")
    assert shakedown("gate").status == 0


def test_a_check_over_its_budget_never_passes(shakedown, write):
    polite = {"leak": {"command": "trap 'exit 0' TERM; sleep 600 & wait"}, "budget": 1}
    spinning = {"run": {"command": "while :; do :; done"}, "budget": 1}
    write({"polite": polite, "spinning": spinning, "healthy": HEALTHY}, jobs=2)
    outcome = shakedown("gate")
    assert verdicts(outcome.report) == {
        "polite": "inconclusive",
        "spinning": "findings",
        "healthy": "clean",
    }
    assert "budget of 1.0 s" in outcome.report["unseen"][0]


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP])
def test_a_dead_or_frozen_detector_costs_only_its_check(write, start, tmp_path, blow):
    # A check's process group bears the pid of its detector.
    victim = shell("ps -o pgid= $$ > group; mv group started; sleep 600")
    victim["hang"]["timeout"] = "10m"
    write({"victim": victim, "next": HEALTHY})
    gate = start()
    os.kill(int((tmp_path / "started").read_text()), blow)
    if blow == signal.SIGSTOP:
        gate.send_signal(signal.SIGTERM)
    assert gate.wait(60) == 3
    assert verdicts(json.loads((tmp_path / "gate.json").read_text())) == {
        "victim": "inconclusive",
        "next": "clean" if blow == signal.SIGKILL else "inconclusive",
    }


def test_an_interrupted_gate_writes_what_it_has(write, start, tmp_path):
    write(
        {"done": HEALTHY, "running": shell("touch started; sleep 600"), "later": shell("touch ran")}
    )
    gate = start()
    gate.send_signal(signal.SIGTERM)
    assert gate.wait(60) == 3
    report = json.loads((tmp_path / "gate.json").read_text())
    assert verdicts(report) == {"done": "clean", "running": "inconclusive", "later": "inconclusive"}
    assert all("interrupted" in reason for reason in report["unseen"])
    assert not (tmp_path / "ran").exists()


def test_a_killed_gate_leaves_nothing_running(write, start):
    write({"running": shell("setsid sleep 600 & touch started; sleep 600")})
    start().kill()
    wait_until(lambda: not own_processes(), "the checks to end")


def test_a_terminal_shows_what_is_running(write, background, tmp_path, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    write({"slow one": shell(await_file("seen"))})
    ours, theirs = pty.openpty()
    gate = background(SHAKEDOWN, "gate", cwd=tmp_path, stderr=theirs)
    os.close(theirs)
    shown = b""
    while b"\r\x1b[K[0/1] running      slow one" not in shown:
        shown += os.read(ours, 4096)
    (tmp_path / "seen").touch()
    assert gate.wait(60) == 0
    os.close(ours)


def test_a_baseline_lets_only_new_findings_fail(shakedown, write, tmp_path):
    baseline = tmp_path / "shakedown-baseline.yml"
    write({"old": READS_ITSELF, "other": HEALTHY}, jobs=2)
    [known] = shakedown("gate").errors
    assert shakedown("gate", "--accept", "ticket 412").status == 0
    assert known["fingerprint"] in baseline.read_text()

    write({"old": READS_ITSELF, "other": STOPS}, jobs=2)
    outcome = shakedown("gate")
    assert verdicts(outcome.report) == {"old": "clean", "other": "findings"}
    assert outcome.kinds == ["stopped-peer"]
    assert "ticket 412" in outcome.stderr
    assert outcome.report["baseline"]["stale"] == []

    write({"old": shell("exit 1"), "other": HEALTHY})
    assert shakedown("gate").report["baseline"]["stale"] == []
    write({"old": HEALTHY, "other": HEALTHY})
    assert shakedown("gate", "--only", "other").report["baseline"]["stale"] == []
    outcome = shakedown("gate")
    assert (outcome.status, outcome.report["baseline"]["stale"]) == (0, [known["fingerprint"]])
    assert f"shakedown-baseline.yml:4: {known['fingerprint']} is stale" in outcome.stderr


def test_an_accepted_hang_passes_although_it_cut_the_trials_short(shakedown, write):
    write({"early": {"run": {**READS_ITSELF["hang"], "mark": "^trial"}}})
    assert shakedown("gate").status == 1
    assert shakedown("gate", "--accept", "known").status == 0


def test_no_name_becomes_a_command_of_a_ci_service(shakedown, write, tmp_path):
    script = "a\n::error::x.py"
    (tmp_path / script).write_text("import os; os.read(os.pipe()[0], 1)")
    stuck = {"hang": {"command": ["python3", script]}}
    write({"::error::x": stuck, "##vso[task.complete]": shell("echo '##[error]x'; false")})
    runs = [["gate"], ["gate", "--list"], ["gate", "--only", script], ["gate", f"--{script}"]]
    for arguments in [*runs, ["hang", "--", "python3", script]]:
        outcome = shakedown(*arguments)
        printed = outcome.stdout + outcome.stderr
        assert "error::x" in printed
        assert not re.search(r"^\s*::|##\w*\[", printed, re.MULTILINE), arguments


def test_a_list_that_cannot_be_printed_is_a_failure(write, tmp_path):
    write({"a": HEALTHY})
    with open("/dev/full", "w") as full:
        assert (
            subprocess.run([SHAKEDOWN, "gate", "--list"], cwd=tmp_path, stdout=full).returncode == 2
        )


def test_init_writes_a_file_that_works(shakedown, tmp_path):
    assert shakedown("init", "--", "sh", "-c", 'echo "$0" > said', "a: b # c").status == 0
    assert shakedown("gate").status == 0
    assert (tmp_path / "said").read_text() == "a: b # c\n"
    assert shakedown("init", "--", "true").status == 2
    assert shakedown("init", "--force", "--", "no-such-program").status == 2

    assert shakedown("init", "--force", "--mark", "^trial", "--", "true").status == 0
    assert (
        "shakedown run '--mark=^trial' --timeout=30m -- true" in shakedown("gate", "--list").stdout
    )


@pytest.mark.parametrize(
    ("template", "schema"), [("github-actions", "github-workflows"), ("gitlab-ci", "gitlab-ci")]
)
def test_a_template_fits_the_schema_of_its_service(template, schema):
    path = ROOT / "ci/templates" / f"{template}.yml"
    subprocess.run(["check-jsonschema", "--builtin-schema", f"vendor.{schema}", path], check=True)
