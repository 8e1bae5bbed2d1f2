"""Changes to what a candidate may not touch."""

from __future__ import annotations

from collections.abc import Iterator

from ..changes import Changes
from ..declaration import Part
from ..files import Files
from ..harness import Harness
from ..objects import KINDS
from ..settings import DEFAULT_SETTINGS, Settings


def protected_changes(base: Files, head: Files, settings: Settings = DEFAULT_SETTINGS) -> tuple[str, ...]:
    """The protected things that differ: files by path, then `agent:ID`, `model:ID` and objects by id."""
    return tuple(protected_objects(Changes(Harness(base, settings), Harness(head, settings))))


def protected_objects(changes: Changes) -> Iterator[str]:
    base, head = changes.base, changes.head
    yield from filter(base.settings.protects_file, changes.paths)
    edges = {**changes.old_edges, **changes.new_edges}
    touched = {*changes.parts, *changes.added, *changes.removed, *(edges[label].source for label in changes.edges)}
    for key, agent in {**head.agents, **base.agents}.items():
        if key in touched and base.settings.protects_agent(agent.name, agent.file):
            yield f"agent:{changes.label[key]}"
    models = {"", *(agent.model for agent in base.agents.values())}
    for key, agent in head.agents.items():
        if Part.MODEL in changes.parts.get(key, ()) or (key in changes.added and agent.model not in models):
            yield f"model:{changes.label[key]}"
    if changes.paths and any(pattern.partition(":")[0] in KINDS for pattern in base.settings.protected):
        yield from _named_objects(base, head)


def _named_objects(base: Harness, head: Harness) -> Iterator[str]:
    def state(harness: Harness, key: str) -> tuple[str, str] | None:
        found = harness.inventory.objects.get(key)
        return (found.text, harness.project.source(found.extent)) if found and harness.project.has(found.file) else None

    for key, found in base.inventory.objects.items():
        if base.settings.protects_object(found.kind, found.name, found.file) and state(base, key) != state(head, key):
            yield base.inventory.ids[key]
