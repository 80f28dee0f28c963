"""A child waits on an event that it made itself, and its parent has an unrelated thread."""

import multiprocessing
import threading


def never():
    threading.Event().wait()


threading.Thread(target=threading.Event().wait, daemon=True).start()
child = multiprocessing.get_context("fork").Process(target=never)
child.start()
child.join()
