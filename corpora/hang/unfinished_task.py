"""A worker thread never marks a failed task as done, so Queue.join waits."""

import queue
import threading

tasks = queue.Queue()


def work():
    while True:
        if tasks.get():
            tasks.task_done()


def run_batch():
    for task in (1, 0, 2):
        tasks.put(task)
    tasks.join()


threading.Thread(target=work, daemon=True).start()
run_batch()
