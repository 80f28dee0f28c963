"""A blocking helper hands a coroutine to the event loop and waits for it, but is itself called on
the loop's thread. https://github.com/empicano/aiomqtt/issues/174
"""

import asyncio
import sys

FIXED = "--fixed" in sys.argv


async def find_free_device():
    await asyncio.sleep(4)
    return "device0"


def request_device(loop):
    return asyncio.run_coroutine_threadsafe(find_free_device(), loop).result()


async def run_trial():
    loop = asyncio.get_running_loop()
    if FIXED:
        return await asyncio.to_thread(request_device, loop)
    return request_device(loop)


if __name__ == "__main__":
    print(asyncio.run(run_trial()))
