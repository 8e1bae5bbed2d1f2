"""Held-out score against rollouts and against tokens."""

from __future__ import annotations

from pathlib import Path
from statistics import fmean

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks.contest.standings import Standings


def plot(standings: Standings, path: Path) -> None:
    figure = Figure(figsize=(3.4 * len(standings.works), 5.6), layout="constrained")
    grid = figure.subplots(2, len(standings.works), sharey=True, squeeze=False)
    for column, work in enumerate(standings.works):
        for axes, cost in zip(grid[:, column], ("rollouts", "tokens"), strict=True):
            _draw(axes, standings, work, cost)
        grid[0, column].set_title(work)
    for axes in grid[:, 0]:
        axes.set_ylabel("test score, %")
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(path, dpi=90)


def _draw(axes: Axes, standings: Standings, work: str, cost: str) -> None:
    lines = (
        (standings.best_gepa(work), "GEPA, best setting tried", "#d55e00"),
        ("sgpo-paper", "sgpo, paper preset", "#56b4e9"),
        ("sgpo", "sgpo", "#0b4f8a"),
    )
    for tool, label, colour in lines:
        if finals := standings.finals(work, tool):
            runs = [standings.steps(work, tool, seed) for seed in finals]
            end = max(row["budget"] if cost == "rollouts" else row["spent"][cost] for row in finals.values())
            places = sorted({end, *(step[cost] for run in runs for step in run)})
            heights = [fmean([s["test"] for s in run if s[cost] <= place][-1] for run in runs) for place in places]
            axes.step(places, [100 * height for height in heights], where="post", label=label, color=colour)
    if standings.finals(work, "few-shot"):
        axes.axhline(100 * standings.final_score(work, "few-shot"), color="grey", ls="--", label="few-shot prompt")
    axes.set(xlabel=cost, ylim=(0, 100))
    axes.locator_params(axis="x", nbins=4)
    axes.spines[["top", "right"]].set_visible(False)
