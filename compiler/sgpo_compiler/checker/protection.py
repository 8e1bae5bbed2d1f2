"""Changes to what a candidate may not touch."""

from __future__ import annotations

from collections.abc import Iterator

from ..declaration import Part
from ..editing.changes import Changes
from ..errors import Violation
from ..files import Files
from ..objects import KINDS
from ..prose import holds_passage
from ..reading.harness import Harness
from ..settings import DEFAULT_SETTINGS, Settings
from ..topology import reach


def protected_changes(base: Files, head: Files, settings: Settings = DEFAULT_SETTINGS) -> tuple[str, ...]:
    """The protected things that differ: files by path, `agent:ID`, `model:ID`, objects, `guard:ID` and `keep:TEXT`."""
    before = Harness(base, settings)
    changes = Changes(before, before.edited(head))
    guards = (f"guard:{name}" for name in _weakened_guards(changes))
    return (*_protected_objects(changes), *guards, *(f"keep:{text}" for text in _lost_keeps(changes)))


def protection_violations(changes: Changes) -> Iterator[Violation]:
    for name in _protected_objects(changes):
        yield Violation("protected", f"{name} is protected. Leave it as it is.")
    for name in _weakened_guards(changes):
        remedy = "Leave it as it is, or name it in harness.editable_guards."
        yield Violation("protected", f"{name} is a guard, and the edit changes or bypasses it. {remedy}")
    for text in _lost_keeps(changes):
        yield Violation("protected", f"harness.keep protects {text!r}. Keep it word for word, where it is.")


def _protected_objects(changes: Changes) -> Iterator[str]:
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
        for key, found in base.inventory.objects.items():
            if base.settings.protects_object(found.kind, found.name, found.file) and _differs(changes, key):
                yield base.inventory.ids[key]


def _differs(changes: Changes, key: str) -> bool:
    def state(harness: Harness) -> tuple[str, str] | None:
        found = harness.inventory.objects.get(key)
        return (found.text, harness.project.source(found.extent)) if found and harness.project.has(found.file) else None

    return state(changes.base) != state(changes.head)


def _weakened_guards(changes: Changes) -> Iterator[str]:
    """The guards that the edit changes or bypasses.

    Any change counts, since a rule that is added can loosen a guard as well as one that is taken
    out.
    """
    base = changes.base
    for key in sorted(base.guards) if changes.paths else ():
        own = (name for name, found in base.inventory.objects.items() if found.agents == (key,))
        changed = key in changes.parts or key in changes.removed or any(_differs(changes, name) for name in own)
        if changed or _is_bypassed(changes, key):
            yield changes.label[key]


def _is_bypassed(changes: Changes, guard: str) -> bool:
    """Whether an agent can now be reached around the guard, or no longer leads to it."""
    old, new = changes.base.topology, changes.head.topology
    kept = changes.base.agents.keys() & changes.head.agents.keys()
    if kept.intersection(old.upstream(guard)) - set(new.upstream(guard)):
        return True
    before, after = (
        {key for entry in old.entries if entry in kept for key in reach(entry, {**side.successors, guard: []})}
        for side in (old, new)
    )
    return bool(after.intersection(reach(guard, old.successors)) - before - {guard})


def _lost_keeps(changes: Changes) -> Iterator[str]:
    for passage in changes.base.settings.keep if changes.paths else ():
        for key, old in changes.base.prose.items():
            if holds_passage(old, passage) and not holds_passage(changes.head.prose.get(key, ""), passage, like=old):
                yield passage
                break
