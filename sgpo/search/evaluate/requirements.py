"""Keeping every requirement while a harness is made shorter. A rule that no task exercises is not a saving."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from pydantic import BaseModel

from sgpo.ledger.records import Candidate
from sgpo.model.prompts import render
from sgpo.model.replies import UnusableReply
from sgpo.runtime import Runtime
from sgpo.search.diagnose.evidence import Evidence
from sgpo.search.propose.permissions import is_unexercised_agent
from sgpo.search.propose.protocols import Proposal
from sgpo.text import counted, listed, one_line
from sgpo_archive import write_tree
from sgpo_compiler import EditRefused, Graph, Passage, Request, Violation, restore
from sgpo_compiler.shortening.requirements import Doubt, doubts

_AT_ONCE = 40


class _Answer(BaseModel):
    number: int
    asks_nothing: bool
    now: str = ""


class _Answers(BaseModel):
    passages: list[_Answer]


class Requirements:
    """A passage may go if it is plainly spare, or a model finds it reworded or finds that it asks nothing."""

    def __init__(self, runtime: Runtime, evidence: Evidence) -> None:
        self._runtime, self._project, self._exercised = runtime, runtime.project, evidence.exercised
        self._evidence = evidence
        self._quotes: dict[Passage, str | None] = {}
        """For each passage asked about: its rewording, None if it asks nothing, or "" if it is needed."""

    def violations(self, candidate: Candidate) -> list[Violation]:
        if is_unexercised_agent(candidate.request, self._evidence):
            why = "It has tools or ran on no task, so no score shows what its removal would cost."
            return [Violation("requirement", f"{candidate.targets[0]} stays. {why}")]
        lost = self._lost(candidate)
        quoted = listed((f'"{one_line(doubt.passage.text, 120)}"' for doubt in lost), 5)
        message = f"It drops {counted(len(lost), 'passage')} that may state a requirement: {quoted}"
        return [Violation("requirement", message)] if lost else []

    def _lost(self, candidate: Candidate) -> list[Doubt]:
        before, after = map(self._project.graph, (candidate.parent.tree, candidate.snapshot.tree))
        found = doubts(before, after, self._exercised)
        open_ones = [doubt for doubt in found if not doubt.is_example and not self._is_cleared(doubt)]
        for start in range(0, len(open_ones) if self._project.config.model else 0, _AT_ONCE):
            self._ask(open_ones[start : start + _AT_ONCE])
        return [doubt for doubt in found if not self._is_cleared(doubt)]

    def restored(self, candidate: Candidate) -> Proposal | None:
        """The same edit with what it lost put back, if it is one of instructions or of a tool's description."""
        project, repository = self._project, self._project.repository
        before, after = map(project.graph, (candidate.parent.tree, candidate.snapshot.tree))
        found = [doubt for doubt in doubts(before, after, self._exercised) if not self._is_cleared(doubt)]
        if candidate.operation not in ("rewrite", "prune", "tool-doc") or any(doubt.is_example for doubt in found):
            return None
        passages = [doubt.passage for doubt in found]
        with suppress(EditRefused):
            tree = write_tree(repository, candidate.snapshot.tree, restore(before, after, passages, passages))
            if tree not in (candidate.parent.tree, candidate.snapshot.tree):
                return Proposal(_whole_texts(candidate, project.graph(tree)), candidate.author)
        return None

    def _is_cleared(self, doubt: Doubt) -> bool:
        quote = self._quotes.get(doubt.passage, "")
        return not doubt.binds if quote is None else doubt.is_met_by(quote)

    def _ask(self, asked: Sequence[Doubt]) -> None:
        texts = {doubt.passage.agent: doubt.text for doubt in asked}
        with suppress(UnusableReply):
            reply = self._runtime.asker(roomy=True).ask(
                lambda room: render("requirements", doubts=asked, texts=texts), _Answers, "requirements", temperature=0
            )
            for answer in reply.passages:
                if 0 < answer.number <= len(asked):
                    self._quotes[asked[answer.number - 1].passage] = answer.now or (None if answer.asks_nothing else "")


def _whole_texts(candidate: Candidate, graph: Graph) -> Request:
    targets = candidate.targets
    if candidate.operation == "tool-doc":
        return Request(operation="tool-doc", targets=targets, content={"description": graph.object(targets[0]).text})
    instructions = {id: graph.agent(id).instruction for id in targets}
    return Request(operation="rewrite", targets=targets, content={"instructions": instructions})
