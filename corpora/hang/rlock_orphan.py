"""A thread ends without releasing an RLock."""

import threading

records = threading.RLock()


def summarize():
    records.acquire()


writer = threading.Thread(target=records.acquire)
writer.start()
writer.join()
summarize()
