"""A search that does little but make and drop small objects: lists, dicts, tuples and strings."""

from __future__ import annotations

import json
import random
import sys


class Schedule:
    def __init__(self, knobs: dict[str, int]) -> None:
        self.knobs = knobs
        self.steps = [(name, value, value * 0.5) for name, value in knobs.items()]

    def mutated(self, chance: random.Random) -> Schedule:
        return Schedule({**self.knobs, f"tile{chance.randrange(8)}": chance.randrange(1000)})

    def key(self) -> str:
        return ",".join(f"{name}={value}" for name, value, _ in self.steps)


def evolve(population: list[Schedule], chance: random.Random) -> list[Schedule]:
    children = {child.key(): child for child in (each.mutated(chance) for each in population * 8)}
    records = json.loads(json.dumps([[key, child.knobs] for key, child in children.items()]))
    records.sort(key=lambda record: (sum(record[1].values()), record[0]))
    return [children[key] for key, _ in records[: len(population)]]


def main() -> None:
    chance = random.Random(1)
    population = [Schedule({f"tile{i}": 1000 + n for i in range(8)}) for n in range(400)]
    for trial in range(int(sys.argv[1])):
        population = evolve(population, chance)
        print("trial", trial)


main()
