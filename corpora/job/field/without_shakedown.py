"""Shows each bug of docs/bugs-found.md with no preloaded library: python3 without_shakedown.py NAME

A hang never ends, so run it under timeout(1). The faults are real signals and real limits.
"""

import itertools
import multiprocessing
import os
import resource
import runpy
import signal
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor


def die_while_sending(_=None):
    """A task whose worker is killed in the middle of its result, as by the OOM killer."""
    worker = threading.get_ident()

    def is_sending():
        frame = sys._current_frames()[worker]
        return frame.f_code.co_name == "_send" and len(frame.f_locals["buf"]) > 1000

    def kill_when_sending():
        while not is_sending():
            time.sleep(0.0001)
        os.kill(os.getpid(), signal.SIGKILL)

    threading.Thread(target=kill_when_sending, daemon=True).start()
    return bytes(200_000_000)


def die_after_sending():
    """A task whose worker is killed when its result has gone, with the queue's lock."""

    def kill_at_end(frame, event, _):
        if event == "return" and frame.f_code.co_name == "send_bytes":
            time.sleep(1)
            os.kill(os.getpid(), signal.SIGKILL)

    sys.setprofile(kill_at_end)


def die_when_dismissed():
    """The worker is killed as it reads the order to stop, with the queue's lock."""

    def kill_at_end(frame, event, message):
        if event == "return" and frame.f_code.co_name == "recv_bytes" and len(message) < 10:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.setprofile(kill_at_end)


def run_out_of_threads(nth):
    """From the Nth new thread on, a stack is asked for that no machine can give."""
    started, start = itertools.count(1), threading.Thread.start

    def count_and_start(thread):
        if next(started) == nth:
            threading.stack_size(1 << 50)
        start(thread)

    threading.Thread.start = count_and_start


def run_driver(name):
    runpy.run_path(os.path.join(os.path.dirname(__file__), name), run_name="__main__")


def executor_half_result():
    with ProcessPoolExecutor(2) as pool:
        pool.submit(die_while_sending).exception()


def executor_dead_lock_holder():
    with ProcessPoolExecutor(2, initializer=die_when_dismissed) as pool:
        pool.submit(int).result()


def executor_no_thread():
    run_out_of_threads(1)
    run_driver("executor_results.py")


def executor_no_feeder():
    run_out_of_threads(2)
    run_driver("executor_results.py")


def executor_no_second_worker():
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    os.register_at_fork(
        after_in_parent=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (3, most))
    )
    run_driver("executor_results.py")


def loky_half_result():
    import loky

    loky.get_reusable_executor(2).submit(die_while_sending).exception()


def loky_dead_lock_holder():
    import loky

    with loky.get_reusable_executor(2) as pool:
        pool.submit(die_after_sending).result()


def pool_terminate():
    with multiprocessing.Pool(2) as pool:
        pool.apply_async(die_while_sending).wait(2)
        print("giving up on the task", flush=True)


def pool_no_thread():
    run_out_of_threads(2)
    run_driver("pool_results.py")


def pool_no_replacement():
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with multiprocessing.Pool(2) as pool:
        resource.setrlimit(resource.RLIMIT_NOFILE, (6, most))
        pool.apply_async(signal.raise_signal, [signal.SIGKILL]).wait(2)
        print("giving up on the task", flush=True)


def tvm_server_outlives_program():
    """The program ends with an error. The two processes that it prints stay on."""
    from tvm.rpc.server import Server
    from tvm.rpc.tracker import Tracker

    global tracker, server
    tracker = Tracker("127.0.0.1", 19190, 19290, silent=True)
    server = Server("127.0.0.1", 19300, 19400, tracker_addr=("127.0.0.1", tracker.port))
    print(tracker.proc._proc.pid, server.proc._proc.pid, flush=True)
    run_out_of_threads(1)
    threading.Thread().start()


def inductor_half_result():
    from torch._inductor.compile_worker.subproc_pool import SubprocPool
    from without_shakedown import die_while_sending as task  # under a name that workers can import

    pool = SubprocPool(2)
    print(pool.submit(int).result(), flush=True)
    pool.submit(task).exception()


def kernel_tuner_full_disk():
    """A limit on the size of files stands in for the full disk. The second run has none."""
    if os.fork() == 0:

        def on_event(event, arguments):
            if event == "open" and str(arguments[0]).endswith("cache.json") and arguments[1] == "w":
                resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))

        sys.addaudithook(on_event)
    else:
        os.wait()
    run_driver("kernel_tuner_cache.py")


if __name__ == "__main__":
    globals()[sys.argv[1].replace("-", "_")]()
