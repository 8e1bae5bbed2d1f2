"""The heuristic planner: findings from rules, and requests drawn by how well they answer those."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from sgpo.digests import derive_random, derive_seed
from sgpo.ledger.records import Diagnosis
from sgpo.project.config.schema import SearchConfig
from sgpo.search.diagnose.evidence import Evidence
from sgpo.search.propose.heuristic.controller import choose_requests
from sgpo.search.propose.heuristic.diagnosis import diagnose
from sgpo.search.propose.heuristic.remedies import findings_for
from sgpo.search.propose.permissions import Permitted
from sgpo.search.propose.protocols import Bundle, Intent, Plan, Proposal, RoundSeed
from sgpo_compiler import Request


class Author(Protocol):
    """Writes one request at a time, whichever it is given."""

    def diagnose(self, evidence: Evidence, seed: int) -> Diagnosis:
        """The evidence's diagnosis, with whatever this author can add."""

    def can_write(self, request: Request, evidence: Evidence) -> bool:
        """Whether it has anything new to offer for this request. It must cost nothing."""

    def write(self, intent: Intent, evidence: Evidence, seed: int) -> Proposal:
        """Write the request's content. Raises NothingWritten."""


class HeuristicPlanner:
    def __init__(self, config: SearchConfig, author: Author) -> None:
        self._config = config
        self._author = author

    def plan(self, evidence: Evidence, permitted: Permitted, seed: RoundSeed) -> Plan:
        found = diagnose(evidence.graph, evidence.failures, evidence.diagnosis.replayed)
        findings = sorted((*evidence.diagnosis.findings, *found.findings), key=lambda finding: -finding.weight)
        evidence = replace(evidence, diagnosis=found.model_copy(update={"findings": tuple(findings)}))
        diagnosis = self._author.diagnose(evidence, derive_seed("proposer", *seed, "diagnosis"))
        evidence = replace(evidence, diagnosis=diagnosis)
        options = [request for request in permitted.requests if self._author.can_write(request, evidence)]
        rng = derive_random("requests", *seed)
        level, requests = choose_requests(options, evidence, permitted.levels, self._config, rng)
        writer = OneByOne(self._author, diagnosis)
        return Plan("heuristic", level, diagnosis, tuple(Bundle((intent_of(r, evidence),), writer) for r in requests))


def intent_of(request: Request, evidence: Evidence) -> Intent:
    findings = tuple(findings_for(request, evidence))
    return Intent(request, findings[0].text, findings[0].tasks, findings) if findings else Intent(request)


@dataclass(frozen=True)
class OneByOne:
    """Writes a bundle by giving each of its requests to an author in turn."""

    author: Author
    diagnosis: Diagnosis | None = None

    def write(self, intents: Sequence[Intent], evidence: Evidence, seed: int) -> list[Proposal]:
        evidence = replace(evidence, diagnosis=self.diagnosis or evidence.diagnosis)
        return [self.author.write(intent, evidence, seed) for intent in intents]
