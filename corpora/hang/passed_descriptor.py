"""A copy of a pipe's write end is in flight in a socket, on its way to a sleeping process."""

import os
import socket
import time

ours, theirs = socket.socketpair()
if os.fork() == 0:
    time.sleep(2.8)
    os.write(socket.recv_fds(theirs, 1, 1)[1][0], b"x")
    os._exit(0)
reader, writer = os.pipe()
socket.send_fds(ours, [b"x"], [writer])
os.read(reader, 1)
os.wait()
