"""Reading a trajectory: the rollouts spent and the held-out score, at the start and after each round."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import fmean

Trajectory = Sequence[tuple[int, float]]


def after_round(trajectory: Trajectory, number: int) -> float:
    """A search that stopped early keeps its last score."""
    return trajectory[min(number, len(trajectory) - 1)][1]


def at_cost(trajectory: Trajectory, rollouts: float) -> float:
    """The score after the last round that ended within so many rollouts."""
    return [trajectory[0][1], *(score for spent, score in trajectory if spent <= rollouts)][-1]


def cost_of(trajectories: Sequence[Trajectory], score: float) -> int | None:
    """The fewest rollouts for each search at which their mean reaches a score."""
    costs = sorted({spent for trajectory in trajectories for spent, _ in trajectory})
    return next((cost for cost in costs if fmean(at_cost(one, cost) for one in trajectories) >= score - 1e-9), None)
