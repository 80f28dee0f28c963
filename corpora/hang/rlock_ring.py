"""Two threads take two RLocks in opposite orders, beside a heartbeat."""

import threading
import time

records, model = threading.RLock(), threading.RLock()
step = threading.Barrier(2)


def beat():
    while True:
        time.sleep(0.05)


def save():
    with records:
        step.wait()
        model.acquire()


def refit():
    with model:
        step.wait()
        records.acquire()


threading.Thread(target=beat).start()
threading.Thread(target=save).start()
refit()
