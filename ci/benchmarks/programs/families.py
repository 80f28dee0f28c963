"""Made-up programs that the leak judge was not tuned on.

Each yields the sizes of the blocks that one stack holds, after each of `trials` trials. They were
written down before the judge was, and are run only to measure it. A family that has been used to
change the judge moves to leak/judge/tests/curves.c, and a new one takes its place here.
"""

from __future__ import annotations

import collections
import heapq
import math
from collections.abc import Callable, Iterator
from random import Random

Blocks = Iterator[list[int]]
Family = Callable[[Random, int], Blocks]
LEAKING: dict[str, Family] = {}
HEALTHY: dict[str, Family] = {}


def family(table: dict[str, Family], name: str) -> Callable[[Family], Family]:
    return lambda function: table.setdefault(name, function)


def size(random: Random) -> int:
    return 16 + int(random.lognormvariate(7, 1))


def poisson(random: Random, mean: float) -> int:
    count, time = 0, random.expovariate(1)
    while time < mean:
        count, time = count + 1, time + random.expovariate(1)
    return count


@family(LEAKING, "A block of any size in each trial")
def any_size(random: Random, trials: int) -> Blocks:
    kept = []
    for _ in range(trials):
        kept.append(size(random))
        yield kept


@family(LEAKING, "Failed trials, a quarter to a half of all, lose their blocks")
def failures(random: Random, trials: int) -> Blocks:
    kept: list[int] = []
    chance = random.uniform(0.25, 0.5)
    for _ in range(trials):
        if random.random() < chance:
            kept += [size(random) for _ in range(random.randint(1, 4))]
        yield kept


@family(LEAKING, "Failures that come in streaks")
def streaks(random: Random, trials: int) -> Blocks:
    kept, failing = [], False
    for _ in range(trials):
        failing ^= random.random() < 0.3
        if failing:
            kept.append(4096)
        yield kept


@family(LEAKING, "A loss after each batch of 3 to 8 trials, give or take one")
def after_batches(random: Random, trials: int) -> Blocks:
    kept, batch = [], random.randint(3, 8)
    due = batch
    for trial in range(trials):
        if trial == due:
            kept.append(65536)
            due += batch + random.randint(-1, 1)
        yield kept


@family(LEAKING, "One array that grows by 1.25 to 2 times, with uneven appends")
def array(random: Random, trials: int) -> Blocks:
    used, room, factor = 0, 64, random.uniform(1.25, 2)
    for _ in range(trials):
        used += random.randint(50, 150)
        while room < used:
            room = int(room * factor)
        yield [room]


@family(LEAKING, "A hash table and its entries")
def table(random: Random, trials: int) -> Blocks:
    kept: list[int] = []
    for _ in range(trials):
        kept += [48] * poisson(random, 3)
        yield [*kept, 8 << len(kept).bit_length()]


@family(LEAKING, "A loss that gets faster")
def faster(random: Random, trials: int) -> Blocks:
    kept: list[int] = []
    for trial in range(trials):
        kept += [256] * poisson(random, 4 * trial / trials)
        yield kept


@family(LEAKING, "A loss that begins between 10% and 45% of the run")
def begins_later(random: Random, trials: int) -> Blocks:
    kept, start = [], random.uniform(0.1, 0.45) * trials
    for trial in range(trials):
        if trial > start:
            kept.append(size(random))
        yield kept


@family(LEAKING, "A loss beside up to five blocks in flight")
def in_flight(random: Random, trials: int) -> Blocks:
    for trial in range(trials):
        yield [1024] * trial + [size(random) for _ in range(random.randint(0, 5))]


@family(LEAKING, "A loss beside a cache of 8 to 20 entries")
def beside_cache(random: Random, trials: int) -> Blocks:
    cache: collections.deque[int] = collections.deque(maxlen=random.randint(8, 20))
    for trial in range(trials):
        cache.append(size(random))
        yield [*cache] + [200] * trial


@family(LEAKING, "A sweep every 4 to 9 trials that misses a fifth of the blocks")
def leaky_sweep(random: Random, trials: int) -> Blocks:
    kept: list[int] = []
    fresh: list[int] = []
    period = random.randint(4, 9)
    for trial in range(trials):
        fresh += [512] * 10
        if trial % period == 0:
            kept += [block for block in fresh if random.random() < 0.2]
            fresh = []
        yield kept + fresh


@family(LEAKING, "A queue that is filled faster than it is emptied")
def backlog(random: Random, trials: int) -> Blocks:
    length = 0
    for _ in range(trials):
        length = max(length + poisson(random, 4) - poisson(random, 2), 0)
        yield [300] * length


@family(HEALTHY, "A ring of blocks of any size, full by 20% to 50% of the run")
def ring(random: Random, trials: int) -> Blocks:
    room = int(random.uniform(0.2, 0.5) * trials)
    cache: collections.deque[int] = collections.deque(maxlen=room)
    for _ in range(trials):
        cache.append(size(random))
        yield [*cache]


@family(HEALTHY, "A cache with a budget in bytes")
def budget(random: Random, trials: int) -> Blocks:
    cache: collections.deque[int] = collections.deque()
    for _ in range(trials):
        cache.append(size(random))
        while sum(cache) > 500 * trials:
            cache.popleft()
        yield [*cache]


@family(HEALTHY, "Entries that expire after up to a fifth of the run")
def expiring(random: Random, trials: int) -> Blocks:
    entries: list[tuple[float, int]] = []
    for trial in range(trials):
        entries = [entry for entry in entries if entry[0] > trial]
        for _ in range(poisson(random, 2)):
            entries.append((trial + random.uniform(0, trials / 5), size(random)))
        yield [block for _, block in entries]


@family(HEALTHY, "A memo of 10 to 200 keys, each drawn about eight times")
def memo(random: Random, trials: int) -> Blocks:
    keys, known = random.randint(10, 200), {}
    for _ in range(trials):
        for _ in range(poisson(random, 8 * keys / trials)):
            known[random.randrange(keys)] = 640
        yield list(known.values())


@family(HEALTHY, "A pool as large as the greatest demand so far")
def pool(random: Random, trials: int) -> Blocks:
    most = 0
    for _ in range(trials):
        most = max(most, poisson(random, 12))
        yield [8192] * most


@family(HEALTHY, "A workspace as large as the largest request so far")
def workspace(random: Random, trials: int) -> Blocks:
    most = 0
    for _ in range(trials):
        most = max(most, size(random))
        yield [most]


@family(HEALTHY, "The best 4 to 16 candidates")
def best(random: Random, trials: int) -> Blocks:
    kept: list[tuple[float, int]] = []
    room = random.randint(4, 16)
    for _ in range(trials):
        kept = heapq.nlargest(room, [*kept, (random.random(), size(random))])
        yield [block for _, block in kept]


@family(HEALTHY, "One to three things that are set up on first use, at any time")
def lazy(random: Random, trials: int) -> Blocks:
    parts = [(random.randrange(trials), size(random)) for _ in range(random.randint(1, 3))]
    for trial in range(trials):
        yield [block for first_use, block in parts if first_use <= trial]


@family(HEALTHY, "A buffer that is flushed when it is full")
def flushed(random: Random, trials: int) -> Blocks:
    held: list[int] = []
    room = random.uniform(0.05, 0.35) * trials * 1800
    for _ in range(trials):
        held = [size(random)] if sum(held) > room else [*held, size(random)]
        yield held


@family(HEALTHY, "A queue that is emptied faster than it is filled")
def queue(random: Random, trials: int) -> Blocks:
    length = 0
    for _ in range(trials):
        length = max(length + poisson(random, 2) - poisson(random, 2.5), 0)
        yield [300] * length


@family(HEALTHY, "A population that swells and shrinks in waves")
def waves(random: Random, trials: int) -> Blocks:
    period, start = random.uniform(0.1, 0.6) * trials, random.uniform(0, math.tau)
    for trial in range(trials):
        level = 40 + 20 * math.sin(start + math.tau * trial / period)
        yield [128] * poisson(random, level)


@family(HEALTHY, "Three stages, each with a working set of its own")
def stages(random: Random, trials: int) -> Blocks:
    ends = sorted(random.randrange(trials) for _ in range(2))
    levels = [random.randint(5, 50) for _ in range(3)]
    for trial in range(trials):
        level = levels[sum(trial > end for end in ends)]
        yield [size(random) for _ in range(level + random.randint(0, 3))]
