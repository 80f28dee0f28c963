"""An asyncio driver awaits a compiler's exit before reading its output; the compiler is blocked on
the full pipe. https://github.com/bojieli/ai-agent-book/pull/112
"""

import asyncio
import sys
import time

FIXED = "--fixed" in sys.argv


def emit_diagnostics():
    for line in range(20_000):
        print(f"kernel.cu:{line}: warning: variable was declared but never referenced")
    sys.stdout.flush()
    time.sleep(4)  # linking


async def compile_kernel():
    process = await asyncio.create_subprocess_exec(
        sys.executable, __file__, "--compiler", stdout=asyncio.subprocess.PIPE
    )
    if not FIXED:
        await process.wait()
    output, _ = await process.communicate()
    return len(output)


def drive_build():
    print(asyncio.run(compile_kernel()))


if __name__ == "__main__":
    if "--compiler" in sys.argv:
        emit_diagnostics()
    else:
        drive_build()
