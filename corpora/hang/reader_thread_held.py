"""A thread that the main thread joins reads a pipe that a paused grandchild keeps."""

import os
import signal
import threading


def read_log(fd):
    while os.read(fd, 100):
        pass


reader, writer = os.pipe()
if os.fork() == 0:
    if os.fork() == 0:
        signal.pause()
    os._exit(0)
os.close(writer)
thread = threading.Thread(target=read_log, args=(reader,))
thread.start()
thread.join()
