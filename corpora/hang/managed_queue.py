import multiprocessing


def collect(results):
    return results.get()


with multiprocessing.Manager() as manager:
    queue = manager.Queue()
    worker = multiprocessing.Process(target=id, args=(queue,))
    worker.start()
    collect(queue)
