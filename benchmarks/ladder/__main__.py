"""Runs the searches that results.jsonl lacks, and prints the tables of docs/benchmarks/ladder.md.

uv run python -m benchmarks.ladder
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

import click

from benchmarks.ladder.arms import ARMS, NULL_SEEDS, SEEDS, SHIFTS
from benchmarks.ladder.null import null_search
from benchmarks.ladder.searches import search, shifted_search
from benchmarks.ladder.tables import Tables
from benchmarks.measuring import Results, Row


@click.command(help=__doc__)
@click.option("--results", "path", type=Path, default=Path(__file__).with_name("results.jsonl"), help="The rows.")
@click.option("--only", multiple=True, metavar="PATTERN", help="Run the arms with such a name, and print no tables.")
def main(path: Path, only: tuple[str, ...]) -> None:
    results = Results(path)
    for name, run, seeds in _experiments():
        for seed in seeds if not only or any(fnmatch(name, pattern) for pattern in only) else ():
            if not results.rows(arm=name, seed=seed):
                click.echo(f"{name}, seed {seed}", err=True)
                results.measure(partial(run, seed), arm=name, seed=seed)
    if not only:
        click.echo("\n\n".join(Tables(results)))


def _experiments() -> Iterator[tuple[str, Callable[[int], Row], range]]:
    for name, arm in ARMS.items():
        yield name, partial(search, arm), SEEDS
    for name, arm in SHIFTS.items():
        yield name, partial(shifted_search, arm, source="local", target="handoff"), SEEDS
    yield "null noisy", partial(null_search, deterministic=False), NULL_SEEDS
    yield "null deterministic", partial(null_search, deterministic=True), NULL_SEEDS


if __name__ == "__main__":
    main()
