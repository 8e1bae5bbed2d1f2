"""A gate's result, put where CI shows it."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from sgpo.delivery.descriptions import describe_gate, gate_junit
from sgpo.forge.access import open_forge
from sgpo.ledger.records import GateResult
from sgpo.project.project import Directory, Workspace


def publish_gate(
    result: GateResult,
    directory: Directory = ".",
    *,
    summary: Directory | None = None,
    junit: Directory | None = None,
    comment: int | None = None,
) -> None:
    """Append Markdown to `summary`, write JUnit XML to `junit`, and keep one comment on that pull request current."""
    for name, mode, content in (
        (summary, "ab", f"{describe_gate(result)}\n".encode()),
        (junit, "wb", gate_junit(result)),
    ):
        if name is not None:
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            with Path(name).open(mode) as file:
                file.write(content)
    if comment is not None:
        workspace = Workspace.at(directory)
        # The forge's address comes from the base, or a pull request could have the token sent where it likes.
        open_forge(replace(workspace, trusted=workspace.repository.snapshot(result.base))).upsert_comment(
            comment, describe_gate(result)
        )
