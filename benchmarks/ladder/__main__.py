"""Runs the searches that results.jsonl lacks, and prints the tables of docs/benchmarks/ladder.md.

uv run python -m benchmarks.ladder
"""

from __future__ import annotations

from fnmatch import fnmatch
from functools import partial
from pathlib import Path

import click

from benchmarks.common import Results
from benchmarks.ladder.arms import ARMS, SEEDS, SHIFTS
from benchmarks.ladder.searches import search, shifted_search


@click.command(help=__doc__)
@click.option("--results", "path", type=Path, default=Path(__file__).with_name("results.jsonl"), help="The rows.")
@click.option("--only", multiple=True, metavar="PATTERN", help="Run the arms with such a name, and print no tables.")
def main(path: Path, only: tuple[str, ...]) -> None:
    results = Results(path)
    runs = {name: partial(search, arm) for name, arm in ARMS.items()}
    runs |= {name: partial(shifted_search, arm, source="local", target="handoff") for name, arm in SHIFTS.items()}
    for name, run in runs.items():
        for seed in SEEDS if not only or any(fnmatch(name, pattern) for pattern in only) else ():
            if not results.rows(arm=name, seed=seed):
                click.echo(f"{name}, seed {seed}", err=True)
                results.measure(partial(run, seed), arm=name, seed=seed)


if __name__ == "__main__":
    main()
