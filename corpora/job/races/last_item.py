"""Two consumers each see that the queue is not empty, and then both wait for its last item."""

import contextlib
import queue
import sys
import threading

tasks: queue.Queue[int] = queue.Queue()
for size in range(3):
    tasks.put(size)


def consume() -> None:
    with contextlib.suppress(queue.Empty):
        while not tasks.empty():
            tasks.get(block=not sys.argv[1:])


consumers = [threading.Thread(target=consume) for _ in range(2)]
for consumer in consumers:
    consumer.start()
for consumer in consumers:
    consumer.join()
