"""Each rank works out its own repeat count, so one goes on to a barrier while another reduces."""

import multiprocessing
import os
import sys

import torch
import torch.distributed as dist


def benchmark_collective(rank):
    repeats = torch.tensor([10 + rank])
    if "--cured" in sys.argv:
        dist.broadcast(repeats, 0)
    for _ in range(int(repeats)):
        dist.all_reduce(torch.ones(16))


def run_rank(rank):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    store = "file://" + os.path.abspath("store")
    dist.init_process_group("gloo", init_method=store, rank=rank, world_size=2)
    benchmark_collective(rank)
    dist.barrier()
    dist.destroy_process_group()


for number in range(2):
    multiprocessing.get_context("fork").Process(target=run_rank, args=(number,)).start()
