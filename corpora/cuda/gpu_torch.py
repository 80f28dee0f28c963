"""Usage: gpu_torch.py leaking|healthy. Tensors on a real GPU, and then PyTorch's profiler."""

import sys

import torch

kept = []
for trial in range(40):
    result = torch.ones(8 << 20, device="cuda")
    torch.cuda.synchronize()
    if sys.argv[1] == "leaking":
        kept.append(result)
    print("trial", trial, flush=True)

with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
    (result + 1).sum().item()
assert any(event.device_type == torch.autograd.DeviceType.CUDA for event in profile.events())
