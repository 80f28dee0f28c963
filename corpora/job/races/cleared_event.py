"""A process clears an event after it has answered, and so may wipe out the next request."""

import multiprocessing
import sys

context = multiprocessing.get_context("fork")
asked, answered = context.Event(), context.Semaphore(0)


def serve() -> None:
    for _ in range(2):
        asked.wait()
        if sys.argv[1:]:
            asked.clear()
        answered.release()
        if not sys.argv[1:]:
            asked.clear()


server = context.Process(target=serve)
server.start()
for _ in range(2):
    sum(range(300_000))
    asked.set()
    answered.acquire()
server.join()
