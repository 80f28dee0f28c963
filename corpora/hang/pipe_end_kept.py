"""The parent keeps the child's end of a multiprocessing Pipe, and the child dies."""

import multiprocessing
import os


def receive():
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.Process(target=os._exit, args=(1,)).start()
    return ours.recv(), theirs


receive()
