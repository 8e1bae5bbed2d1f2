"""The harness as the analysis and the judge are shown it: instructions, tools and routes."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from sgpo.model.prompts import render
from sgpo.rubric.cutting import Transcript
from sgpo.text import shorten
from sgpo_compiler import Graph, without_examples

_MOST_PARTS, _SHORTEST = 40, 60


@dataclass(frozen=True)
class Outline:
    graph: Graph
    parts: dict[str, str]
    """The texts of agents and objects, by id. Worked examples hold expected answers, and are left out."""

    @classmethod
    def of(cls, graph: Graph, conducts: Iterable[Transcript], *, editable: bool = False) -> Outline:
        """The agents and tools, and with `editable` all else that an edit can change. Those that ran come first."""
        parts = {agent.id: agent.instruction or agent.description for agent in graph.agents}
        parts |= {item.id: item.text for item in graph.objects if item.kind == "tool" or (editable and item.editable)}
        names = {step.get(key) for conduct in conducts for step in conduct.steps for key in ("agent", "name")}
        used = {agent.id for agent in graph.agents if names & {agent.id, agent.name}} or set(graph.entries)
        used |= {item.id for item in graph.objects if item.name in names or used.intersection(item.agents)}
        kept = sorted(parts, key=lambda id: id not in used)[:_MOST_PARTS]
        return cls(graph, {id: "\n".join(without_examples(parts[id]).strip().splitlines()) for id in kept})

    def cut(self, room: int) -> str:
        """Render it in at most `room` characters.

        The longest texts are shortened first, and then the last parts are left out.
        """
        width, count = room, len(self.parts)
        while len(text := self._lines(width, count)) > room and count:
            width, count = (max(_SHORTEST, width * 7 // 8), count) if width > _SHORTEST else (width, count - 1)
        return text

    def _lines(self, width: int, count: int) -> str:
        return render(
            "rubric_outline",
            parts={id: shorten(text, width) for id, text in list(self.parts.items())[:count]},
            tools={agent.id: agent.tools for agent in self.graph.agents},
            routes={id: [target for source, target in self.graph.edges if source == id] for id in self.parts},
        )
