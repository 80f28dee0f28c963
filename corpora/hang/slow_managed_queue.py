import multiprocessing
import time


def measure(results):
    for _ in range(30):
        time.sleep(0.1)
    results.put(1)


with multiprocessing.Manager() as manager:
    queue = manager.Queue()
    worker = multiprocessing.Process(target=measure, args=(queue,))
    worker.start()
    queue.get()
    worker.join()
