"""A campaign as a job array, against a real one-node Slurm that listens on loopback."""

import getpass
import json
import os
import shutil
import subprocess

import pytest
from sdtest import free_port, wait_until

SETTINGS = """
ClusterName=shakedown
SlurmctldHost=localhost(127.0.0.1)
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
AuthType=auth/none
CredType=cred/none
SlurmUser={user}
SlurmdUser={user}
SlurmctldPort={controller_port}
SlurmdPort={node_port}
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
NodeName=n1 NodeHostname=localhost NodeAddr=127.0.0.1 CPUs=2 RealMemory=8192
PartitionName=all Nodes=n1 Default=YES State=UP
"""


LATER = "--sbatch=--begin=now+1hour"


def slurm_says(*command):
    return subprocess.run(command, capture_output=True, text=True, timeout=60).stdout.strip()


@pytest.fixture
def slurm(background, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("PATH", "/usr/sbin", prepend=os.pathsep)
    assert shutil.which("slurmctld"), "install slurmctld, slurmd and slurm-client"
    folder = tmp_path_factory.mktemp("slurm")
    for name in ("state", "spool"):
        (folder / name).mkdir()
    ports = {"controller_port": free_port(), "node_port": free_port()}
    settings = SETTINGS.format(user=getpass.getuser(), folder=folder, **ports)
    (folder / "slurm.conf").write_text(settings)
    monkeypatch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
    daemons = [background("slurmctld", "-D"), background("slurmd", "-D", "-N", "n1")]
    wait_until(lambda: slurm_says("sinfo", "-h", "-o", "%t") == "idle", "an idle node")
    yield
    for daemon in daemons:
        daemon.terminate()
        daemon.wait(60)


@pytest.mark.nightly
def test_shards_run_as_an_array_and_merge(slurm, shakedown, build_planted, tmp_path, monkeypatch):
    folder = tmp_path / "a night's 100%"
    words = ["fuzz", "submit", build_planted("libfuzzer"), "--dir", folder, "--shards", 3]
    clean = shakedown(*words, "--time", 1, "--wait")
    assert clean.status == 0
    assert sorted(lane["shard"] for lane in clean.report["coverage"]) == [1, 2, 3]
    assert json.loads((folder / "report.json").read_text())["runs"] == clean.report["runs"]
    assert (folder / "logs" / "shard-3.log").exists()

    # Shards that find something exit with 1, and the merge must run all the same.
    monkeypatch.setenv("PLANTED", "free")
    assert shakedown(*words, "--time", "2m", "--until-find").status == 0
    wait_until(lambda: not slurm_says("squeue", "-h"), "the jobs' end", 180)
    [finding] = json.loads((folder / "report.json").read_text())["findings"]
    assert finding["kind"] == "memory-error"

    refused = shakedown(*words, "--time", 1, "--sbatch=--partition=none")
    assert refused.status == 3 and "invalid partition" in refused.stderr.lower()


@pytest.mark.nightly
def test_a_command_is_fuzzed_as_an_array(slurm, shakedown, tmp_path):
    job = ["sh", "-c", "echo it\\'s | cat"]
    words = ["--dir", tmp_path / "d", "--time", "1m", "--runs", 3, "--only", "kill", "--wait"]
    outcome = shakedown("fuzz", "submit", *words, "--", *job)
    assert (outcome.status, outcome.report["job"]["attempts"]["kill"]) == (0, 6)


@pytest.mark.nightly
def test_memory_is_asked_for(slurm, shakedown, tmp_path):
    def submit(*options):
        words = ["--dir", tmp_path / "d", "--time", "1m", "--shards", 1, LATER]
        return shakedown("fuzz", "submit", *words, *options, "--", "true")

    def granted(*options):
        jobs = submit(*options).report["slurm"]
        ask = ["squeue", "-h", "-o", "%m", "-j"]
        return [slurm_says(*ask, str(jobs[job])) for job in ("shards_job", "merge_job")]

    assert granted() == ["3G", "1G"]
    assert granted("--jobs", 2) == ["6G", "1G"]
    assert granted("--memory", "5g") == ["5G", "1G"]
    assert granted("--memory", "none") == ["0", "0"]
    assert granted("--sbatch=--mem-per-cpu=100M") == ["100M", "100M"]
    assert submit("--memory", "64G").status == 3
    assert submit("--memory", "lots").status == 2


@pytest.mark.nightly
def test_our_own_request_gives_way_to_the_site(slurm, shakedown, build_planted, tmp_path):
    words = ["--dir", tmp_path / "d", "--time", 1, "--max-memory-mb", 65536, LATER]
    outcome = shakedown("fuzz", "submit", build_planted("libfuzzer"), *words)
    assert outcome.status == 0 and "has the site's default" in outcome.stderr
