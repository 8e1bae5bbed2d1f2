"""From freely edited files to typed requests with their content, and the changes that no request describes.

Nothing here is trusted. Only the requests go on, and the compiler writes each of them anew on the parent.
"""

from __future__ import annotations

import ast
import json
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from sgpo.search.propose.agent.instructions import Allowed, instruction_requests
from sgpo.search.propose.agent.leftovers import leftovers, set_aside
from sgpo.search.propose.agent.structure import Structure, restructured
from sgpo.search.propose.protocols import Dropped
from sgpo_compiler import EditRefused, Files, Request
from sgpo_compiler.declaration import Declaration, Side
from sgpo_compiler.editing.changes import Changes
from sgpo_compiler.editing.draft import Draft
from sgpo_compiler.editing.excerpts import Excerpts
from sgpo_compiler.objects import ObjectDeclaration, Tool
from sgpo_compiler.reading.harness import Harness

DERIVED = frozenset(
    {"rewrite", "add-rule", "prune", "reorder", "examples", "add-field", "tool-doc", "skill", "settings", "hook"}
    | {"tools", "add-tool", "route", "add-agent", "remove-agent", "add-skill"}
)
"""The operations that a diff is split into. Each of the others comes to several of these."""
_SIDES: tuple[Side, ...] = ("inputs", "outputs")


@dataclass(frozen=True)
class Split:
    requests: tuple[Request, ...]
    """In an order in which each can be made on those before it."""
    dropped: tuple[Dropped, ...]


def split(base: Harness, edited: Files, allowed: Allowed) -> Split:
    """Where several requests would describe one change, one that is `allowed` is chosen."""
    head, aside = set_aside(base, edited)
    structure = restructured(base, head)
    tools = list(_tool_requests(base, structure, head))
    objects = list(_object_requests(base, head, allowed))
    attached = [request for request in tools if "detach" not in request.content]
    # A setting may name a tool, and a new agent is only invoked once its caller is told of it.
    requests = [
        *(request for request in attached if base.find(request.targets[0])),
        *_agent_requests(base, head, allowed, objects),
        *objects,
        *_hook_requests(base, head),
        *structure.requests,
        *(request for request in attached if not base.find(request.targets[0])),
        *(request for request in tools if "detach" in request.content),
    ]
    return Split(tuple(requests), (*aside, *leftovers(base, head, requests, structure)))


def _agent_requests(base: Harness, head: Harness, allowed: Allowed, objects: Sequence[Request]) -> Iterator[Request]:
    """A skill's file may be listed as an agent too. Its text is then edited once."""
    bodies = (base.inventory.find(request.targets[0]) for request in objects if "body" in request.content)
    written = {twin.key for found in bodies if found for twin in base.inventory.twins(found)}
    for key, old in base.agents.items():
        if (new := head.agents.get(key)) is None:
            continue
        if old.guessed and any(head.text(new) == base.text(base.agents[other]) for other in base.guesses):
            continue  # Its text is as it was, or a string before it came or went and it has a neighbour's address.
        if key not in written and (old.reason or not new.reason):
            yield from instruction_requests(base, old, head.text(new), allowed)
        for side in _SIDES:
            if fields := [vars(f) for f in new.contract(side).fields if f.name not in old.field_names(side)]:
                yield Request(operation="add-field", targets=(base.id(old),), content={"fields": fields, "side": side})


def _pairs(
    base: Harness, head: Harness, kinds: Collection[str]
) -> Iterator[tuple[str, ObjectDeclaration, ObjectDeclaration]]:
    """The id and both versions of each object that the edit leaves in a form that can be read."""
    for key, old in base.inventory.objects.items():
        new = head.inventory.objects.get(key)
        if old.kind in kinds and new and len(new.spans) == len(old.spans) and (old.reason or not new.reason):
            yield base.inventory.ids[key], old, new


def _object_requests(base: Harness, head: Harness, allowed: Allowed) -> Iterator[Request]:
    for id, old, new in _pairs(base, head, ("tool", "skill", "memory", "setting")):
        changed = old.text.strip() != new.text.strip()
        if old.kind == "tool" and changed:
            yield Request(operation="tool-doc", targets=(id,), content={"description": new.text})
        elif old.kind == "setting" and changed:
            with suppress(ValueError):
                yield Request(operation="settings", targets=(id,), content={"value": json.loads(new.text)})
        elif old.kind in ("skill", "memory"):
            as_instruction = base.inventory.twins(old) and not allowed(Request(operation="skill", targets=(id,)))
            content = {"body": new.text} if changed and not as_instruction else {}
            content |= {"description": new.description} if new.description != old.description else {}
            if content:
                yield Request(operation="skill", targets=(id,), content=content)


def _hook_requests(base: Harness, head: Harness) -> Iterator[Request]:
    """For each hook that changed in more than the settings, descriptions and instructions that it holds."""
    for id, old, new in _pairs(base, head, ("hook",)):
        if old.text == new.text:
            continue
        excerpts = Excerpts(Changes(base, head))
        for _, inner, _ in _pairs(base, head, ("tool", "setting")):
            now = excerpts.head.inventory.objects.get(inner.key)
            if now and any(map(old.extent.holds, inner.spans)):
                excerpts.restore(inner, now)
        draft = Draft(excerpts.head)
        for twin in base.inventory.twins(old):
            with suppress(EditRefused):
                draft.set_text(twin.key, base.text(twin))
        if draft.harness.inventory.objects.get(old.key, new).text != old.text:
            yield Request(operation="hook", targets=(id,), content={"source": new.text})


def _tool_requests(base: Harness, structure: Structure, head: Harness) -> Iterator[Request]:
    """One for each tool, so that a refusal costs no other. A new function is defined for its first user."""
    made, defined = structure.made, set(base.inventory.objects)
    for key, new in head.agents.items():
        old = made.agents.get(structure.keys.get(key, key))
        before, after = _held(made, old) if old else None, _held(head, new)
        if old is None or before is None or after is None:
            continue
        targets = (base.ids.get(old.key) or made.id(old),)
        for tool in (tool for name, tool in after.items() if name not in before):
            if tool.key not in defined and (source := _function(head, tool)):
                defined.add(tool.key)
                yield Request(operation="add-tool", targets=targets, content={"source": source})
            else:
                yield Request(operation="tools", targets=targets, content={"attach": [tool.name]})
        for name in (name for name in before if name not in after):
            yield Request(operation="tools", targets=targets, content={"detach": [name]})


def _held(harness: Harness, agent: Declaration) -> dict[str, Tool] | None:
    tools = harness.dialect(agent).toolset(harness.project, agent)
    return {tool.name: tool for tool in tools.held} if tools and not tools.reason else None


def _function(head: Harness, tool: Tool) -> str | None:
    """A Python tool's source after the imports of its file, of which the compiler takes those that it needs."""
    found = head.inventory.objects.get(tool.key)
    if found is None or found.parameters is None or not found.file.endswith(".py"):
        return None
    imports: list[str] = []
    with suppress(SyntaxError, ValueError):
        body = ast.parse(head.project.files.read(found.file)).body
        imports = [ast.unparse(node) for node in body if isinstance(node, ast.Import | ast.ImportFrom)]
    return "\n".join([*imports, head.project.source(found.extent)])
