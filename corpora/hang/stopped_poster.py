"""The worker that would set a shared event is stopped."""

import multiprocessing
import os
import signal


def measure(done):
    os.kill(os.getpid(), signal.SIGSTOP)
    done.set()


def await_result():
    done = multiprocessing.Event()
    multiprocessing.Process(target=measure, args=(done,)).start()
    done.wait()


await_result()
