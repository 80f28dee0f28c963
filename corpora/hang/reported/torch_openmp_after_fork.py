"""The parent runs a parallel torch operation and forks. The child's next one waits for OpenMP
threads that fork did not copy. https://github.com/pytorch/pytorch/issues/58962
"""

import multiprocessing as mp
import sys

import torch

FIXED = "--fixed" in sys.argv


def reference_output():
    return torch.ones(1024, 1024).mul(2).sum().item()


def check_candidate(expected):
    if FIXED:
        torch.set_num_threads(1)
    assert torch.ones(1024, 1024).add(1).sum().item() == expected


def main():
    torch.set_num_threads(2)
    worker = mp.get_context("fork").Process(target=check_candidate, args=(reference_output(),))
    worker.start()
    worker.join()
    return worker.exitcode


if __name__ == "__main__":
    sys.exit(main())
