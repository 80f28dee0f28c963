"""`job` waits on a semaphore in a memfd, which `daemon` holds and maps only when told to."""

import ctypes
import mmap
import os
import socket
import sys

libc = ctypes.CDLL(None)


def semaphore_in(fd):
    return ctypes.byref(ctypes.c_char.from_buffer(mmap.mmap(fd, 4096)))


if sys.argv[1] == "daemon":
    listener = socket.create_server("daemon.socket", family=socket.AF_UNIX)
    print("listening", flush=True)
    [fd] = socket.recv_fds(listener.accept()[0], 1, 1)[1]
    print("holding", flush=True)
    input()
    libc.sem_post(semaphore_in(fd))
else:
    fd = os.memfd_create("results")
    os.ftruncate(fd, 4096)
    semaphore = semaphore_in(fd)
    libc.sem_init(semaphore, 1, 0)
    with socket.socket(socket.AF_UNIX) as link:
        link.connect("daemon.socket")
        socket.send_fds(link, [b"m"], [fd])
    libc.sem_wait(semaphore)
