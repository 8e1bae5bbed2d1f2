"""The proposer that needs no model. It makes the edits that need no new prose."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from sgpo.config import Config
from sgpo.digests import digest
from sgpo.history.records import Diagnosis
from sgpo.search.brief import Brief
from sgpo.search.diagnosis import LIKELY, RESTRICTION, keywords
from sgpo.search.proposers import NothingWritten, Proposal
from sgpo.search.proposers.examples import example_sets
from sgpo_compiler import Request, passages

Content = dict[str, Any]


class OfflineProposer:
    def __init__(self, config: Config) -> None:
        self._writers: dict[str, Callable[[Request, Brief], Iterator[Content]]] = {
            "align": _fields,
            "add-field": _fields,
            "prune": _prunings,
            "reorder": _reorderings,
            "route": _as_offered,
            "remove-agent": _as_offered,
            "examples": lambda request, brief: (
                {"examples": chosen} for chosen in example_sets(request, brief, config)
            ),
        }

    def diagnose(self, brief: Brief, seed: int) -> Diagnosis:
        return brief.diagnosis

    def can_write(self, request: Request, brief: Brief) -> bool:
        return self._content(request, brief) is not None

    def write(self, request: Request, brief: Brief, seed: int) -> Proposal:
        content = self._content(request, brief)
        if content is None:
            raise NothingWritten("everything that it could write has been tried on this parent")
        return Proposal(request.model_copy(update={"content": content}), "offline")

    def _content(self, request: Request, brief: Brief) -> Content | None:
        """The most promising content that has not been tried on this parent."""
        writer = self._writers.get(request.operation)
        if writer is None:
            return None
        tried = {c.content_digest for c in brief.attempts(request) if c.parent.tree == brief.parent.tree}
        return next((content for content in writer(request, brief) if digest(content) not in tried), None)


def _as_offered(request: Request, brief: Brief) -> Iterator[Content]:
    yield request.content


def _fields(request: Request, brief: Brief) -> Iterator[Content]:
    """All the fields that are clearly lacking, since a consumer may need them together, and then each alone."""
    producer = brief.graph.agent(request.targets[0])
    findings = [
        finding
        for finding in brief.diagnosis.findings
        if finding.kind == "contract"
        and finding.agents[: len(request.targets)] == request.targets
        and (request.operation == "align" or finding.subject not in producer.outputs)
    ]
    clear = list(dict.fromkeys(finding.subject for finding in findings if finding.weight >= LIKELY))
    for names in filter(None, [clear, *([finding.subject] for finding in findings)]):
        yield {"fields": [{"name": name} for name in names]}


def _suspects(request: Request, brief: Brief) -> list[str]:
    """The target's passages: those in a conflict first, then absolute rules, then those that echo the feedback."""
    conflicts = {
        finding.subject: finding.weight
        for finding in reversed(brief.diagnosis.findings)
        if finding.kind == "conflict" and finding.agents == request.targets
    }
    feedback = keywords(" ".join(rollout.grade.feedback for rollout in brief.failures))
    units = passages(brief.graph.agent(request.targets[0]).instruction or "")
    return sorted(
        units, key=lambda unit: (-conflicts.get(unit, 0), not RESTRICTION.search(unit), -len(feedback & keywords(unit)))
    )


def _prunings(request: Request, brief: Brief) -> Iterator[Content]:
    rejected = {c.content_digest for c in brief.attempts(request) if c.improvement <= 0}
    options: list[Content] = [{"remove": [unit]} for unit in _suspects(request, brief)]
    yield from sorted(options, key=lambda content: digest(content) in rejected)


def _reorderings(request: Request, brief: Brief) -> Iterator[Content]:
    """Bring one passage forward to second place. The first usually says who the agent is."""
    units = passages(brief.graph.agent(request.targets[0]).instruction or "")
    movable = units[1:] if len(units) > 2 else units
    for unit in _suspects(request, brief):
        if unit in movable[1:]:
            yield {"order": [unit, *movable[: movable.index(unit)]]}
