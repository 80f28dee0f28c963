"""The joined thread has left its request in a buffer, and another thread is merely idle."""

import subprocess
import threading


def ask():
    worker = subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    worker.stdin.write(b"measure\n")
    worker.stdout.readline()


threading.Thread(target=threading.Event().wait, daemon=True).start()
client = threading.Thread(target=ask)
client.start()
client.join()
