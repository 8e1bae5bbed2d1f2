"""How often the merge gate passes a change, on simulated pass/fail tasks.

uv run python benchmarks/gate_simulation.py
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable

import click
import numpy as np
from numpy.typing import NDArray

from sgpo.delivery.verdict import Rule, decide
from sgpo.tasks import Task

Chances = NDArray[np.float64]
Model = Callable[[np.random.Generator, int, float], tuple[Chances, Chances]]


def coin(rng: np.random.Generator, size: int, gain: float) -> tuple[Chances, Chances]:
    """Every task passes half the time, which is as noisy as tasks can be."""
    return np.full(size, 0.5), np.full(size, 0.5 + gain)


def mixed(rng: np.random.Generator, size: int, gain: float) -> tuple[Chances, Chances]:
    """Tasks range evenly from hopeless to easy, and the change helps each alike."""
    base = rng.uniform(0, 0.8, size)
    return base, base + gain


def deterministic(rng: np.random.Generator, size: int, gain: float) -> tuple[Chances, Chances]:
    """A task always passes or always fails, and the change mends each with probability `gain`."""
    draws = rng.random(size)
    return (draws < 0.5).astype(float), (draws < 0.5 + gain).astype(float)


MODELS: dict[str, Model] = {"coin": coin, "mixed": mixed, "deterministic": deterministic}


def simulate(model: Model, gain: float, trials: int, size: int = 30, repeats: int = 3) -> Counter[str]:
    """The gate's verdicts, with tasks in two families and the default epsilon."""
    rng = np.random.default_rng(0)
    tasks = [Task(str(n), None, "test", str(n), family="ab"[n % 2]) for n in range(size)]
    verdicts: Counter[str] = Counter()
    for _ in range(trials):
        passed = [rng.random((size, repeats)) < chances[:, None] for chances in model(rng, size, gain)]
        base, head = ({str(n): row for n, row in enumerate(side.astype(float).tolist())} for side in passed)
        verdicts[decide(tasks, base, head, Rule()).verdict] += 1
    return verdicts


@click.command(help=__doc__)
@click.option("--trials", default=5000, show_default=True)
def main(trials: int) -> None:
    for name, model in MODELS.items():
        rates = [f"gain {gain}: {simulate(model, gain, trials)['pass'] / trials:6.1%}" for gain in (0, 0.1, 0.2)]
        click.echo(f"{name:<14}" + "   ".join(rates))


if __name__ == "__main__":
    main()
