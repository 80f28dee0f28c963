"""Inductor's pool of compile workers, which runs behind a sidecar process."""

from torch._inductor.compile_worker.subproc_pool import SubprocPool

pool = SubprocPool(2)
try:
    print(sum(len(job.result()) for job in [pool.submit(bytes, 200_000) for _ in range(3)]))
finally:
    pool.shutdown()
