"""The proposer that needs no model. It makes the edits that need no new prose."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from sgpo.digests import digest
from sgpo.ledger.records import Diagnosis, Finding
from sgpo.project.config import Config
from sgpo.search.diagnose.evidence import Evidence
from sgpo.search.diagnose.limits import limits_hit
from sgpo.search.propose.heuristic.answers import output_format_rule
from sgpo.search.propose.heuristic.examples import example_sets
from sgpo.search.propose.heuristic.remedies import best_finding
from sgpo.search.propose.heuristic.signs import POSSIBLE, keywords
from sgpo.search.propose.protocols import Intent, NothingWritten, Proposal
from sgpo_compiler import Request, coordinated, holds_passage, passages

Content = dict[str, Any]
_ABSOLUTE = re.compile(r"\b(never|not|no|only|at most|ignore|skip|omit|avoid|leave out|always)\b|n't", re.IGNORECASE)


class OfflineProposer:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._writers: dict[str, Callable[[Request, Evidence], Iterator[Content]]] = {
            "align": _fields,
            "add-field": _fields,
            "prune": _prunings,
            "reorder": _reorderings,
            "route": _as_offered,
            "remove-agent": _as_offered,
            "tools": _supported_attachment,
            "settings": _higher_limits,
            "coordinated": self._steps,
        }

    def diagnose(self, evidence: Evidence, seed: int) -> Diagnosis:
        return evidence.diagnosis

    def can_write(self, request: Request, evidence: Evidence) -> bool:
        return self.content(request, evidence) is not None

    def write(self, intent: Intent, evidence: Evidence, seed: int) -> Proposal:
        request = intent.request
        content = self.content(request, evidence, seed)
        if content is None:
            raise NothingWritten("everything that it could write has been tried on this parent")
        return Proposal(request.model_copy(update={"content": content}), "offline")

    def content(self, request: Request, evidence: Evidence, seed: object = 0, *, again: bool = False) -> Content | None:
        """The most promising content that has not been tried on this parent. `again` is for a step among others."""
        writer = (
            partial(self._examples, seed) if request.operation == "examples" else self._writers.get(request.operation)
        )
        if writer is None:
            return None
        # It cannot read a veto's reason, so it avoids near repeats too: other examples, or the same field by `align`.
        shared = [c for c in evidence.earlier if c.targets[: len(request.targets)] == request.targets[: len(c.targets)]]
        vetoed = [c for c in shared if c.id in evidence.vetoes]
        if request.operation == "examples" and any(c.operation == "examples" for c in vetoed):
            return None
        tried = {c.content_digest for c in vetoed} | (set() if again else _tried(request, evidence))
        return next((content for content in writer(request, evidence) if digest(content) not in tried), None)

    def _examples(self, seed: object, request: Request, evidence: Evidence) -> Iterator[Content]:
        rule = {"rule": text} if (text := output_format_rule(request.targets[0], evidence)) else {}
        return ({"examples": chosen, **rule} for chosen in example_sets(request, evidence, self._config, seed))

    def _steps(self, request: Request, evidence: Evidence) -> Iterator[Content]:
        steps = request.steps
        contents = [self.content(step, evidence, again=True) for step in steps]
        if None not in contents:
            filled = zip(steps, contents, strict=True)
            yield coordinated([step.model_copy(update={"content": content}) for step, content in filled]).content


def is_new(request: Request, evidence: Evidence) -> bool:
    """Whether this very content has been neither tried on this parent nor vetoed."""
    vetoed = {c.content_digest for c in evidence.attempts(request) if c.id in evidence.vetoes}
    return digest(request.content) not in _tried(request, evidence) | vetoed


def _tried(request: Request, evidence: Evidence) -> set[str]:
    return {c.content_digest for c in evidence.attempts(request) if c.parent.tree == evidence.parent.tree}


def _as_offered(request: Request, evidence: Evidence) -> Iterator[Content]:
    yield request.content


def _supported_attachment(request: Request, evidence: Evidence) -> Iterator[Content]:
    """Attach a tool only if a finding calls for it, since that grants the agent a power."""
    if "attach" in request.content and best_finding(request, evidence):
        yield request.content


def _higher_limits(request: Request, evidence: Evidence) -> Iterator[Content]:
    hit = (item for rollout in evidence.failures for item in limits_hit(evidence.graph, rollout))
    if limit := next((item for item in hit if item.id == request.targets[0]), None):
        higher = max(2 * int(limit.text), int(limit.text) + 3)
        yield from ({"value": higher}, {"value": 2 * higher})


def _fields(request: Request, evidence: Evidence) -> Iterator[Content]:
    """Contents that add missing fields: all the clear ones together, and then each alone."""
    targets, declared = request.targets, evidence.graph.agent(request.targets[0]).outputs
    wanted: list[tuple[Content, Finding]] = []
    for finding in evidence.diagnosis.findings:
        if request.operation == "align":
            wanted += [({}, finding)] if finding.kind in ("contract", "input") and finding.agents == targets else []
        elif finding.kind == "contract" and finding.agents[:1] == targets and finding.subject not in declared:
            wanted.append(({}, finding))
        elif finding.kind == "input" and finding.agents[1:] == targets:
            wanted.append(({"side": "inputs"}, finding))
    wanted = [(side, finding) for side, finding in wanted if finding.subject]
    for side, first in wanted:
        clear = [finding.subject for other, finding in wanted if other == side and finding.weight > POSSIBLE]
        for names in filter(None, [dict.fromkeys(clear), [first.subject]]):
            yield {"fields": [{"name": name} for name in names], **side}


def _suspect_passages(request: Request, evidence: Evidence) -> list[str]:
    """The target's passages, most suspect first: absolute rules, and those that share words with the feedback."""
    feedback = keywords(" ".join(rollout.grade.feedback for rollout in evidence.failures))
    keep = evidence.graph.harness.settings.keep
    units = [
        unit
        for unit in passages(evidence.graph.agent(request.targets[0]).instruction or "")
        if not any(holds_passage(unit, kept) or holds_passage(kept, unit) for kept in keep)
    ]
    return sorted(units, key=lambda unit: (not _ABSOLUTE.search(unit), -len(feedback & keywords(unit))))


def _prunings(request: Request, evidence: Evidence) -> Iterator[Content]:
    rejected = {c.content_digest for c in evidence.attempts(request) if c.improvement <= 0}
    options: list[Content] = [{"remove": [unit]} for unit in _suspect_passages(request, evidence)]
    yield from sorted(options, key=lambda content: digest(content) in rejected)


def _reorderings(request: Request, evidence: Evidence) -> Iterator[Content]:
    """Bring one passage forward to second place. The first usually says who the agent is."""
    units = passages(evidence.graph.agent(request.targets[0]).instruction or "")
    movable = units[1:] if len(units) > 2 else units
    for unit in _suspect_passages(request, evidence):
        if unit in movable[1:]:
            yield {"order": [unit, *movable[: movable.index(unit)]]}
