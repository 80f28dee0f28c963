"""Apache TVM's own hang: an idle worker's last arguments keep the only device's session open."""

import argparse
import os
import threading

import tvm
from tvm import rpc
from tvm.rpc.tracker import Tracker
from tvm.support.popen_pool import PopenPoolExecutor, PopenWorker


def measure(port, session_timeout, cured, arguments):
    tracker = rpc.connect_tracker("127.0.0.1", port)
    remote = tracker.request("device", session_timeout=session_timeout)
    arrays = list(arguments) if cured else arguments
    arrays[0] = tvm.runtime.empty((16,), "float32", remote.cpu())
    return os.getpid()


def with_workers(job, count):
    workers = [PopenWorker(), PopenWorker()]
    for number in range(count):
        workers[number % 2].send(measure, job)
        print("measured in", workers[number % 2].recv(), flush=True)
    for worker in workers:
        worker.kill()


def with_executor(job, count):
    pool = PopenPoolExecutor(2)
    # Submitted together, the two jobs get a worker each.
    futures = [pool.submit(measure, *job) for _ in range(count)]
    lock = threading.Lock()

    def announce(future):
        with lock:
            print("measured in", future.result(), flush=True)

    for future in futures:
        future.add_done_callback(announce)
    for future in futures:
        future.result()
    pool.shutdown()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--port", type=int, nargs=3, required=True, help="tracker, server, spare")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--session-timeout", type=float, default=0)
    for flag in ("--cured", "--executor", "--spare"):
        parser.add_argument(flag, action="store_true")
    options = parser.parse_args()

    port, *server_ports = options.port
    tracker = Tracker("127.0.0.1", port, port + 1, silent=True)
    keys = ["device", "spare"][: 1 + options.spare]
    servers = [
        rpc.Server("127.0.0.1", at, at + 1, key=key, tracker_addr=("127.0.0.1", port), silent=True)
        for key, at in zip(keys, server_ports, strict=False)
    ]
    job = (port, options.session_timeout, options.cured, [None])
    (with_executor if options.executor else with_workers)(job, options.jobs)
    for process in [*servers, tracker]:
        process.terminate()


if __name__ == "__main__":
    main()
