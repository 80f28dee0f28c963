"""CPython's multiprocessing.Pool, used by someone who knows that it can lose a task."""

import multiprocessing


def build(size: int) -> bytes:
    return bytes(size)


if __name__ == "__main__":
    with multiprocessing.Pool(2) as pool:
        try:
            print(sum(map(len, pool.map_async(build, [200_000] * 3).get(timeout=2))))
        except multiprocessing.TimeoutError:
            print("a task was lost")
