"""A loader with persistent workers stays referenced after its trial, so its worker stays too."""

import sys

from torch.utils.data import DataLoader

FIXED = "--fixed" in sys.argv


def train(history, trial):
    loader = DataLoader(range(4), num_workers=1, persistent_workers=True, collate_fn=sum)
    loss = sum(loader)  # HERE
    history.append(loss if FIXED else (loss, loader))


if __name__ == "__main__":
    finished = []
    for trial in range(60):
        if trial % 3 == 0:  # keeps the number of processes small
            train(finished, trial)
        print(f"trial {trial} done", flush=True)
