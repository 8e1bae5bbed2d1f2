"""The commands that set a repository up: init and doctor."""

from __future__ import annotations

import sys
from collections.abc import Sequence

import click

import sgpo
from sgpo.cli.options import emit, json_option


@click.command()
@click.option("--tasks", metavar="FILE", help="The task file.  [default: the one here]")
@click.option("--agent", metavar="ID", help="The agent that gets the task.  [default: the clear one, if any]")
@click.option("--function", metavar="FILE:NAME", help="Or the function that gets it.")
@click.option("--command", metavar="LINE", help="Or the command that gets it, as JSON on stdin.")
@click.option("--cli", metavar="NAME", help="Or the coding agent that gets it: codex, claude, gemini or opencode.")
@click.option("--model", metavar="NAME", help="The model that writes the edits.  [default: none]")
@click.option("--base-url", metavar="URL", help="That model's OpenAI-compatible endpoint.")
@click.option("--ci", is_flag=True, help="Also write workflows that optimize, gate pull requests and roll back.")
@click.option("--package", metavar="SOURCE", help="The git URL or path that the workflows install sgpo from.")
@click.option("--force", is_flag=True, help="Replace an existing sgpo.toml, or with --ci the workflows.")
@json_option
def init(
    tasks: str | None,
    agent: str | None,
    function: str | None,
    command: str | None,
    cli: str | None,
    model: str | None,
    base_url: str | None,
    ci: bool,
    package: str | None,
    force: bool,
    as_json: bool,
) -> None:
    """Find the agents, and write sgpo.toml and a runner."""
    from sgpo.display import onboarding

    ask = _ask if sys.stdin.isatty() and sys.stderr.isatty() and not as_json else None
    result = sgpo.init(
        tasks=tasks,
        agent=agent,
        function=function,
        command=command,
        cli=cli,
        model=model,
        base_url=base_url,
        ci=ci,
        package=package,
        force=force,
        ask=ask,
    )
    emit(result, as_json, onboarding.init)


def _ask(question: str, default: str, choices: Sequence[str]) -> str:
    if choices:
        return choices[click.prompt(question, type=click.IntRange(1, len(choices)), err=True) - 1]
    return str(click.prompt(question, default=default, show_default=bool(default), err=True)).strip()


@click.command()
@json_option
def doctor(as_json: bool) -> int:
    """Try the set-up on a few tasks, check the scorer, and estimate a run's cost."""
    from sgpo.display import live, onboarding

    with live.progress() as progress:
        result = sgpo.doctor(progress=progress)
    emit(result, as_json, onboarding.doctor)
    return result.status


COMMANDS = (init, doctor)
