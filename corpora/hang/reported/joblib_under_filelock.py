"""The parent holds the cache's FileLock around a parallel run whose workers want the same lock, and
poll for it for ever. After https://github.com/tox-dev/filelock/issues/171
"""

import os
import sys
import tempfile
import time

from filelock import FileLock
from joblib import Parallel, delayed

FIXED = "--fixed" in sys.argv


def store_kernel(lock_path, tile):
    with FileLock(lock_path):
        time.sleep(4 if tile == 8 else 0.1)
        return f"kernel_{tile}.so"


def fill_cache(lock_path):
    with FileLock(lock_path + ".run" if FIXED else lock_path):
        parallel = Parallel(n_jobs=2, temp_folder=os.path.dirname(lock_path))
        return parallel(delayed(store_kernel)(lock_path, tile) for tile in (8, 16, 32))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        print(fill_cache(os.path.join(folder, "cache.lock")))
