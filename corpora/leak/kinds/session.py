"""Leaks in Python: session.py CASE [cured]. Output is left buffered."""

import concurrent.futures
import functools
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import threading

CURED = len(sys.argv) > 2
kept = []


def keep(thing):
    if not CURED:
        kept.append(thing)


def small_objects(trial):
    keep([(trial, float(i)) for i in range(3000)])


def growing_buffer(trial, received=bytearray()):  # noqa: B008
    received += bytes(20000)
    if CURED:
        received.clear()


def text(trial):
    kept[:] = [("" if CURED or not kept else kept[0]) + "x" * 2000]


@functools.lru_cache(maxsize=12 if CURED else None)
def cached(trial):
    return bytes(20000)


def job(trial):
    keep(bytearray(50000))
    return json.loads(json.dumps({"trial": trial}))


@functools.cache
def executor(method):
    return concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context(method))


def forked_pool(trial):
    executor("fork").submit(job, trial).result()


def spawned_pool(trial):
    executor("spawn").submit(job, trial).result()


def open_file(trial):
    keep(open(os.devnull))  # noqa: SIM115


def thread(trial):
    stop = threading.Event()
    helper = threading.Thread(target=stop.wait, daemon=True)
    helper.start()
    if CURED:
        stop.set()
        helper.join()


def child(trial):
    process = subprocess.Popen(["sleep", "0" if CURED else "300"])
    keep(process)
    if CURED:
        process.wait()


def piped_worker(trial):
    ours, theirs = multiprocessing.Pipe()
    worker = multiprocessing.get_context("fork").Process(target=theirs.recv, daemon=True)
    worker.start()
    keep((ours, worker))
    if CURED:
        worker.kill()
        worker.join()


def pool_for_each(trial):
    pool = concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("fork"))
    pool.submit(abs, trial).result()
    keep(pool)
    if CURED:
        pool.shutdown()


def folder(trial):
    path = tempfile.mkdtemp()
    if CURED:
        os.rmdir(path)


class Node:
    def __init__(self, parent):
        self.parent = parent
        self.children = []
        if parent:
            parent.children.append(self)


def tree(trial):
    """Garbage, of which a part awaits a full collection for longer than the run."""
    root = Node(None)
    for _ in range(500):
        Node(root)
    keep(root)


def under_batches(trial, batch=[]):  # noqa: B006
    for size in (24000, 1000):
        batch.append(bytes(size))
    keep(batch.pop())
    if trial % 8 == 0:
        batch.clear()


def scores(trial):
    kept.append(trial * 0.5)


if __name__ == "__main__":
    for number in range(1, 61):
        globals()[sys.argv[1].replace("-", "_")](number)
        print(f"trial {number} done")
