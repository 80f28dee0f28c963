"""mrt with the programs of the apache-tvm wheel, in every direction."""

import os
import subprocess
import sys
import types

import numpy as np
import pytest
import tvm
from rpc_peers import HOST, MODES, TrackerLink, await_listening, start_mrt, start_stock
from sdtest import MRT, PREFIX, free_port, wait_until
from tvm import rpc, te

SIZE = 1024


@pytest.fixture(params=MODES)
def remote(request, background):
    server = start_mrt(background, "server", *MODES[request.param])
    return rpc.connect(HOST, server.port)


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """A parallel kernel with scratch memory, as TVM's compiler exports it: c = (a + 1) * 2."""
    a = te.placeholder((SIZE,), "float32", "a")
    b = te.compute((SIZE,), lambda i: a[i] + 1, "b")
    c = te.compute((SIZE,), lambda i: b[i] * 2, "c")
    schedule = tvm.s_tir.Schedule(te.create_prim_func([a, c]))
    for block in "bc":
        schedule.parallel(schedule.get_loops(schedule.get_sblock(block))[0])
    library = tvm.tirx.build(schedule.mod, target="llvm")
    folder = tmp_path_factory.mktemp("exported")
    for name in ("kernel.so", "kernel.tar"):
        library.export_library(str(folder / name))
    library.write_to_file(str(folder / "kernel.o"))
    return folder


def test_tensors_and_streams(remote):
    device = remote.cpu(0)
    for shape, dtype in [((3, 4), "float64"), ((0,), "float32"), ((), "int8"), ((9,), "bool")]:
        sent = np.asarray(np.random.rand(*shape) * 100).astype(dtype)
        assert np.array_equal(tvm.runtime.tensor(sent, device).numpy(), sent)

    sent = np.arange(3_000_000, dtype="int32")
    stream = device.create_raw_stream()
    device.set_raw_stream(stream)
    copy = tvm.runtime.tensor(sent, device).copyto(device)
    device.sync(stream)
    assert np.array_equal(copy.numpy(), sent)
    device.free_raw_stream(stream)
    assert np.array_equal(copy.numpy(), sent)
    assert not remote.cuda(0).exist


def test_opencl_memory(remote):
    device = remote.cl(0)
    assert device.exist and device.device_name
    sent = np.arange(700_000, dtype="int32")  # more than one part of a staged copy
    assert np.array_equal(tvm.runtime.tensor(sent, device).numpy(), sent)


def test_the_stock_test_functions(remote):
    def call(name, *arguments):
        return remote.get_function(f"rpc.test.{name}")(*arguments)

    assert call("addone", 10) == 11
    assert call("add_to_lhs", 10)(2.5) == 12.5
    assert call("strcat", "abc", 11) == "abc:11"
    assert call("runtime_str_concat", "a longer string", "!") == "a longer string!"
    call("remote_tensor_func", tvm.runtime.tensor(np.ones((3, 4)), remote.cpu(0)))
    returned = call("remote_return_nd", "get_arr")()
    returned.copyfrom(np.arange(10, dtype="float32"))
    assert call("remote_return_nd", "get_arr_elem")(returned, 7) == 7
    assert call("remote_return_nd", "get_elem")(7) == 0
    assert call("remote_return_nd", "ref_count")() == 1


def test_errors_leave_the_session_usable(remote):
    with pytest.raises(tvm.error.RPCError, match="no luck"):
        remote.get_function("rpc.test.except")("no luck")
    with pytest.raises(AttributeError):
        remote.get_function("no.such.function")
    with pytest.raises(tvm.error.RPCError, match="over the limit"):
        tvm.runtime.empty((1 << 40,), "float32", remote.cpu(0))
    with pytest.raises(tvm.error.RPCError, match="upload it first"):
        remote.load_module("absent.so")
    remote.upload(bytearray(b"not an archive"), "bad.tar")
    with pytest.raises(tvm.error.RPCError, match="cannot link bad.tar"):
        remote.load_module("bad.tar")
    assert remote.get_function("rpc.test.addone")(1) == 2


def test_files(remote):
    for contents in (b"", b"short", os.urandom(3_000_000)):
        remote.upload(bytearray(contents), "data.bin")
        assert remote.download("data.bin") == contents
    path = remote.get_function("tvm.rpc.server.workpath")("data.bin")
    assert remote.download(path) == contents
    assert remote.listdir("") == "data.bin"
    for name in ("data.bin", "data.bin", ""):
        remote.remove(name)
    assert not os.path.exists(path)


@pytest.mark.parametrize("name", ["kernel.so", "kernel.tar", "kernel.o"])
def test_compiled_kernels_run_and_are_timed(remote, exported, name):
    remote.upload(str(exported / name))
    module = remote.load_module(name)
    device = remote.cpu(0)
    a, c = (tvm.runtime.empty((SIZE,), "float32", device) for _ in range(2))
    remote.get_function("tvm.contrib.random.random_fill_for_measure")(a)
    module(a, c)
    assert np.array_equal(c.numpy(), (a.numpy() + 1) * 2)

    flush = "cache_flush_cpu_non_first_arg"
    times = module.time_evaluator("main", device, number=2, repeat=3, f_preproc=flush)(a, c).results
    assert len(times) == 3 and min(times) > 0
    with pytest.raises(tvm.error.RPCError, match="(?i)shape"):
        module(a, tvm.runtime.empty((3,), "float32", device))
    assert remote.download_linked_module(name)[:4] == b"\x7fELF"


def test_the_stock_client_through_mrt_tracker(background):
    tracker = start_mrt(background, "tracker")
    options = ["--key", "dev", "--tracker", tracker.address, "--custom-addr", "localhost"]
    server = start_mrt(background, "server", *options)
    client = rpc.connect_tracker(HOST, tracker.port)
    remote = client.request("dev", session_timeout=600)
    assert remote.get_function("rpc.test.addone")(1) == 2
    assert client.summary() == {
        "queue_info": {"dev": {"free": 0, "pending": 0}},
        "server_info": [{"key": "server:dev", "addr": ["localhost", server.port]}],
    }
    del remote
    wait_until(lambda: client.summary()["queue_info"]["dev"]["free"] == 1, "the server to be free")
    assert f"localhost:{server.port}" in client.text_summary()


def test_either_server_with_either_tracker(background):
    ours, theirs = start_mrt(background, "tracker"), start_stock(background, "tracker")
    stock_server = start_stock(background, "server", "--key", "dev", "--tracker", ours.address)
    our_server = start_mrt(background, "server", "--key", "dev", "--tracker", theirs.address)
    await_listening(theirs, stock_server)
    for tracker in (ours, theirs):
        remote = rpc.connect_tracker(HOST, tracker.port).request("dev")
        assert remote.get_function("rpc.test.addone")(1) == 2
        del remote
        environment = {**os.environ, "MRT_TEST_TRACKER": tracker.address}
        subprocess.run([PREFIX / "tests" / "client_test"], env=environment, check=True, timeout=300)
    subprocess.run([MRT, "ping", "--tracker", ours.address, "--key", "dev"], check=True)

    for tracker, server in ((ours, stock_server), (theirs, our_server)):
        link = TrackerLink(tracker.port)
        wait_until(lambda link=link: link.queue("dev")["free"] == 1, "the server to be free")
        os.killpg(server.process.pid, 9)
        wait_until(lambda link=link: link.queue("dev")["free"] == 0, "its ticket to be withdrawn")


def test_through_the_stock_proxy(background):
    from tvm.rpc.proxy import Proxy

    port = free_port()
    proxy = Proxy(HOST, port, port + 1)
    try:
        start_mrt(background, "server", "--through-proxy", "--port", port, "--key", "dev")
        for number in range(2):
            remote = rpc.connect(HOST, port, "dev", session_timeout=600)
            assert remote.get_function("rpc.test.addone")(number) == number + 1
            del remote
    finally:
        proxy.terminate()


@pytest.mark.nightly
def test_metaschedule_tunes_through_mrt(background, tmp_path):
    from tvm.s_tir import meta_schedule as ms

    def skip_tensor_intrinsics():
        """Importing them takes minutes in each process, and a plain CPU target uses none."""
        name = "tvm.s_tir.tensor_intrin"
        sys.modules.setdefault(name, types.ModuleType(name))

    skip_tensor_intrinsics()
    tracker = start_mrt(background, "tracker")
    start_mrt(background, "server", "--key", "dev", "--tracker", tracker.address)
    a, b = (te.placeholder((64, 64), "float32", name) for name in "ab")
    k = te.reduce_axis((0, 64), "k")
    c = te.compute((64, 64), lambda i, j: te.sum(a[i, k] * b[k, j], axis=k), "c")
    runner = ms.runner.RPCRunner(
        ms.runner.RPCConfig(HOST, tracker.port, "dev", session_timeout_sec=120),
        ms.runner.EvaluatorConfig(number=2, repeat=1, min_repeat_ms=5),
        max_workers=2,
    )
    try:
        database = ms.tune_tir(
            te.create_prim_func([a, b, c]),
            tvm.target.Target({"kind": "llvm", "num-cores": 2}),
            str(tmp_path),
            max_trials_global=8,
            num_trials_per_iter=8,
            builder=ms.builder.LocalBuilder(timeout_sec=300, initializer=skip_tensor_intrinsics),
            runner=runner,
            strategy="replay-trace",
        )
    finally:
        runner.pool.shutdown()
    times = [float(record.run_secs[0]) for record in database.get_all_tuning_records()]
    assert len(times) == 8 and all(0 < time < 1 for time in times)  # a failure is recorded as 1e10
