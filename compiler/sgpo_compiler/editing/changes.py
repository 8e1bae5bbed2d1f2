"""Which agents, routes and files differ between two snapshots.

Text that no agent claims is called residue.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from ..declaration import Claim, Declaration, Import, Layout, Part, Route
from ..files import REGULAR, Files
from ..project import Span
from ..reading.harness import Harness

_SUBMODULE = "160000"
Owner = tuple[str, Part]
_RESIDUE: Owner = ("", Part.DECLARATION)
_GLUE: Owner = ("", Part.SPACING)


def edge_label(source: str, target: str) -> str:
    return f"{source}->{target}"


def file_bytes(files: Files, path: str) -> bytes:
    """A file's bytes. An absent file has none, and a submodule is never read."""
    entry = files.entries.get(path)
    return b"" if entry is None or entry.mode == _SUBMODULE else files.read(path)


def changed_paths(base: Files, head: Files) -> list[str]:
    def differs(path: str) -> bool:
        old, new = base.entries.get(path), head.entries.get(path)
        if old is None or new is None or old.mode != new.mode:
            return True
        return old.id != new.id and (old.mode == _SUBMODULE or base.read(path) != head.read(path))

    before = base.entries.get
    others = [path for path, entry in head.entries.items() if before(path) is not entry]
    return sorted([*filter(differs, others), *(base.entries.keys() - head.entries.keys())])


@dataclass(frozen=True)
class RouteGroup:
    """All routes from one agent to one target."""

    source: str
    """The key of the agent that routes."""
    target: str
    """The key of the agent routed to, or the name that leads nowhere."""
    routes: tuple[Route, ...]


class Changes:
    """The difference between two snapshots, by agent, route and file.

    Agents appear by key. `label` gives their ids as the base has them, since ids shift when a name
    starts to repeat.
    """

    def __init__(
        self, base: Harness, head: Harness, *, retooled: Collection[str] = (), loose: Collection[str] = ()
    ) -> None:
        """Where tools were taken out, separators may differ: in the `retooled` agents and the `loose` files."""
        self._retooled, self._loose = retooled, loose
        if base.guesses != head.guesses:
            # A guess that goes with the code around it was no agent, and its text counts as that code's.
            base, head = (side.narrowed(base.guesses & head.guesses) for side in (base, head))
        self.base, self.head = base, head
        self.label = {**head.ids, **base.ids}
        self.paths = changed_paths(base.project.files, head.project.files)
        self.added = [key for key in head.agents if key not in base.agents]
        self.removed = [key for key in base.agents if key not in head.agents]
        self.old_edges, self.new_edges = self._edges(base), self._edges(head)
        self.edges = sorted(self.old_edges.keys() ^ self.new_edges.keys())
        self.parts: defaultdict[str, set[Part]] = defaultdict(set)
        """The changed parts of agents that both snapshots have."""
        self.residue: list[str] = []
        """The files that changed outside of every agent."""
        for path in self.paths:
            self._compare(path)
        self._finalize_parts()

    @cached_property
    def objects(self) -> tuple[str, ...]:
        agents = sorted({self.label[key] for key in (*self.parts, *self.added, *self.removed)})
        return (*agents, *self.edges, *(f"file:{path}" for path in self.residue))

    def texts(self, key: str) -> tuple[str, str]:
        """An agent's instruction before and after."""
        old, new = (side.text(side.agents[key]) if key in side.agents else "" for side in (self.base, self.head))
        return old, new

    def _edges(self, harness: Harness) -> dict[str, RouteGroup]:
        edges: dict[str, RouteGroup] = {}
        for key, agent in harness.agents.items():
            for route in agent.routes:
                target = route.target or route.name
                label = edge_label(self.label[key], self.label.get(target, route.name))
                edges[label] = RouteGroup(key, target, (*(edges[label].routes if label in edges else ()), route))
        return edges

    def _compare(self, path: str) -> None:
        old, new = _File(self.base, path), _File(self.head, path)
        unchanged = {text for text, count in old.blocks.items() if new.blocks[text] == count}
        before, after = old.owned(unchanged), new.owned(unchanged)
        differing = {owner for owner in (*before, *after) if before.get(owner) != after.get(owner)}
        for key, part in differing:
            if key in self.base.agents and key in self.head.agents:
                self.parts[key].add(part)
        reshaped = any(key and (part != Part.INSTRUCTION or key not in self.parts) for key, part in differing)
        reshaped |= path in self._loose
        gone = bool(self.removed) or bool(self.edges)
        if (
            _RESIDUE in differing
            or (_GLUE in differing and not reshaped and not (gone and old.imports != new.imports))
            or not self._is_ordinary(old, new)
            or not self._imports_follow(old, new)
        ):
            self.residue.append(path)

    @staticmethod
    def _is_ordinary(old: _File, new: _File) -> bool:
        """Whether the file kept its mode, or came or went as a regular file that an agent claims."""
        if old.mode and new.mode:
            return old.mode == new.mode and old.readable and bool(old.layout.padding) == bool(new.layout.padding)
        return (old.readable and bool(old.claims)) if old.mode else (new.mode == REGULAR and bool(new.claims))

    def _imports_follow(self, old: _File, new: _File) -> bool:
        """Whether each import that came serves only agents, and each one that went served only agents."""
        came = [found for origin, found in new.imports.items() if origin not in old.imports]
        went = [found for origin, found in old.imports.items() if origin not in new.imports]
        rebound = {found.name for found in came} & {found.name for found in old.imports.values()}
        return (
            not rebound
            and all(found.harmless and found.uses and new.claims_all(found) for found in came)
            and all(old.claims_all(found) and (found.uses or (found.harmless and self.removed)) for found in went)
        )

    def _finalize_parts(self) -> None:
        """Work out which parts of each agent really changed.

        Routes count as objects of their own, and separators move with them.
        """
        rerouted = {(self.old_edges.get(label) or self.new_edges[label]).source for label in self.edges}
        rerouted |= self._wired_together({*rerouted, *self.added, *self.removed})
        for key, old in self.base.agents.items():
            new = self.head.agents.get(key)
            if new is None:
                continue
            parts = self.parts[key]
            if key in rerouted or (key in self._retooled and _written(self.base, old) == _written(self.head, new)):
                parts -= {Part.ROUTES, Part.SPACING}
            elif len(parts) > 1:
                parts.discard(Part.SPACING)
            if old.tools != new.tools:
                parts.add(Part.TOOLS)
            if old.model != new.model:
                parts.add(Part.MODEL)
            if _details(new) - _details(old) or self._details_moved(key):
                parts.add(Part.ROUTES)
            if not parts:
                del self.parts[key]

    def _wired_together(self, keys: set[str]) -> set[str]:
        """The agents whose routes are written in places that they share with these.

        That is so where routes follow from an order.
        """
        agents = {**self.head.agents, **self.base.agents}
        groups = {(agents[key].dialect, agents[key].group) for key in keys}
        ordered = (agent for agent in self.base.agents.values() if self.base.dialect(agent).wires_itself)
        return {agent.key for agent in ordered if (agent.dialect, agent.group) in groups}

    def _details_moved(self, key: str) -> bool:
        kept = (label for label, found in self.old_edges.items() if found.source == key and label in self.new_edges)
        return any(
            [route.detail for route in self.old_edges[label].routes]
            != [route.detail for route in self.new_edges[label].routes]
            for label in kept
        )


def _written(harness: Harness, agent: Declaration) -> list[str]:
    """The agent's routes as the source has them, but for agents that are declared inside one."""
    spans = (route.span for route in agent.routes)
    nested = [claim.span for claim in agent.claims if claim.part == Part.NESTED]
    return [harness.project.source(span) for span in spans if not any(map(span.overlaps, nested))]


def _details(agent: Declaration) -> Counter[str]:
    return Counter(route.detail for route in agent.routes if route.detail)


class _File:
    """One side of a changed file."""

    def __init__(self, harness: Harness, path: str) -> None:
        project = harness.project
        entry = project.files.entries.get(path)
        self.mode = entry.mode if entry else None
        self.readable = project.has(path)
        self.text = project.text(path) if self.readable else ""
        layouts = (dialect.layout(project, path) for dialect in harness.dialects.values() if self.readable)
        found = list(filter(None, layouts))
        self.layout = found[0] if found else Layout()
        self.text += self.layout.padding
        self.claims = [
            (key, claim) for key, agent in harness.agents.items() for claim in agent.claims if claim.span.file == path
        ]
        self.blocks = Counter(self.text[block.start : block.end] for block in self.layout.blocks)
        # Dialects of one language see the same syntax, but each vouches only for its own framework's imports.
        imports = sorted((entry for layout in found for entry in layout.imports), key=lambda entry: entry.harmless)
        self.imports = {(entry.name, entry.origin): entry for entry in imports}

    def claims_all(self, found: Import) -> bool:
        return all(any(claim.span.start <= use < claim.span.end for _, claim in self.claims) for use in found.uses)

    def owned(self, unchanged: set[str]) -> dict[Owner, str]:
        """The text of each owner. Blocks that are the same on both sides count as residue on both."""
        layout = self.layout
        settled = [block for block in layout.blocks if self.text[block.start : block.end] in unchanged]
        claims = [(key, claim) for key, claim in self.claims if not any(block.holds(claim.span) for block in settled)]
        comments, glue = (
            [span for span in spans if not any(block.holds(span) for block in settled)]
            for spans in (layout.comments, layout.glue)
        )
        spans = [*(claim.span for _, claim in claims), *comments, *glue]
        cuts = sorted({0, len(self.text), *(span.start for span in spans), *(span.end for span in spans)})
        texts: defaultdict[Owner, str] = defaultdict(str)
        for start, end in pairwise(cuts):
            for owner in _owners(start, claims, comments, glue):
                texts[owner] += self.text[start:end]
        return texts


def _owners(offset: int, claims: list[tuple[str, Claim]], comments: list[Span], glue: list[Span]) -> Iterator[Owner]:
    def covers(span: Span) -> bool:
        return span.start <= offset < span.end

    commented = any(map(covers, comments))
    covering = sorted(
        (entry for entry in claims if covers(entry[1].span)), key=lambda e: e[1].span.start - e[1].span.end
    )
    innermost = {key: claim.part for key, claim in covering}
    for key, part in innermost.items():
        # A comment among routes is about one of them, and goes with it.
        if part != Part.NESTED:
            yield key, Part.COMMENTS if commented and part != Part.ROUTES else part
    if not innermost:
        yield _GLUE if not commented and any(map(covers, glue)) else _RESIDUE
