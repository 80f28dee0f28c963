"""An event loop waits, without a timeout, for a slow subprocess."""

import asyncio
import sys


async def build():
    compiler = await asyncio.create_subprocess_exec("sleep", "2.8")
    return await compiler.wait()


sys.exit(asyncio.run(build()))
