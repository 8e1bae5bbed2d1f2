"""The commands for task files: check, split and derive."""

from __future__ import annotations

from typing import Any

import click
from click.core import ParameterSource

from sgpo.cli.options import emit, json_option

_similarity = click.option(
    "--similarity",
    type=click.FloatRange(0.5, 1),
    default=0.75,
    show_default=True,
    help="How alike two inputs must be to be near duplicates.",
)
_seed = click.option("--seed", type=int, default=0, help="Another seed gives other splits.")


@click.group()
def tasks() -> None:
    """Check and split tasks, or derive them from history or traces."""


@tasks.command()
@click.argument("file", required=False)
@_similarity
@click.option("--strict", is_flag=True, help="Also fail if near duplicates are in different splits.")
@json_option
def check(as_json: bool, **options: Any) -> int:
    """Count the tasks of each split, and find duplicates and leaks.

    FILE is by default tasks.file of sgpo.toml.
    """
    from sgpo.curation.checking import check_tasks
    from sgpo.display import tasks
    from sgpo.display.hiding import shown

    result = check_tasks(**options)
    emit(result, as_json, tasks.check)
    if result.error:
        click.echo(f"sgpo: {shown(result.error)}", err=True)
    return result.status


@tasks.command()
@click.argument("file", required=False)
@click.option("--reassign", is_flag=True, help="Also move tasks that have a split.")
@click.option("-o", "--output", metavar="FILE", help="Write the tasks and their splits to a new .jsonl file instead.")
@click.option("--dry-run", is_flag=True, help="Show the result, and write nothing.")
@_seed
@_similarity
@json_option
def split(as_json: bool, **options: Any) -> int:
    """Split each family 50/25/25, with related tasks together.

    The splits are written into FILE, by default tasks.file of sgpo.toml. The rest of it stays as it is.
    """
    from sgpo.curation.splitting import split_tasks
    from sgpo.display import tasks

    result = split_tasks(**options)
    emit(result, as_json, tasks.split)
    return result.status


@tasks.command()
@click.argument("traces", nargs=-1)
@click.option("-o", "--output", metavar="FILE", help="The task file.  [default: tasks.file, or one beside it]")
@click.option("--rubric", metavar="FILE", help="The rubric.  [default: beside the task file]")
@click.option("--verify", metavar="COMMAND", help="What runs a commit's tests, with {tests} for their files.")
@click.option("--append", is_flag=True, help="Add the new tasks to an existing file, and keep its rubric.")
@click.option("--force", is_flag=True, help="Replace existing files.")
@click.option("--strict", is_flag=True, help="Stop at a record that cannot be read, instead of passing over it.")
@click.option("--model", metavar="NAME", help="The model that labels the tasks.  [default: that of sgpo.toml]")
@click.option("--base-url", metavar="URL", help="That model's OpenAI-compatible endpoint.")
@click.option("--no-model", is_flag=True, help="Send the traces to no model.")
@click.option("--limit", type=int, metavar="N", help="Stop at N tasks from commits (60), or sample N conversations.")
@click.option("--max-turns", type=int, metavar="N", default=8, show_default=True, help="The most turns in a task.")
@click.option("--max-characters", type=int, metavar="N", default=4000, show_default=True, help="The longest input.")
@_seed
@json_option
@click.pass_context
def derive(context: click.Context, /, as_json: bool, no_model: bool, verify: str | None, **options: Any) -> None:
    """Write tasks from the repository's commits, or from logged conversations.

    Without TRACES, each commit whose tests fail before it and pass after it becomes a task. This runs those tests.

    TRACES are files or folders of chat messages, OpenTelemetry or OpenInference spans, Langfuse exports or coding
    agents' sessions, or - for standard input.
    """
    from sgpo.display import live, tasks

    if not options["traces"]:
        from sgpo.curation.history import derive_tasks_from_history

        own = {name: options.pop(name) for name in ("output", "limit", "append", "force")}
        if given := [name for name in options if context.get_parameter_source(name) is ParameterSource.COMMANDLINE]:
            raise click.UsageError(f"--{given[0].replace('_', '-')} is for logged conversations. Name their files.")
        with live.progress() as progress:
            derived = derive_tasks_from_history(**own, verify=verify, progress=progress)
        return emit(derived, as_json, tasks.derive_from_history)
    if verify is not None:
        raise click.UsageError("--verify is for tasks from commits. Leave it out, or name no traces.")
    from sgpo.curation.deriving import derive_tasks

    with live.progress() as progress:
        result = derive_tasks(**options, use_model=not no_model, progress=progress)
    return emit(result, as_json, tasks.derive)


COMMANDS = (tasks,)
