"""How well a request answers a finding. Pure."""

from __future__ import annotations

from collections import Counter
from functools import cached_property

from sgpo.digests import digest
from sgpo.ledger.records import Candidate, Finding, FindingKind
from sgpo.search.diagnose.evidence import Evidence
from sgpo.search.propose.heuristic.answers import few_shot_target
from sgpo.search.propose.heuristic.malfunctions import known_tools
from sgpo_compiler import OPERATIONS, Coordinate, HarnessObject, Request

FADE = 0.7
"""What is left of a request's support after each try."""
_PARTLY = 0.4
"""What a request counts that may help and is not the cure, and a try that says little about the next."""
_PATIENCE = 4
"""After so many edits of a prompt have failed, what is missing may be a step."""
_WEAKNESSES = 3
"""An edit that writes a whole text can take on so many."""

_REMEDIES: dict[FindingKind, dict[str, float]] = {
    "requirement": {"rewrite": 1, "add-rule": 1, "examples": _PARTLY, "prune": _PARTLY},
    "conflict": {"prune": 1, "rewrite": _PARTLY},
    "order": {"reorder": 1, "rewrite": _PARTLY},
    "contract": {"align": 1, "add-field": 1},
    "input": {"align": 1, "add-field": 1},
    "route": {"route": 1},
    "harmful-route": {"route": 1},
    "missing-step": {"add-agent": 1, "add-rule": _PARTLY},
    "harmful-step": {"remove-agent": 1, "rewrite": _PARTLY},
}


class Remedies:
    """Scores requests against the findings of a round."""

    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        self._objects = {item.id: item for item in evidence.graph.objects}

    @cached_property
    def _few_shot_target(self) -> str | None:
        return few_shot_target(self._evidence)

    @cached_property
    def _stuck(self) -> set[str]:
        """The agents whose instructions were edited several times in a row without a gain."""
        losses: Counter[str] = Counter()
        for c in (c for c in self._evidence.earlier if c.operation in _REMEDIES["requirement"] and c.valid):
            losses[c.targets[0]] = 0 if c.status == "admitted" else losses[c.targets[0]] + 1
        return {id for id, count in losses.items() if count >= _PATIENCE}

    def is_few_shot_draw(self, request: Request) -> bool:
        """Whether it asks for examples for the few-shot target. Each try is then a new random selection."""
        return request.operation == "examples" and request.targets == (self._few_shot_target,)

    def coordinate(self, request: Request) -> Coordinate:
        item = self._objects.get(request.targets[0])
        return item.coordinate if item else OPERATIONS[request.operation].coordinate

    def changes_only_prompts(self, request: Request) -> bool:
        """Whether it changes agents and routes alone."""
        tooling = request.operation in ("tools", "add-tool", "coordinated")
        return not tooling and request.targets[0] not in self._objects

    def supports(self, request: Request) -> list[float]:
        """How well the request fits each finding, discounted for earlier tries."""
        tries = [c for c in self._evidence.attempts(request) if c.status != "admitted"]
        if request.operation == "tools":
            tries = [c for c in tries if c.content_digest == digest(request.content)]

        def used(attempt: Candidate, finding: Finding) -> float:
            aimed = not finding.criterion or finding.criterion in attempt.criteria
            alike = aimed and attempt.parent.tree == self._evidence.parent.tree and not self.is_few_shot_draw(request)
            return 1 if alike else _PARTLY

        fits = ((self.fit(request, finding), finding) for finding in self._evidence.diagnosis.findings)
        return [fit and fit * FADE ** sum(used(attempt, finding) for attempt in tries) for fit, finding in fits]

    def fit(self, request: Request, finding: Finding) -> float:
        if request.operation == "coordinated":
            return max(self.fit(step, finding) for step in request.steps)
        if item := self._objects.get(request.targets[0]):
            return finding.weight * self._object_match(item, finding)
        if request.operation in ("tools", "add-tool"):
            return finding.weight * _target_match(request, finding) * self._tool_need(request, finding)
        if self.is_few_shot_draw(request) and finding.kind == "requirement" and not finding.objects:
            return _target_match(request, finding)
        here = not finding.coordinates or self.coordinate(request) in finding.coordinates
        stuck = finding.kind == "requirement" and request.content.get("after") in self._stuck
        remedy = _REMEDIES["missing-step" if stuck else finding.kind].get(request.operation, 0) * (
            1 if here else _PARTLY
        )
        return remedy and finding.weight * _target_match(request, finding) * remedy

    def _object_match(self, item: HarnessObject, finding: Finding) -> float:
        """How well an edit of this object matches what the finding blames, from 0 to 1."""
        theirs = not finding.agents or bool(set(item.agents) & set(finding.agents))
        if item.id in finding.objects:
            # The description of a tool that the agent lacks is never read.
            return float(theirs or item.kind != "tool")
        named = {self._objects[id].coordinate for id in finding.objects if id in self._objects}
        return _PARTLY * (item.coordinate in set(finding.coordinates) - named and (theirs or not item.agents))

    def _tool_need(self, request: Request, finding: Finding) -> float:
        """How much the finding calls for this change of tools, from 0 to 1.

        In the coordinate `resources`, a finding's subject is the name of a tool.
        """
        if "resources" not in finding.coordinates:
            return 0
        blamed = [self._objects[id] for id in finding.objects if id in self._objects]
        named = {item.name for item in blamed if item.coordinate == "resources"} | {finding.subject} - {""}
        if not named:
            return _PARTLY * ("detach" not in request.content)
        if request.operation == "add-tool":
            return float(not blamed and finding.subject not in known_tools(self._evidence.graph))
        return float(
            any(id.removeprefix("tool:").partition("@")[0] in named for id in request.content.get("attach", ()))
        )


def _target_match(request: Request, finding: Finding) -> float:
    """How well the request's targets match the agents at fault, from 0 to 1."""
    targets = (request.content.get("after"),) if request.operation == "add-agent" else request.targets
    if request.operation == "route":
        return float(targets == finding.agents and request.content["connect"] == (finding.kind == "route"))
    if request.operation == "align":
        return float(targets == finding.agents)
    if finding.kind == "input":
        return float(targets == finding.agents[1:])
    if finding.kind == "contract":
        return float(len(finding.agents) < 3 and targets == finding.agents[:1])
    return sum(target in finding.agents for target in targets) / len(targets) ** 2 if finding.agents else _PARTLY


def findings_for(request: Request, evidence: Evidence) -> list[Finding]:
    """The findings to show the writer of a request: the one that it fits best, then others from the frontier."""
    if request.operation == "coordinated":
        return list(dict.fromkeys(finding for step in request.steps for finding in findings_for(step, evidence)))
    findings = evidence.diagnosis.findings
    ranked = sorted(zip(Remedies(evidence).supports(request), findings, strict=True), key=lambda pair: -pair[0])
    fitting = [finding for support, finding in ranked if support]
    most = _WEAKNESSES if OPERATIONS[request.operation].whole_text else 1
    return list(dict.fromkeys([*fitting[:1], *[finding for finding in fitting if finding.criterion][:most]]))


def best_finding(request: Request, evidence: Evidence) -> Finding | None:
    return next(iter(findings_for(request, evidence)), None)
