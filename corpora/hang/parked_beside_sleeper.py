import multiprocessing
import threading
import time

standby = multiprocessing.Process(target=threading.Event().wait, daemon=True)
standby.start()
time.sleep(3.5)
