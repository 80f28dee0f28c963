"""What TVM's compiler exports loads and runs, through each part of the kernel ABI."""

import numpy as np
import pytest
import tvm
from sdtest import MRT, free_port, is_listening, wait_until
from tvm import rpc, te

LENGTH = 4096
VALUES = np.linspace(0, 1, LENGTH, dtype="float32")


@pytest.fixture
def load(background, monkeypatch, tmp_path):
    """Compiles a module, and gives it loaded in an mrt server, with that server's CPU."""
    monkeypatch.setenv("MRT_NUM_THREADS", "3")
    port = free_port()
    background(MRT, "server", "--port", port, "--silent")
    wait_until(lambda: is_listening(port), "the server")

    def compile_and_load(module, target="llvm"):
        tvm.compile(module, target=target).export_library(str(tmp_path / "kernel.so"))
        remote = rpc.connect("127.0.0.1", port)
        remote.upload(str(tmp_path / "kernel.so"))
        return remote.load_module("kernel.so"), remote.cpu()

    return compile_and_load


def two_stages():
    """The second stage reads the first backwards, so that it needs a workspace and all of it."""
    source = te.placeholder((LENGTH,), name="source")
    first = te.compute((LENGTH,), lambda i: te.exp(source[i]), name="first")
    second = te.compute((LENGTH,), lambda i: first[LENGTH - 1 - i] * 2, name="second")
    return tvm.s_tir.Schedule(te.create_prim_func([source, second]))


def parallel_stages():
    schedule = two_stages()
    for stage in ("first", "second"):
        schedule.parallel(schedule.get_loops(schedule.get_sblock(stage))[0])
    return schedule


@pytest.mark.parametrize(
    ("schedule", "target"), [(two_stages, "llvm"), (parallel_stages, "llvm"), (two_stages, "c")]
)
def test_a_kernel_computes_and_is_timed(load, schedule, target):
    module, cpu = load(schedule().mod, target)
    source, result = tvm.runtime.tensor(VALUES, cpu), tvm.runtime.empty((LENGTH,), "float32", cpu)
    module["main"](source, result)
    np.testing.assert_allclose(result.numpy(), np.exp(VALUES)[::-1] * 2, rtol=1e-5)

    flush = "cache_flush_cpu_non_first_arg"
    times = module.time_evaluator("main", cpu, repeat=3, f_preproc=flush)(source, result).results
    assert len(times) == 3 and min(times) > 0


def test_a_failed_argument_check_is_an_error_not_a_death(load):
    module, cpu = load(parallel_stages().mod)
    source = tvm.runtime.tensor(VALUES, cpu)
    with pytest.raises(Exception, match=r"ValueError.*second\.shape\[0\]"):
        module["main"](source, tvm.runtime.empty((3,), "float32", cpu))
    module["main"](source, tvm.runtime.empty((LENGTH,), "float32", cpu))


def packed_call(name):
    def call(inputs, outputs):
        return tvm.tirx.call_packed(name, outputs[0])

    result = te.extern((LENGTH,), [], call, dtype="float32", name="result")
    return te.create_prim_func([result])


def test_a_kernel_calls_a_registered_function(load):
    module, cpu = load(packed_call("tvm.contrib.random.random_fill"))
    result = tvm.runtime.tensor(VALUES, cpu)
    module["main"](result)
    assert 1 <= result.numpy().min() < 2 and 9 < result.numpy().max() < 10


def test_a_kernel_that_calls_an_unknown_function_names_it(load):
    module, cpu = load(packed_call("absent.helper"))
    with pytest.raises(Exception, match="absent.helper, which is not registered"):
        module["main"](tvm.runtime.tensor(VALUES, cpu))
