"""The session state as a contract: who writes each key, and who would fail without it."""

from __future__ import annotations

import re
from collections.abc import Mapping

from ...instruction import Instruction
from ...python.analysis.constants import constant
from ...python.analysis.program import Program
from ...python.analysis.sites import AgentSite
from .flow import Flow
from .template import StateKey, keys_of

OUTPUT_KEY = "output_key"


class SessionState:
    """The state keys that each agent reads and writes."""

    def __init__(self, program: Program, flow: Flow, instructions: Mapping[AgentSite, Instruction | None]) -> None:
        self._program, self._flow = program, flow
        self._seeded: dict[str, bool] = {}
        self.writes = {site: constant(program, site.arguments.get(OUTPUT_KEY)) for site in instructions}
        self.reads = {site: self._reads(instruction) for site, instruction in instructions.items()}
        """The keys that each agent's instruction reads, by the name of their placeholder."""

    def unmet(self, site: AgentSite) -> list[str]:
        """The keys that the agent must have and that nothing writes in time."""
        return [key for key in self._required(site) if not self._writers(key, site) and not self.is_seeded(key)]

    def dependant(self, gone: list[AgentSite]) -> tuple[AgentSite, str] | None:
        """An agent that would fail without these, and the key that it would lack."""
        written = {self.writes[site] for site in gone}
        for reader in (site for site in self._flow.related(gone[0]) if site not in gone):
            for key in written.intersection(self._required(reader)):
                if key and set(self._writers(key, reader)) <= set(gone) and not self.is_seeded(key):
                    return reader, key
        return None

    def _required(self, site: AgentSite) -> list[str]:
        return list(dict.fromkeys(key.text for key in self.reads[site].values() if not key.optional))

    def _writers(self, key: str, reader: AgentSite) -> list[AgentSite]:
        flow = self._flow
        related = flow.related(reader)
        return [
            site
            for site, written in self.writes.items()
            if (written == key or (written is None and OUTPUT_KEY in site.arguments))
            # Code of the user's own may start an agent that no route leads to, or a reader that none does.
            and (site in related or not flow.callers[site] or not flow.callers[reader])
            and site is not reader
            and not flow.precedes(reader, site)
        ]

    def is_seeded(self, key: str) -> bool:
        """Whether code or data may write the key: it is named somewhere other than as an `output_key`."""
        if key not in self._seeded:
            project, word = self._program.project, re.escape(key)
            named = re.compile(
                rf"""(?<!{OUTPUT_KEY}=)["']{word}["']|replace\(\W+{word}\b|[(,]\s*{word}=|^\s*{word}:""", re.M
            )
            texts = map(project.text, project.paths(".py", ".json", ".jsonl", ".yaml", ".yml"))
            self._seeded[key] = any(key in text and named.search(text) for text in texts)
        return self._seeded[key]

    def _reads(self, instruction: Instruction | None) -> dict[str, StateKey]:
        reads = {}
        for name, key in keys_of(instruction).items():
            text = self._computed(instruction, key.text) if instruction and key.computed else key.text
            if text and not text.startswith("artifact."):
                reads[name] = StateKey(text, key.optional)
        return reads

    def _computed(self, instruction: Instruction, field: str) -> str | None:
        """The key that a constant supplies, as in `f"{{{DRAFT}}}"`."""
        for piece in instruction.prose:
            root = self._program.sources.module(piece.span.file) if piece.span.file.endswith(".py") else None
            for use in map(root.at, root.module.uses.get(field, ())) if root else ():
                if piece.span.holds(use.span):
                    return constant(self._program, use)
        return None
