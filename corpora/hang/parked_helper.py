"""A helper is parked for ever while its parent works, and is then dismissed."""

import multiprocessing
import threading
import time

helper = multiprocessing.Process(target=threading.Event().wait)
helper.start()
end = time.monotonic() + 2.8
while time.monotonic() < end:
    sum(range(1000))
helper.terminate()
helper.join()
