"""The changes that no request describes. They are left out, and the user and the program are told why."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress

from sgpo.search.propose.agent.structure import Structure
from sgpo.search.propose.protocols import Dropped
from sgpo.text import listed
from sgpo_compiler import OPERATIONS, EditRefused, Files, Request, Violation
from sgpo_compiler.checker.verdict import unreadable_files
from sgpo_compiler.declaration import Part
from sgpo_compiler.editing.changes import Changes, changed_paths
from sgpo_compiler.editing.excerpts import Excerpts
from sgpo_compiler.operations.object_edit import Excerpted
from sgpo_compiler.reading.harness import Harness

_NO_OPERATION = "No operation makes such a change, so it is left out."
_MOST_TARGETS = 20


def set_aside(base: Harness, edited: Files) -> tuple[Harness, list[Dropped]]:
    """The edited harness without the files that would mislead a comparison, such as one that no longer parses."""
    protected = list(filter(base.settings.protects_file, changed_paths(base.project.files, edited)))
    head = _undone(base, edited, protected)
    changes = Changes(base, head)
    broken = unreadable_files(changes)
    for path in changes.paths:
        if base.project.has(path) and path in edited.entries and not head.project.has(path):
            broken[path] = Violation("extra-target", f"{path} is no longer a plain file.")
    names = {agent.name for key, agent in base.agents.items() if key in head.agents}
    copies = [head.agents[key].file for key in changes.added if head.agents[key].name in names]
    copies = [path for path in copies if not base.project.has(path)]
    if broken or copies:
        head = _undone(base, edited, {*protected, *broken, *copies})
    dropped = [_of_files([path], violation) for path, violation in broken.items() if base.project.has(path)]
    if protected:
        message = f"{listed(protected)} {'is' if len(protected) == 1 else 'are'} protected, so the change is left out."
        dropped.insert(0, _of_files(protected, Violation("protected", message)))
    return head, dropped


def _undone(base: Harness, edited: Files, paths: Collection[str]) -> Harness:
    old = base.project.files
    entries = {path: entry for path, entry in edited.entries.items() if path not in paths}
    entries |= {path: old.entries[path] for path in paths if path in old.entries}
    return base.edited(Files(entries, lambda path: (old if path in paths else edited).read(path)))


def leftovers(base: Harness, head: Harness, requests: Sequence[Request], structure: Structure) -> Iterator[Dropped]:
    """What still differs once the requests are accounted for. A new file that holds no agent is only scratch."""
    rest = _rest(base, head, requests)
    for key, parts in rest.parts.items():
        name = rest.label[key]
        operations = {request.operation for request in requests if name in request.targets}
        explained = {Part.SPACING, *(part for operation in operations for part in OPERATIONS[operation].parts)}
        if operations & {"tools", "add-tool"}:
            explained.add(Part.TOOLS)
        yield from _of_agent(name, parts - explained)
    for key, own in structure.keys.items():
        written, made = head.agents[key], structure.made.agents[own]
        if written.model not in ("", made.model):
            yield from _of_agent(structure.made.id(made), {Part.MODEL})
    for agent in structure.unwired:
        violation = Violation("reference", f"No route joins {agent.name} to the other agents, so it is left out.")
        if base.settings.skills_folder is not None:
            violation = Violation("extra-target", f"{_NO_OPERATION} Put the text into an existing file or a new skill.")
        yield Dropped(f"Add the agent {agent.name}", violation, (agent.name,))
    if paths := [path for path in rest.residue if path in base.project.files.entries]:
        message = f"{listed(paths)} changed outside of what can be edited. {_NO_OPERATION}"
        yield _of_files(paths, Violation("extra-target", message))


def _rest(base: Harness, head: Harness, requests: Sequence[Request]) -> Changes:
    """As the checker does, take the edits of objects and of lists of tools back out."""
    excerpts = Excerpts(Changes(base, head))
    for request in sorted(requests, key=lambda request: OPERATIONS[request.operation].take_out_order):
        if isinstance(operation := OPERATIONS[request.operation], Excerpted):
            with suppress(EditRefused):
                operation.take_out(excerpts, request)
    excerpts.restore_others()
    return excerpts.rest


def _of_agent(name: str, parts: set[Part]) -> Iterator[Dropped]:
    if Part.MODEL in parts:
        violation = Violation("protected", "An agent's model is protected, so the change is left out.")
        yield Dropped(f"Change the model of {name}", violation, (name,))
    if others := sorted(parts - {Part.MODEL}):
        yield Dropped(f"Change the {' and '.join(others)} of {name}", Violation("extra-target", _NO_OPERATION), (name,))


def _of_files(paths: Sequence[str], violation: Violation) -> Dropped:
    return Dropped(f"Change {listed(paths, 3)}", violation, tuple(f"file:{path}" for path in paths[:_MOST_TARGETS]))
