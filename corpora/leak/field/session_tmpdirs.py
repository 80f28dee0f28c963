"""A child owns its temporary folder, and is killed at its timeout before it can remove it."""

import multiprocessing as mp
import os
import shutil
import sys
import tempfile
import time

FIXED = "--fixed" in sys.argv


def serve_session(folder, slow, started):
    own = folder or tempfile.mkdtemp(prefix="session-")  # HERE
    with open(os.path.join(own, "candidate.so"), "wb") as upload:
        upload.write(bytes(20_000))
    started.set()
    time.sleep(30 if slow else 0)
    if not folder:
        shutil.rmtree(own)


def listen_loop():
    fork = mp.get_context("fork")
    for trial in range(36):
        folder = tempfile.mkdtemp(prefix="session-") if FIXED else None
        started = fork.Event()
        child = fork.Process(target=serve_session, args=(folder, trial % 3 == 0, started))
        child.start()
        started.wait()
        child.join(0 if trial % 3 == 0 else None)
        child.terminate()
        child.join()
        if folder:
            shutil.rmtree(folder)
        print(f"trial {trial} done", flush=True)


if __name__ == "__main__":
    listen_loop()
