"""The commands that run none of the user's code: inspect, edit and check."""

from __future__ import annotations

import sys
from pathlib import Path

import click

import sgpo
from sgpo.cli.options import emit, json_option


@click.command()
@click.argument("path", default=".")
@click.option("--mermaid", is_flag=True, help="Print the graph as a Mermaid flowchart.")
@json_option
def inspect(path: str, mermaid: bool, as_json: bool) -> int:
    """Show the agents, their routes and their broken contracts."""
    from sgpo.display import graph

    emit(sgpo.inspect(path), as_json, graph.mermaid if mermaid else graph.terminal)
    return 0


@click.command()
@click.argument("request", metavar="REQUEST.json")
@click.option("--base", default="HEAD", show_default=True, metavar="REV", help="The commit to edit.")
@json_option
def edit(request: str, base: str, as_json: bool) -> int:
    """Compile and check one typed edit into a commit. No branch moves."""
    from sgpo.display import results

    result = sgpo.edit(_request(request), base=base)
    emit(result, as_json, results.edit)
    return int(not result.ok)


@click.command()
@click.argument("base")
@click.argument("head")
@click.argument("more_targets", metavar="", nargs=-1)
@click.option("--operation", metavar="OP", help="The operation that was requested.")
@click.option("--target", "targets", metavar="ID...", multiple=True, help="The agents or objects that it names.")
@click.option("--request", metavar="FILE", help="A request file, in place of --operation and --target.")
@json_option
def check(
    base: str,
    head: str,
    more_targets: tuple[str, ...],
    operation: str | None,
    targets: tuple[str, ...],
    request: str | None,
    as_json: bool,
) -> int:
    """Check that HEAD is BASE plus exactly the requested edit."""
    from sgpo.display import results

    if request and not (operation or targets or more_targets):
        result = sgpo.check(base, head, _request(request))
    elif operation and targets and not request:
        result = sgpo.check(base, head, {"operation": operation, "targets": [*targets, *more_targets]})
    else:
        raise click.UsageError("Give --operation with --target, or else --request.")
    emit(result, as_json, results.check)
    return int(not result.ok)


def _request(name: str) -> sgpo.Request:
    from sgpo.editing import read_request, request_from

    return request_from(sys.stdin.buffer.read(), "standard input") if name == "-" else read_request(Path(name))


COMMANDS = (inspect, edit, check)
