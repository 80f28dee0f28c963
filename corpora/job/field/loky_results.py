"""Ordinary use of loky's reusable executor, which joblib runs on."""

import loky

if __name__ == "__main__":
    try:
        with loky.get_reusable_executor(max_workers=2) as pool:
            print(sum(map(len, pool.map(bytes, [200_000] * 3))))
    except loky.BrokenProcessPool:
        print("a worker died")
