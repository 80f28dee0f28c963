"""The main thread waits for an event that a timer thread sets, and another thread for its RLock."""

import threading

done, records = threading.Event(), threading.RLock()
with records:
    threading.Thread(target=records.acquire).start()
    threading.Timer(2.8, done.set).start()
    done.wait()
