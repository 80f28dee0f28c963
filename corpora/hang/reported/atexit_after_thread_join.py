"""An executor's thread is told to stop by an atexit handler, but Python joins such threads before
it runs those handlers. https://github.com/Opentrons/opentrons/pull/12970
"""

import atexit
import queue
import sys
from concurrent.futures import ThreadPoolExecutor

FIXED = "--fixed" in sys.argv


def write_records(records):
    while (record := records.get()) is not None:
        print(record, flush=True)


def main():
    records = queue.Queue()
    executor = ThreadPoolExecutor(1)
    executor.submit(write_records, records)
    atexit.register(records.put, None)
    for tile in (8, 16, 32):
        records.put({"tile": tile, "ms": 100 / tile})
    if FIXED:
        records.put(None)


if __name__ == "__main__":
    main()
