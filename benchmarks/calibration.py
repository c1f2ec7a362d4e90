"""Check the excess flip rate's interval on simulated models whose truth is known.

python benchmarks/calibration.py [--runs 4000] [--conversations N...] [--cells]
"""

import argparse
import itertools
import random
import sys
from dataclasses import dataclass, replace
from functools import cache

from toolshake.shadow.consistency import ENOUGH_CONVERSATIONS
from toolshake.shadow.stats import Cluster, clustered_mean

CONVERSATIONS = (5, 10, 30, 60, 200)
# The requests of a conversation: one of these numbers, at random.
SIZES = {"one": (1,), "four": (4,), "unequal": (1, 1, 2, 2, 3, 4, 6, 12)}
REPEATS = (1, 3)
CONTROL_RATES = (0.0, 0.02, 0.1, 0.3, 0.5)
EFFECTS = (0.0, 0.15)
CORRELATION = 0.3
POPULATION = 50_000


@dataclass(frozen=True)
class World:
    """A model whose controls flip at the rate `control`, and its variants `effect` more often.

    Each conversation has its own control rate and its own effect, so flips are correlated within
    it. With no overall effect, a perturber still helps some conversations and harms others.
    """

    conversations: int
    sizes: str
    repeats: int
    control: float
    effect: float

    def rates(self, rng: random.Random) -> tuple[float, float]:
        """One conversation's chances that a control flips, and that a variant does."""
        control = _around(self.control, rng)
        base = control if rng.random() < 0.5 else _around(self.control, rng)
        return control, base + (1 - base) * _around(self.effect / (1 - self.control), rng)

    def conversation(self, rng: random.Random) -> Cluster:
        control, variant = self.rates(rng)
        size = rng.choice(SIZES[self.sizes])
        draw = rng.random
        net = sum((draw() < variant) - (draw() < control) for _ in range(size * self.repeats))
        return net / self.repeats, size


@dataclass(frozen=True)
class Result:
    coverage: float
    claims: float  # the share of intervals that leave out zero
    narrowest: float


@cache
def population(world: World) -> list[Cluster]:
    """Simulated conversations for runs to draw from, which is quicker than making each afresh."""
    rng = random.Random(repr(world))
    return [world.conversation(rng) for _ in range(POPULATION)]


def simulate(world: World, runs: int) -> Result:
    rng = random.Random(repr(world))
    everyone = population(replace(world, conversations=0))
    covered, claimed, narrowest = 0, 0, 2.0
    for _ in range(runs):
        estimate = clustered_mean(rng.choices(everyone, k=world.conversations))
        assert estimate is not None
        low, high = estimate.ci
        covered += low <= world.effect <= high
        claimed += not low <= 0 <= high
        narrowest = min(narrowest, high - low)
    return Result(covered / runs, claimed / runs, narrowest)


def misses(world: World, result: Result) -> list[str]:
    """The targets that this result fails."""
    enough = world.conversations >= ENOUGH_CONVERSATIONS
    checks = {
        "false claims over 7%": not world.effect and result.claims > 0.07,
        "coverage under 93%": result.coverage < 0.93,
        "coverage over 97%": enough and world.control >= 0.1 and result.coverage > 0.97,
        "power under 90%": _is_power_case(world) and result.claims < 0.9,
        "zero width": result.narrowest <= 0,
    }
    return [name for name, failed in checks.items() if failed]


def _is_power_case(world: World) -> bool:
    return (world.conversations, world.control, world.effect) == (200, 0.1, 0.15)


def _around(mean: float, rng: random.Random) -> float:
    weight = 1 / CORRELATION - 1
    return rng.betavariate(mean * weight, (1 - mean) * weight) if mean else 0.0


def _span(values: list[float]) -> str:
    return f"{min(values):.1%} to {max(values):.1%}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=4000, help="runs for each simulated model")
    parser.add_argument("--cells", action="store_true", help="print each model's result")
    parser.add_argument(
        "--conversations", type=int, nargs="+", choices=CONVERSATIONS, help="only these rows"
    )
    options = parser.parse_args()
    if options.runs < 1:
        parser.error(f"--runs must be at least 1, not {options.runs}")
    failed = False
    print("| Conversations | False claims | Coverage | Coverage, control 10% to 50% | Power |")
    print("| --- | --- | --- | --- | --- |")
    for conversations in options.conversations or CONVERSATIONS:
        grid = itertools.product([conversations], SIZES, REPEATS, CONTROL_RATES, EFFECTS)
        results = {w: simulate(w, options.runs) for w in itertools.starmap(World, grid)}
        cells = results.items()
        row = [
            str(conversations),
            f"at most {max(r.claims for w, r in cells if not w.effect):.1%}",
            f"at least {min(r.coverage for _, r in cells):.1%}",
            _span([r.coverage for w, r in cells if w.control >= 0.1]),
            _span([r.claims for w, r in cells if w.effect and w.control == 0.1]),
        ]
        print(f"| {' | '.join(row)} |", flush=True)
        for world, result in cells:
            missed = misses(world, result)
            failed = failed or bool(missed)
            if missed or options.cells:
                print(world, result, *missed, file=sys.stderr)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
