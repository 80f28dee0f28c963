"""`fuzz job` on small programs that mishandle one fault each, and on their healthy twins."""

import json
import re
import shlex
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from sdtest import ROOT, SHAKEDOWN, functions, wait_until

JOBS = ROOT / "corpora" / "job"
HANGS = {"held-open", "no-waker", "ipc-cycle", "stopped-peer", "spin", "timeout"}
QUICK = ["--stall", "0.3"]


@pytest.fixture
def build(tmp_path):
    def compile_job(name, *flags):
        source = JOBS / "faults" / f"{name}.c"
        subprocess.run(["cc", "-g", *flags, source, "-o", tmp_path / name], check=True)
        return tmp_path / name

    return compile_job


@pytest.fixture
def fuzz(shakedown):
    def run(*command, only, runs=20, options=(), folder="campaign"):
        words = ["--dir", folder, "--runs", runs, "--only", only, *QUICK, *options]
        return shakedown("fuzz", "job", *words, "--", *command)

    return run


CASES = [
    (
        "kept_write_end",
        "kill",
        HANGS,
        r"Child 1 .* killed just before a write to a pipe, in answer",
    ),
    ("frozen_worker", "freeze", HANGS, r"Child 1 .* stopped for good"),
    ("one_read", "io", {"wrong-result"}, r"moved only 50 bytes of 100 bytes in a read"),
    ("interrupted_wait", "io", {"wrong-result"}, r"got EINTR .* exited with status 1"),
    ("reset_client", "cut", HANGS, r"had its connection reset"),
    (
        "unchecked_open",
        "fail",
        {"crash"},
        r"EMFILE .* in write_log \(unchecked_open.c:5\).*SIGSEGV",
    ),
    ("stale_lock_file", "kill", {"no-recovery"}, r"in use_cache .* run again in the same folder"),
    ("forgotten_helper", "kill", {"left-behind"}, r"1 of its processes stayed on"),
    ("careless_retry", "kill", HANGS, r"in answer .*; then child 2 .* in answer_again"),
]


@pytest.mark.parametrize(("name", "only", "kinds", "story"), CASES, ids=[c[0] for c in CASES])
def test_a_mishandled_fault_is_found_and_repeats(shakedown, fuzz, build, name, only, kinds, story):
    outcome = fuzz(build(name), only=only, options=["--until-find"])
    [finding] = outcome.errors
    assert finding["kind"] in kinds and finding["class"] == only
    assert re.search(story, finding["summary"])
    assert finding["reruns"]["failed"] > 0
    again = shakedown(*shlex.split(finding["repeat"])[1:], cwd="/")
    assert [found["fingerprint"] for found in again.errors] == [finding["fingerprint"]]


@pytest.mark.parametrize(("name", "only"), [case[:2] for case in CASES])
def test_its_healthy_twin_is_clean(fuzz, build, name, only):
    outcome = fuzz(build(name), "fixed", only=f"{only},schedule", runs=12)
    assert (outcome.status, outcome.report["findings"]) == (0, [])
    # SA_RESTART leaves no call to interrupt.
    assert outcome.report["job"]["points"]["survived"] or name == "interrupted_wait"


@pytest.mark.parametrize(("size", "kinds"), [(4096, []), (8000, ["wrong-result"])])
def test_a_pipe_divides_only_what_is_not_atomic(fuzz, size, kinds):
    job = f"dd if=/dev/zero bs={size} count=1 | dd bs=9000 count=1 | wc -c | grep -x {size}"
    outcome = fuzz("sh", "-c", job, only="io", runs=8, options=["--until-find"])
    assert outcome.kinds == kinds


def test_a_full_disk_outlasts_the_retry_in_close(fuzz):
    job = """if True:
        import json, os
        path = os.environ["TMPDIR"] + "/cache"
        runs = json.load(open(path)) if os.path.exists(path) else 0
        with open(path, "w") as cache:
            json.dump(runs + 1, cache)
    """
    outcome = fuzz(sys.executable, "-S", "-c", job, only="fail", options=["--until-find"])
    assert outcome.kinds == ["no-recovery"] and "ENOSPC" in outcome.errors[0]["summary"]


def test_a_job_gets_time_for_its_own_timeout(fuzz, build):
    program, limit = build("slow_recovery"), ["--timeout", 4, "--until-find"]
    healthy = fuzz(program, "fixed", only="kill", runs=2, options=limit, folder="healthy")
    assert (healthy.status, healthy.report["job"]["points"]["survived"]) == (0, 2)
    [finding] = fuzz(program, only="kill", options=limit).errors
    assert finding["certainty"] == "suspected" and "--timeout" in " ".join(finding["seen"])


@pytest.mark.nightly
def test_an_undecided_point_is_seen_out_later(fuzz, build):
    job = [build("slow_recovery"), "fixed"]
    for runs, survived, undecided in [(4, 2, 2), (2, 4, 0)]:
        points = fuzz(*job, only="kill", runs=runs).report["job"]["points"]
        assert (points["survived"], points["undecided"]) == (survived, undecided)


@pytest.mark.nightly
def test_a_find_is_retired_when_a_timeout_fixes_it(fuzz, build, tmp_path):
    job = ["sh", "-c", f"read word < argument; exec {build('slow_recovery')} $word"]
    for word, status in [("", 1), ("fixed", 0)]:
        (tmp_path / "argument").write_text(word)
        outcome = fuzz(*job, only="kill", runs=2, options=["--timeout", 4, "--until-find"])
        assert outcome.status == status


@pytest.mark.parametrize(("words", "kinds"), [([], ["left-behind"]), (["fixed"], [])])
def test_what_goes_wrong_after_its_own_timeout_is_found(fuzz, build, words, kinds):
    options = ["--timeout", 9, "--until-find"]
    assert (
        fuzz(build("slow_and_untidy"), *words, only="kill", runs=3, options=options).kinds == kinds
    )


def test_the_standard_executor_hangs_on_half_a_result(shakedown):
    job = [sys.executable, JOBS / "field" / "executor_results.py"]
    outcome = shakedown("fuzz", "job", "--dir", "d", "--runs", 12, "--until-find", "--", *job)
    [finding] = outcome.errors
    assert "killed after writing 100 kB of 200 kB to a pipe, in _send" in finding["summary"]
    assert "_sendback_result" in functions(finding)


def test_a_rare_schedule_is_a_plan_too(shakedown, fuzz, tmp_path):
    source = JOBS / "races" / "lock_order.c"
    subprocess.run(["cc", "-g", "-pthread", source, "-o", tmp_path / "race"], check=True)
    [finding] = fuzz("./race", only="schedule", runs=100, options=["--until-find"]).errors
    assert re.search(r"^schedule \d+$", Path(finding["input"]).read_text(), re.MULTILINE)
    assert shakedown("fuzz", "repro", finding["input"]).kinds == ["lock-cycle"]


def test_a_cause_is_reported_once_and_retired_when_fixed(shakedown, fuzz, build, tmp_path):
    (tmp_path / "argument").write_text("")
    job = ["sh", "-c", f"read word < argument; exec {build('stale_lock_file')} $word"]
    first = fuzz(*job, only="kill", runs=10)
    [finding] = first.errors
    assert first.report["job"]["points"]["failed"] > 1
    assert "X" in first.report["tables"][0]["rows"][0][-1]
    second = fuzz(*job, only="kill", runs=1)
    assert second.report["runs"] == 11 and second.kinds == ["no-recovery"]

    (tmp_path / "argument").write_text("fixed")
    assert shakedown("fuzz", "repro", finding["input"]).status == 0
    assert fuzz(*job, only="kill", runs=10).status == 0
    assert (tmp_path / "campaign/shards/1/fixed" / finding["fingerprint"] / "job.input").exists()
    other = fuzz("true", only="kill")
    assert other.status == 2 and "another --dir" in other.stderr


def test_shards_share_the_points_and_merge(shakedown, fuzz, build):
    job = [build("stale_lock_file"), "fixed"]
    first = fuzz(*job, only="kill", runs=2, options=["--shard", "1/2"])
    assert shakedown("fuzz", "merge", "campaign").status == 3
    fuzz(*job, only="kill", runs=2, options=["--shard", "2/2"])
    merged = shakedown("fuzz", "merge", "campaign")
    assert (merged.status, merged.report["runs"]) == (0, 4)
    assert merged.report["job"]["points"]["survived"] > first.report["job"]["points"]["survived"]


def test_a_command_that_is_broken_undisturbed_is_reported_as_that(shakedown, fuzz, tmp_path):
    failing = fuzz("sh", "-c", "echo no compiler; exit 7", only="kill")
    assert (
        failing.status == 4 and "undisturbed" in failing.stderr and "no compiler" in failing.stderr
    )
    assert shakedown("fuzz", "merge", "campaign").status == 4
    stuck = "import threading; threading.Event().wait()"
    [finding] = fuzz(sys.executable, "-c", stuck, only="kill", folder="hung").errors
    assert finding["summary"].startswith("Undisturbed") and finding["class"] == "none"


def test_a_command_that_is_only_too_long_is_no_finding(fuzz):
    outcome = fuzz("sleep", 60, only="kill", options=["--timeout", 0.5])
    assert (outcome.status, outcome.errors) == (3, []) and "longer --timeout" in outcome.stderr


def test_what_a_command_does_undisturbed_is_not_held_against_it(fuzz):
    job = 'set -e; mkdir "$TMPDIR/once"; mkfifo "$TMPDIR/p"; cat "$TMPDIR/p" & /bin/true'
    outcome = fuzz("sh", "-c", job, only="kill", runs=4)
    assert outcome.status == 0
    notes = " ".join(outcome.report["notes"])
    assert "recovery is not checked" in notes and "stay on do not count" in notes


def test_damage_outside_the_folder_stops_the_campaign(fuzz, build, tmp_path):
    outcome = fuzz("env", "-i", f"TMPDIR={tmp_path}", build("stale_lock_file"), only="kill")
    assert outcome.kinds == ["no-recovery"]
    assert "the damage is outside" in " ".join(outcome.report["notes"])


def test_nothing_to_disturb_is_not_clean(fuzz, build):
    static = fuzz(build("one_read", "-static"), only="io")
    assert static.status == 3 and "static" in static.stderr
    assert fuzz(build("one_read"), only="cut,kill", folder="other").status == 3


def test_a_connection_that_leaves_the_job_is_left_alone(fuzz):
    with socket.create_server(("127.0.0.1", 0)) as outside:
        job = f"import socket; socket.create_connection({outside.getsockname()}).sendall(bytes(99))"
        outcome = fuzz(sys.executable, "-c", job, only="cut,io")
    assert outcome.status == 3 and outcome.report["runs"] == 0


def test_an_interrupt_keeps_what_was_done(build, background, tmp_path):
    words = ["--dir", tmp_path / "d", "--time", "1h", "--json", tmp_path / "r.json"]
    job = background(SHAKEDOWN, "fuzz", "job", *words, "--", build("kept_write_end"), "fixed")
    wait_until((tmp_path / "d/shards/1/points.json").exists, "the first attempt")
    job.send_signal(signal.SIGINT)
    assert job.wait(60) == 3
    report = json.loads((tmp_path / "r.json").read_text())
    assert report["runs"] > 0 and report["findings"] == []


def test_it_is_a_check_of_the_gate(shakedown, build, tmp_path):
    check = {"dir": "d", "runs": 3, "only": "fail", "command": str(build("unchecked_open"))}
    gate = {"format": 1, "checks": [{"name": "faults", "fuzz job": check}]}
    (tmp_path / "shakedown.yml").write_text(json.dumps(gate))
    assert shakedown("gate").kinds == ["crash"]


@pytest.mark.parametrize(
    ("text", "status", "message"),
    [
        ('\ufeffshakedown-plan 1\r\n\r\n  command "true"  \r\nschedule 4\r\n', 0, "clean"),
        (
            'shakedown-plan 1\ncommand "true"\nfail pipe in main at 12 call 1',
            3,
            "no longer reaches",
        ),
        ('shakedown-plan 1\ncommand "true"\nkill everything', 2, "line 3"),
        ("shakedown-plan 1\ncommand true", 2, "double quotes"),
        ("shakedown-plan 1\nschedule 4", 2, "no command"),
        ('shakedown-plan 1\ncommand "true"\ndirectory "gone"', 2, "gone"),
        ("shakedown-plan 2\n", 2, "format 1"),
    ],
)
def test_plans_as_people_edit_them(shakedown, tmp_path, text, status, message):
    (tmp_path / "plan").write_bytes(text.encode())
    outcome = shakedown("fuzz", "repro", "plan")
    assert outcome.status == status and message in outcome.stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["job", "--dir", "d", "--", "true"], "a time or a number of runs"),
        (["job", "--dir", "d", "--runs", 1, "--only", "io,kil", "--", "true"], "'kil' is no class"),
        (["job", "--dir", "d", "--runs", 1, "--", "no-such-program"], "no-such-program"),
        (["submit", "--dir", "d", "--time", 1, "--only", "io"], "only for -- COMMAND"),
    ],
)
def test_bad_usage_is_refused(shakedown, tmp_path, words, message):
    outcome = shakedown("fuzz", *words)
    assert outcome.status == 2 and message in outcome.stderr
    assert not (tmp_path / "d").exists()
