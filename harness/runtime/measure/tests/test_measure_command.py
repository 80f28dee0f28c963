"""`mrt measure` as its users run it."""

import json
import os
import pty
import signal
import socket
import subprocess
import sys

import pytest
from sdtest import MRT, free_port, is_listening, own_processes, wait_until

QUICK = ["--min-repeat", "0", "--repeat", "3"]
SMALL_PRODUCT = ["--size", "48", "--trials", "3", *QUICK]
SCALE = r"""
#if MODE == 1
#error no such mode
#endif
MRT_KERNEL(main) {
  float *x = MRT_DATA(0), *y = MRT_DATA(1);
  if (MODE == 2) *(volatile int *)0 = 0;
  if (MODE == 3) return MRT_FAIL("ValueError", "\033[2J\xff");
  for (long i = 0; i < MRT_SHAPE(0, 0); i++) y[i] = MODE == 4 ? x[i] : 2 * x[i];
  for (volatile int i = 0; MODE == 5 && i < 3000000; i++) continue;
  for (volatile int i = 0; MODE == 6; i++) continue;
  return 0;
}
"""


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("POCL_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "pocl"))
    (tmp_path / "scale.c").write_text(SCALE)


def scale(modes):
    arguments = ["--argument", "float32[8]", "--argument", "out:float32[8]"]
    return ["scale.c", "--parameter", f"MODE={modes}", *arguments, *QUICK]


def measure(*words):
    return subprocess.run([MRT, "measure", *words], capture_output=True, text=True, timeout=300)


def candidates(*words):
    done = measure(*words, "--json", "ranking.json")
    assert done.returncode == 0, done.stderr
    with open("ranking.json") as file:
        return done, json.load(file)["candidates"]


def start_daemon(background, *words):
    process = background(MRT, *words, "--port", 0, stdout=subprocess.PIPE, text=True)
    return process.stdout.readline().split()[-1]


@pytest.fixture(params=["local", "server", "tracker"])
def route(request, background):
    if request.param == "local":
        return []
    if request.param == "server":
        return ["--server", start_daemon(background, "server")]
    tracker = start_daemon(background, "tracker")
    for _ in range(2):
        start_daemon(background, "server", "--key", "board", "--tracker", tracker)
    return ["--tracker", tracker, "--key", "board", "--runners", "2"]


@pytest.mark.parametrize("device", ["cpu", "opencl"])
def test_the_matrix_product_is_checked_and_ranked(device, route):
    done, ranked = candidates("--device", device, "--size", "32", "--trials", "2", *QUICK, *route)
    assert [c["outcome"] for c in ranked] == ["measured"] * 2
    assert 0 < ranked[0]["seconds"] <= ranked[1]["seconds"]
    best = " ".join(f"{name}={value}" for name, value in ranked[0]["parameters"].items())
    assert done.stdout.splitlines()[1].endswith(best)
    assert done.stdout.endswith("2 of 2 measured, results checked\n")
    assert "[2/2] TILE_I=" in done.stderr


def test_each_candidate_has_its_own_outcome(route):
    done, ranked = candidates(*scale("0,1,2,3,4,5"), *route)
    by_mode = {int(c["parameters"]["MODE"]): c for c in ranked}
    assert list(by_mode) == [0, 5, 1, 2, 3, 4]
    outcomes = ["measured"] * 2 + ["build error"] + ["run error"] * 3
    assert [c["outcome"] for c in ranked] == outcomes
    assert "no such mode" in by_mode[1]["message"]
    assert route or "SIGSEGV" in by_mode[2]["message"]
    assert "wrong result in argument 1: 8 of 8 elements differ" in by_mode[4]["message"]
    assert "\\x1b[2J\\xff" in done.stderr
    assert "\033" not in done.stderr
    assert "2 of 6 measured, results checked; 1 build error; 3 run errors" in done.stdout


def test_an_opencl_kernel_that_does_not_compile_is_a_build_error():
    tiles = ["--parameter=TILE_I=4,5", "--parameter=TILE_J=4", "--parameter=TILE_K=8"]
    _, ranked = candidates("--device", "opencl", "--size", "32", *tiles, *QUICK)
    assert [c["outcome"] for c in ranked] == ["measured", "build error"]
    assert "the tiles must divide the size" in ranked[1]["message"]


def test_it_measures_on_a_stock_tvm_server(background):
    port = free_port()
    where = ["--host", "127.0.0.1", "--port", port, "--port-end", port + 1]
    background(sys.executable, "-m", "tvm.exec.rpc_server", *where)
    wait_until(lambda: is_listening(port), "TVM's server")
    _, ranked = candidates(*SMALL_PRODUCT, "--server", f"127.0.0.1:{port}")
    assert [c["outcome"] for c in ranked] == ["measured"] * 3


def test_a_server_is_given_whole_seconds(background):
    """TVM's C++ server refuses a fraction."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(120)
        server = f"127.0.0.1:{listener.getsockname()[1]}"
        process = background(
            MRT, "measure", *SMALL_PRODUCT, "--server", server, "--run-timeout", 90.5
        )
        with listener.accept()[0] as connection, connection.makefile("rb") as greeting:
            size = int.from_bytes(greeting.read(8)[4:], "little")
            assert greeting.read(size) == b"client: -timeout=91"
    assert process.wait(120) == 1


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_keeps_the_results_and_leaves_nothing(number, background, sandbox):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    process = background(MRT, "measure", *scale("0,6"), "--run-timeout", "10m", **pipes)
    assert any(line.startswith("[1/2]") for line in process.stderr)
    os.killpg(process.pid, number)
    assert "1 of 2 measured, results checked; 1 not finished" in process.stdout.read()
    assert process.wait() == 1
    assert not own_processes()
    assert not list(sandbox.iterdir())


def test_a_terminal_gets_a_status_line(background):
    ours, theirs = pty.openpty()
    process = background(MRT, "measure", *SMALL_PRODUCT, stderr=theirs)
    assert process.wait() == 0
    shown = b""
    while b"finished 3 of 3, best" not in shown:
        shown += os.read(ours, 1 << 16)
    os.close(ours)
    os.close(theirs)
    assert b"\r\033[Kbuilt 3, finished 1 of 3" in shown
    assert b"[1/3]" not in shown


def test_a_device_that_never_comes_is_told_once(background):
    tracker = start_daemon(background, "tracker")
    done = measure("--tracker", tracker, "--key", "nobody", "--device-wait", "0.1")
    assert done.returncode == 1
    assert done.stderr.count('no free device with the key "nobody"') == 1


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["missing.c"], 2, "missing.c"),
        (["scale.c"], 2, "--argument"),
        (["--parameter", "TILE=4"], 2, "It has TILE_I"),
        (["--device", "abacus"], 2, "abacus"),
        (["--tracker", "127.0.0.1:1"], 2, "--key"),
        (["--runners", "2"], 2, "disturb"),
        (["--tolerance", "loose"], 2, "--tolerance"),
        (["--repeat", "100", "--min-repeat", "1"], 2, "time out"),
        (["--json", "no/such/folder.json"], 2, "no/such"),
        (["--compiler", "no-such-compiler"], 1, "no-such-compiler"),
        (["--device", "opencl:15"], 1, "cannot use the device"),
        (scale("1,0"), 1, "first value of each parameter"),
        (["--trials", "1", "--parameter", "TILE_I=0"], 1, "no candidate could be measured"),
    ],
)
def test_a_mistake_is_named(words, status, message):
    done = measure(*words)
    assert (done.returncode, message in done.stderr) == (status, True), done.stderr
