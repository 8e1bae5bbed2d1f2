"""How often the merge gate passes a change, and what it costs, on simulated pass/fail tasks.

uv run python benchmarks/gate_simulation.py
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean

import click
import numpy as np
from numpy.typing import NDArray

from sgpo.delivery import wear
from sgpo.delivery.gating import EFFECT_LEVEL
from sgpo.delivery.looks import Scores, examine, planned_looks
from sgpo.delivery.verdict import Decision, Rule
from sgpo.project.tasks import Task
from sgpo.scoring.objective import Objective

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


def reliable(rng: np.random.Generator, size: int, gain: float) -> tuple[Chances, Chances]:
    """Every task passes nineteen times in twenty, as in a harness that already works. For losses only."""
    return np.full(size, 0.95), np.full(size, 0.95 + gain)


MODELS: dict[str, Model] = {"coin": coin, "mixed": mixed, "deterministic": deterministic}


_LOOKS = planned_looks(3)
_TASKS = 30
_SAVING, MARGIN = Objective(aim="tokens"), 0.05
_NIGHTS = 25


@dataclass(frozen=True)
class Rate:
    passed: float
    rollouts: float
    """The mean of a trial."""


class Trial:
    """One harness with its test tasks. Every question is about another change, and has noise of its own."""

    def __init__(self, model: Model, rng: np.random.Generator, size: int = _TASKS) -> None:
        self._model, self._rng, self._size = model, rng, size
        self._refusals = self.rollouts = 0

    def gate(self, gain: float) -> bool:
        rule = Rule(level=wear.level_after(self._refusals))
        decision = self.ask(gain, rule)
        self._refusals += wear.spends(rule, decision)
        return decision.verdict == "pass"

    def deliver(self, gain: float) -> bool:
        return self.ask(gain, Rule("effect", level=EFFECT_LEVEL)).verdict == "pass" and self.gate(gain)

    def guard(self, gain: float) -> bool:
        return self.ask(gain, Rule("no-regression")).verdict == "pass"

    def gate_saving(self, gain: float) -> bool:
        """The change is plainly cheaper, so only its score is in question."""
        rule = Rule(objective=_SAVING, level=wear.level_after(self._refusals))
        decision = self.ask(gain, rule)
        self._refusals += wear.spends(rule, decision)
        return decision.verdict == "pass"

    def deliver_saving(self, gain: float) -> bool:
        """It is confirmed on the validation and optimization tasks, which are twice as many."""
        confirmed = self.ask(gain, Rule("effect", _SAVING, EFFECT_LEVEL), 2 * self._size).verdict == "pass"
        return confirmed and self.gate_saving(gain)

    def ask(self, gain: float, rule: Rule, size: int = 0) -> Decision:
        tasks = [Task(str(n), None, "test", str(n), family="ab"[n % 2]) for n in range(size or self._size)]
        chances = self._model(self._rng, len(tasks), gain)
        sides = [(self._rng.random((len(tasks), _LOOKS[-1])) < side[:, None]).astype(float) for side in chances]

        def measure(tasks: Sequence[Task], repeats: int) -> tuple[Scores, Scores]:
            base, head = ({str(n): row for n, row in enumerate(side[:, :repeats].tolist())} for side in sides)
            return base, head

        found = examine(measure, tasks, rule, _LOOKS)
        self.rollouts += 2 * len(tasks) * found.repeats
        return found.decision


Ask = Callable[[Trial, float], bool]


def once(ask: Ask, model: Model, gain: float, trials: int, size: int = _TASKS) -> Rate:
    return _rate(lambda trial: ask(trial, gain), model, trials, size)


def any_of_many_nights(ask: Ask, trials: int) -> Rate:
    """A change that does nothing is offered every night."""
    return _rate(lambda trial: any(ask(trial, 0) for _ in range(_NIGHTS)), coin, trials)


def on_the_last_night(ask: Ask, gain: float, trials: int) -> Rate:
    """A true gain follows nights of changes that do nothing. Only the last night's rollouts are counted."""

    def nights(trial: Trial) -> bool:
        for _ in range(_NIGHTS - 1):
            ask(trial, 0)
        trial.rollouts = 0
        return ask(trial, gain)

    return _rate(nights, coin, trials)


def _rate(passes: Callable[[Trial], bool], model: Model, count: int, size: int = _TASKS) -> Rate:
    trials = [Trial(model, np.random.default_rng(seed), size) for seed in range(count)]
    return Rate(fmean(passes(trial) for trial in trials), fmean(trial.rollouts for trial in trials))


def _cells(*rates: Rate) -> str:
    return " | ".join(f"{rate.passed:.1%} ({rate.rollouts:,.0f})" for rate in rates)


def _savings(trials: int) -> None:
    for size in (10, 30, 100):
        for model in (deterministic, reliable, coin):
            rates = (once(Trial.deliver_saving, model, -loss * MARGIN, trials, size) for loss in (0, 1, 2))
            click.echo(f"{size} tasks a split, {model.__name__}, losses of 0, 1, 2 margins | {_cells(*rates)}")


@click.command(help=__doc__)
@click.option("--trials", default=2000, show_default=True, help="Of a single question.")
@click.option("--harnesses", default=500, show_default=True, help="Of nightly runs.")
@click.option("--savings", is_flag=True, help="Ask about cheaper harnesses instead of better ones.")
def main(trials: int, harnesses: int, savings: bool) -> None:
    if savings:
        _savings(trials)
        return
    rates = (once(Trial.guard, coin, -loss, trials) for loss in (0, 0.1, 0.15))
    click.echo(f"no-regression, coin, losses 0, 0.1, 0.15 | {_cells(*rates)}")
    for name, model in MODELS.items():
        for ask in (Trial.gate, Trial.deliver) if model is coin else (Trial.gate,):
            rates = (once(ask, model, gain, trials) for gain in (0, 0.1, 0.2))
            click.echo(f"{ask.__name__}, {name}, gains 0, 0.1, 0.2 | {_cells(*rates)}")
    nightly = any_of_many_nights(Trial.deliver, harnesses), on_the_last_night(Trial.deliver, 0.2, harnesses)
    click.echo(f"deliver nightly: any pass of no gain, 0.2 on the last night | {_cells(*nightly)}")


if __name__ == "__main__":
    main()
