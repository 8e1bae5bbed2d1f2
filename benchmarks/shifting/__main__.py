"""Compare the rubric's modes on a simulated harness whose weaknesses shift, with a simulated model.

Cells that the result file already holds are not run again. Give a new file to measure afresh.
"""

from __future__ import annotations

from pathlib import Path

import click

from benchmarks.measuring import Results

from . import desk
from .summary import summary
from .trial import MODES, Trial


@click.command(help=__doc__)
@click.option("--results", "path", type=click.Path(path_type=Path), default=Path(__file__).parent / "results.jsonl")
@click.option("--mode", "modes", type=click.Choice(MODES), multiple=True, default=MODES)
@click.option("--seeds", type=click.IntRange(1), default=10, show_default=True)
@click.option("--first-seed", default=0, show_default=True, help="Develop on seeds from 100 up, and report the others.")
@click.option("--rounds", type=click.IntRange(1), default=12, show_default=True)
@click.option("--decoys", type=click.IntRange(0, 3), default=desk.DECOYS, help="Harmless lapses for each symptom.")
def main(path: Path, modes: tuple[str, ...], seeds: int, first_seed: int, rounds: int, decoys: int) -> None:
    results = Results(path)
    for seed in range(first_seed, first_seed + seeds):
        for mode in modes:
            trial = Trial(mode, seed, rounds, decoys)
            row = results.measure(trial.play_apart, **vars(trial))
            click.echo(f"seed {seed}, {mode}: {row['score']:.3f}", err=True)
    click.echo(summary(results, rounds=rounds, decoys=decoys))


if __name__ == "__main__":
    main()
