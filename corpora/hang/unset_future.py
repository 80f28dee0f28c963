"""An event loop awaits a future that nothing will set."""

import asyncio


async def measure():
    await asyncio.get_running_loop().create_future()


def tune():
    asyncio.run(measure())


tune()
