"""A server that no client ever calls, under a parent that reads its log until it exits."""

import multiprocessing
import queue
import select
import socket
import subprocess
import sys
import threading


def ask_for_job(address):
    link = socket.create_connection(address)
    link.sendall(b"ready")
    link.recv(8)


def serve(mode):
    subprocess.run(["true"])
    listener = socket.create_server(("127.0.0.1", 0))
    if mode == "threads":
        threading.Thread(target=listener.accept).start()
        queue.Queue().get()
    multiprocessing.Process(target=ask_for_job, args=(listener.getsockname(),)).start()
    worker = listener.accept()[0]
    worker.recv(8)
    select.select([listener, worker], [], [])


if sys.argv[2:]:
    serve(sys.argv[1])
else:
    subprocess.run([sys.executable, *sys.argv, "serve"], stdout=subprocess.PIPE)
