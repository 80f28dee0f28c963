"""Each rank reduces every metric it has, but rank 0 has one more, so it waits in a collective while
rank 1 waits for its verdict. https://github.com/Lightning-AI/pytorch-lightning/issues/19106
"""

import os
import sys
import tempfile
import time

import torch
import torch.distributed as dist
import torch.multiprocessing as mp

FIXED = "--fixed" in sys.argv


def reduce_metrics(metrics):
    for name in sorted(metrics):
        dist.all_reduce(metrics[name])


def share_best_config(rank):
    best = torch.tensor([64])
    if rank == 0:
        dist.send(best, dst=1)
    else:
        dist.recv(best, src=0)


def run_rank(rank, folder):
    dist.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=2)
    metrics = {"latency": torch.ones(1)}
    if rank == 0 or FIXED:
        metrics["spills"] = torch.ones(1)
    if rank == 1 and FIXED:
        time.sleep(3)  # a straggler
    reduce_metrics(metrics)
    share_best_config(rank)
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    with tempfile.TemporaryDirectory() as folder:
        mp.start_processes(run_rank, (folder,), nprocs=2, start_method="fork")
