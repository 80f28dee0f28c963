"""Hangs with threads in places that are hard to read. Prints what Python says of each thread."""

import json
import os
import sys
import threading

never = threading.Lock()
never.acquire()


def 待つ(ready):
    frames, frame = [], sys._getframe(1)
    while frame:
        frames.append([frame.f_code.co_name, frame.f_lineno])
        frame = frame.f_back
    os.write(1, (json.dumps([threading.get_native_id(), frames[:60]]) + "\n").encode())
    ready.release()
    never.acquire()


def in_generator(ready):
    def generator():
        yield 待つ(ready)

    for _ in generator():
        pass


def in_callback(ready):
    sorted([ready], key=lambda it: 待つ(it))


def in_recursion(ready):
    def down(levels):
        return down(levels - 1) if levels else 待つ(ready)

    down(3000)


def main():
    ready = threading.Semaphore(0)
    for place in (in_generator, in_callback, in_recursion):
        threading.Thread(target=place, args=[ready], daemon=True).start()
        ready.acquire()
    待つ(ready)


sys.setrecursionlimit(10000)
threading.stack_size(64 << 20)
if os.fork() == 0:  # the thread state keeps its parent's thread id in some versions
    main()
os.wait()
