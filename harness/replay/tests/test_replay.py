import json
import os
import shutil
import signal
import subprocess

import pytest
from sdtest import LIBEXEC, ROOT, SHAKEDOWN, own_processes, wait_until

FOUNDING_KINDS = {
    "unreleased-args": "held-open",
    "fork-thread-pool": "fork-lost-threads",
    "worker-growth": "heap-growth",
    "stale-stream": "memory-error",
    "signature-double-release": "memory-error",
    "signature-dangling-closure": "memory-error",
}
MEMORY_ERRORS = [name for name, kind in FOUNDING_KINDS.items() if kind == "memory-error"]


def run_replay(folder, *words):
    report = folder / "report.json"
    (folder / "tmp").mkdir()
    done = subprocess.run(
        [SHAKEDOWN, "replay", "--json", report, *words],
        env={**os.environ, "TMPDIR": str(folder / "tmp")},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert not list((folder / "tmp").iterdir())
    return {mode["id"]: mode for mode in json.loads(report.read_text())["modes"]}


@pytest.fixture(scope="module")
def listed(tmp_path_factory):
    return run_replay(tmp_path_factory.mktemp("list"), "--list")


@pytest.fixture(scope="module")
def replayed(tmp_path_factory):
    return run_replay(tmp_path_factory.mktemp("replay"))


def only_error(mode):
    (finding,) = (f for f in mode["findings"] if f["level"] == "error")
    return finding


def test_every_defect_is_caught_once_and_every_cure_is_clean(replayed):
    assert len(replayed) >= 19
    assert {name: replayed[name]["kind"] for name in FOUNDING_KINDS} == FOUNDING_KINDS
    for mode in replayed.values():
        assert mode["caught"] and mode["cured_clean"]
        assert only_error(mode)["kind"] == mode["kind"]


@pytest.mark.parametrize("name", MEMORY_ERRORS)
def test_a_memory_error_shows_the_use_and_the_free(replayed, name):
    used, freed = only_error(replayed[name])["stacks"][:2]
    assert "freed" in freed["title"]
    assert used["frames"] and freed["frames"] and used["frames"] != freed["frames"]


@pytest.mark.parametrize("name", MEMORY_ERRORS)
def test_bare_commands_fail_under_plain_valgrind_unless_cured(listed, name):
    def status(command):
        valgrind = [shutil.which("valgrind"), "-q", "--error-exitcode=9"]
        return subprocess.run([*valgrind, *command], cwd="/", env={}, timeout=120).returncode

    assert status(listed[name]["command"]) != 0
    assert status(listed[name]["cured_command"]) == 0


@pytest.mark.parametrize("name", ["unreleased-args", "fork-thread-pool", "worker-growth"])
def test_cured_commands_need_no_folder_and_no_variable(listed, name):
    subprocess.run(listed[name]["cured_command"], cwd="/", env={}, timeout=120, check=True)


def test_one_mode_tells_its_story(shakedown):
    outcome = shakedown("replay", "signature-dangling-closure")
    (mode,) = outcome.report["modes"]
    text = " ".join(outcome.stderr.split())
    for part in (mode["source"], mode["mechanism"], mode["cure"], " ".join(mode["command"])):
        assert part in text
    assert only_error(mode)["fingerprint"] in text


def test_stale_stream_replays_on_opencl(shakedown):
    outcome = shakedown("replay", "--device", "opencl", timeout=400)
    assert outcome.status == 0
    assert [mode["id"] for mode in outcome.report["modes"]] == ["stale-stream"]


def failed_replay(folder, mode, with_defect, cured):
    """The findings of a copied installation, whose two workloads run with these words instead."""
    (folder / "bin").mkdir()
    shutil.copy(SHAKEDOWN, folder / "bin")
    programs = folder / "libexec" / "shakedown"
    programs.mkdir(parents=True)
    for name, words in {"mrt-workload-defects": with_defect, "mrt-workload": cured}.items():
        (programs / name).write_text(f"#!/bin/sh\nexec {LIBEXEC}/mrt-workload-defects {words}\n")
        (programs / name).chmod(0o755)
    report = folder / "report.json"
    command = [folder / "bin" / "shakedown", "replay", mode, "--json", report]
    assert subprocess.run(command, timeout=180).returncode == 1
    return json.loads(report.read_text())["findings"]


@pytest.mark.parametrize(
    ("words", "kind"), [("$1", "missed-defect"), ("$1 --defect $1", "unclean-cure")]
)
def test_the_replay_can_fail(tmp_path, words, kind):
    [finding] = failed_replay(tmp_path, "fork-thread-pool", words, words)
    assert finding["kind"] == kind


def test_the_right_kind_with_the_wrong_culprit_is_a_miss(tmp_path):
    other = "inherited-pipe-hides-death"
    [finding] = failed_replay(tmp_path, "unreleased-args", f"{other} --defect {other}", "$1")
    assert finding["kind"] == "missed-defect"
    assert finding["summary"].endswith(
        "held-open in unreleased-args, but it blames worker-A, not runner-A"
    )


@pytest.mark.parametrize(
    ("word", "nearest"),
    [("stale-steam", "stale-stream"), ("unreleased", "unreleased-args"), ("--lsit", "--list")],
)
def test_a_typing_mistake_gets_the_nearest_name(shakedown, word, nearest):
    outcome = shakedown("replay", word)
    assert outcome.status == 2
    assert f"Did you mean {nearest}?" in outcome.stderr


def test_without_valgrind_it_is_inconclusive(shakedown, tmp_path):
    outcome = shakedown("replay", *MEMORY_ERRORS, env={**os.environ, "PATH": str(tmp_path)})
    assert outcome.status == 3
    (reason,) = outcome.report["unseen"]
    assert "install valgrind" in reason


def test_without_a_compiler_the_other_modes_still_run(shakedown, tmp_path):
    modes = ("module-table-leak", "fork-thread-pool", "sticky-device-error")
    outcome = shakedown("replay", *modes, env={**os.environ, "PATH": str(tmp_path)})
    assert outcome.status == 3
    assert [mode["caught"] for mode in outcome.report["modes"]] == [False, True, False]
    (reason,) = outcome.report["unseen"]
    assert "Install a C compiler" in reason
    assert shakedown("replay", modes[0], env={"PATH": str(tmp_path)}).status == 3


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_replay_leaves_nothing(background, sandbox, number):
    replay = background(SHAKEDOWN, "replay")
    wait_until(
        lambda: sum(line.startswith(str(LIBEXEC)) for line in own_processes().values()) > 3,
        "a workload's processes",
    )
    os.killpg(replay.pid, number)
    if number == signal.SIGKILL:
        wait_until(lambda: not own_processes() and not list(sandbox.iterdir()), "the clean-up")
    else:
        assert replay.wait(60) == 3
    assert not own_processes()
    assert not list(sandbox.iterdir())


def test_the_manual_lists_the_catalogue(listed):
    manual = (ROOT / "docs" / "replay.md").read_text()
    row = "| `{id}` | {source} | `{detector}` | `{kind}` | {certainty} |"
    modes = [row.format(**mode) for mode in listed.values()]
    models = ["| `{id}` | {modelled} |".format(**m) for m in listed.values() if "modelled" in m]
    for table in map("\n".join, (modes, models)):
        assert f"-|\n{table}\n\n" in manual, f"it should have:\n{table}"
