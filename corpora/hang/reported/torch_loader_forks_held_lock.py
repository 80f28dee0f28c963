"""A DataLoader forks its worker while another thread holds the storage library's global lock, so
the worker's copy of it stays locked. https://github.com/h5py/h5py/issues/2584
"""

import os
import sys
import threading
import time

import torch
from torch.utils.data import DataLoader, Dataset

FIXED = "--fixed" in sys.argv
STORE_LOCK = threading.RLock()


def read_features(index):
    with STORE_LOCK:
        if FIXED and index == 0:
            time.sleep(3)  # a cold read
        return torch.full((4,), float(index))


def refresh_index(started, forked):
    with STORE_LOCK:
        started.set()
        forked.wait(1 if FIXED else None)  # makes the unlucky timing certain


class Features(Dataset):
    def __len__(self):
        return 8

    def __getitem__(self, index):
        return read_features(index)


def train_cost_model():
    started, forked = threading.Event(), threading.Event()
    os.register_at_fork(after_in_parent=forked.set)
    refresher = threading.Thread(target=refresh_index, args=(started, forked))
    refresher.start()
    started.wait()
    if FIXED:
        refresher.join()
    for batch in DataLoader(Features(), 4, num_workers=1, multiprocessing_context="fork"):
        print(batch.sum().item())


if __name__ == "__main__":
    train_cost_model()
