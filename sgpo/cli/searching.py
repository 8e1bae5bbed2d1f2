"""The commands that replay a harness: demo, run, migrate, gate, merge and pr."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal, TypeVar

import click

import sgpo
from sgpo.cli.options import emit, json_option, push_option

_Command = TypeVar("_Command", bound=Callable[..., object])
_Requirement = Literal["gain", "no-regression"]
_rounds_option = click.option(
    "--rounds", type=click.IntRange(min=0), metavar="N", help="Rounds in this run.  [default: search.rounds]"
)
_seed_option = click.option(
    "--seed", type=int, metavar="N", help="Seed of every choice and rollout.  [default: search.seed]"
)
_merge_option = click.option("--merge", is_flag=True, help="Then gate the best harness, and merge it if it passes.")
_pr_option = click.option(
    "--pr", is_flag=True, help="Then gate it, and open or update its pull request. Implies --push."
)
_require_option = click.option(
    "--require",
    type=click.Choice(["gain", "no-regression"]),
    default="gain",
    show_default=True,
    help="A significant gain, or only no harm.",
)


def _objective_option(default: str) -> Callable[[_Command], _Command]:
    choices = click.Choice(["score", "tokens", "cost", "latency"])
    return click.option("--objective", type=choices, help=f"What is to gain.  [default: {default}]")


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
@_rounds_option
@_seed_option
@_objective_option("search.objective")
@_merge_option
@_pr_option
@push_option
@click.option(
    "--if-changed", is_flag=True, help="Do not search if harness, tasks and fingerprint are as the last run left them."
)
@json_option
def run(
    rounds: int | None,
    seed: int | None,
    objective: str | None,
    merge: bool,
    pr: bool,
    push: bool,
    if_changed: bool,
    as_json: bool,
) -> int:
    """Search for a better harness. Resumes an unfinished run."""
    from sgpo.display import live, results

    with live.progress() as progress:
        result = sgpo.optimize(
            rounds=rounds,
            seed=seed,
            merge=merge,
            pr=pr,
            push=push,
            if_changed=if_changed,
            objective=objective,
            progress=progress,
        )
    emit(result, as_json, results.run)
    return _status(result.delivery)


@click.command()
@click.argument("old")
@click.argument("new")
@_rounds_option
@_seed_option
@_merge_option
@_pr_option
@push_option
@json_option
def migrate(
    old: str, new: str, rounds: int | None, seed: int | None, merge: bool, pr: bool, push: bool, as_json: bool
) -> int:
    """Move the harness from the model OLD to NEW, and repair it there."""
    from sgpo.display import live, results

    with live.progress() as progress:
        result = sgpo.migrate(old, new, rounds=rounds, seed=seed, merge=merge, pr=pr, push=push, progress=progress)
    emit(result, as_json, results.run)
    return _status(result.delivery)


@click.command()
@click.argument("base")
@click.argument("head")
@click.option("--split", metavar="S", help="Tasks to replay.  [default: test; for no-regression, validation]")
@_require_option
@_objective_option("search.objective")
@click.option("--summary", metavar="FILE", help="Append the result to this file, as Markdown.")
@click.option("--junit", metavar="FILE", help="Write the result to this file, as JUnit XML.")
@click.option("--comment", type=int, metavar="NUMBER", help="Keep one comment on this pull request up to date.")
@json_option
def gate(
    base: str,
    head: str,
    split: str | None,
    require: _Requirement,
    objective: str | None,
    summary: str | None,
    junit: str | None,
    comment: int | None,
    as_json: bool,
) -> int:
    """Replay two commits and say whether HEAD may be merged over BASE."""
    from sgpo.display import live, results

    with live.progress() as progress:
        result = sgpo.gate(base, head, split=split, require=require, objective=objective, progress=progress)
    sgpo.publish_gate(result, summary=summary, junit=junit, comment=comment)
    emit(result, as_json, results.gate)
    return int(result.verdict != "pass")


@click.command()
@click.argument("revision", metavar="[REV]", required=False)
@_require_option
@_objective_option("that of the search which made it")
@push_option
@json_option
def merge(revision: str | None, require: _Requirement, objective: str | None, push: bool, as_json: bool) -> int:
    """Gate the incumbent, or REV, and merge it into main."""
    from sgpo.display import live, results

    with live.progress() as progress:
        result = sgpo.merge(revision, push=push, require=require, objective=objective, progress=progress)
    emit(result, as_json, results.delivery)
    return _status(result)


@click.command()
@click.argument("revision", metavar="[REV]", required=False)
@_require_option
@_objective_option("that of the search which made it")
@json_option
def pr(revision: str | None, require: _Requirement, objective: str | None, as_json: bool) -> int:
    """Gate the incumbent, or REV, and offer it as a pull request."""
    from sgpo.display import live, results

    with live.progress() as progress:
        result = sgpo.pr(revision, require=require, objective=objective, progress=progress)
    emit(result, as_json, results.delivery)
    return _status(result)


def _status(delivery: sgpo.Delivery | None) -> int:
    if delivery is None:
        return 0
    return int(delivery.verdict == "fail" or (delivery.verdict == "inconclusive" and delivery.url is None))


COMMANDS = (demo, run, migrate, gate, merge, pr)
