"""One thread logs under the database's lock; another logs the database, whose __str__ takes that
lock under the handler's. https://github.com/storaged-project/blivet/issues/1500
"""

import logging
import sys
import threading
import time

FIXED = "--fixed" in sys.argv
log = logging.getLogger("tuner")


class Database:
    def __init__(self):
        self.lock = threading.RLock()
        self.records = []

    def __str__(self):
        return f"{self.count_records()} records"

    def count_records(self):
        with self.lock:
            return len(self.records)

    def commit_record(self, record, started):
        with self.lock:
            started.set()
            time.sleep(4 if FIXED else 1)  # writing it out
            self.records.append(record)
            log.info("committed %s", record)


def main():
    logging.basicConfig(level=logging.INFO)
    database, started = Database(), threading.Event()
    writer = threading.Thread(target=database.commit_record, args=("gemm", started))
    writer.start()
    started.wait()
    log.info("status: %s", str(database) if FIXED else database)
    writer.join()


if __name__ == "__main__":
    main()
