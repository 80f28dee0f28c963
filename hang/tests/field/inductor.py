"""A worker of Inductor's compile pool, behind its sidecar, is stopped in the middle of a job."""

import os
import sys

os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "2"
from torch._inductor.async_compile import AsyncCompile  # noqa: E402

JOB = (
    "import time; time.sleep(4)" if "--cured" in sys.argv else "import os; os.kill(os.getpid(), 19)"
)
AsyncCompile.process_pool().submit(exec, JOB).result()
