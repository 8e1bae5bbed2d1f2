"""The commands that replay a harness: demo, run, gate and merge."""

from __future__ import annotations

from typing import Literal

import click

import sgpo
from sgpo.cli.options import emit, json_option


@click.command()
@click.argument("directory", metavar="[DIR]", required=False)
@json_option
def demo(directory: str | None, as_json: bool) -> int:
    """Make a small repository, optimize it and merge. Needs no model."""
    from sgpo.display import live, results

    with live.progress() as progress:
        result = sgpo.demo(directory, progress=progress)
    emit(result, as_json, results.demo)
    return _status(result.delivery)


@click.command()
@click.option("--rounds", type=click.IntRange(min=0), metavar="N", help="Rounds in this run.  [default: search.rounds]")
@click.option("--seed", type=int, metavar="N", help="Seed of every choice and rollout.  [default: search.seed]")
@click.option("--merge", is_flag=True, help="Then gate the best harness, and merge it if it passes.")
@json_option
def run(rounds: int | None, seed: int | None, merge: bool, as_json: bool) -> int:
    """Search for a better harness. Resumes an unfinished run."""
    from sgpo.display import live, results

    with live.progress() as progress:
        result = sgpo.optimize(rounds=rounds, seed=seed, merge=merge, progress=progress)
    emit(result, as_json, results.run)
    return _status(result.delivery)


@click.command()
@click.argument("base")
@click.argument("head")
@click.option("--split", metavar="S", help="Tasks to replay.  [default: test; for no-regression, validation]")
@click.option(
    "--require",
    type=click.Choice(["gain", "no-regression"]),
    default="gain",
    show_default=True,
    help="A significant gain, or only no evidence of harm.",
)
@json_option
def gate(base: str, head: str, split: str | None, require: Literal["gain", "no-regression"], as_json: bool) -> int:
    """Replay two commits and say whether HEAD may be merged over BASE."""
    from sgpo.display import live, results

    with live.progress() as progress:
        result = sgpo.gate(base, head, split=split, require=require, progress=progress)
    emit(result, as_json, results.gate)
    return int(result.verdict != "pass")


@click.command()
@click.argument("revision", metavar="[REV]", required=False)
@json_option
def merge(revision: str | None, as_json: bool) -> int:
    """Gate the incumbent, or the candidate REV, and merge it into main."""
    from sgpo.display import live, results

    with live.progress() as progress:
        result = sgpo.merge(revision, progress=progress)
    emit(result, as_json, results.delivery)
    return _status(result)


def _status(delivery: sgpo.Delivery | None) -> int:
    return int(delivery is not None and delivery.verdict in ("fail", "inconclusive"))


COMMANDS = (demo, run, gate, merge)
