"""The planner that saves without a model: repeated passages, worked examples and idle agents go."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from sgpo.digests import digest
from sgpo.ledger.records import Finding
from sgpo.project.config.schema import SearchConfig
from sgpo.search.diagnose.evidence import Evidence
from sgpo.search.propose.permissions import Permitted, owners, permits
from sgpo.search.propose.protocols import Bundle, Intent, Plan, Proposal, RoundSeed, Writer
from sgpo.text import counted
from sgpo.turns import in_turns
from sgpo_compiler import Request
from sgpo_compiler.shortening.examples import WorkedExample, frames, without, worked_examples
from sgpo_compiler.shortening.repeats import repeats, without_repeats
from sgpo_compiler.shortening.requirements import last_of_a_kind

_SHARES_KEPT = (0, 1 / 4, 1 / 2, 3 / 4, 7 / 8)
_SHORTEN = "Say the same in fewer words. Keep every rule, fact and placeholder, also where no task exercises it."
_Spans = list[tuple[int, int]]


@dataclass(frozen=True)
class _Idea:
    request: Request
    reason: str
    text: str | None = None
    """What is left of the instruction after a prune."""

    @property
    def rewrite(self) -> Request | None:
        """A prune names passages, which may stand in several places. The text that it leaves is exact."""
        content = {"instructions": {self.request.targets[0]: self.text}}
        return Request(operation="rewrite", targets=self.request.targets, content=content) if self.text else None


class ShorteningPlanner:
    """`author` is asked for one shorter instruction in each round, beside the edits that need no writer."""

    def __init__(self, config: SearchConfig, author: Writer | None = None) -> None:
        self._config = config
        self._author = author

    def plan(self, evidence: Evidence, permitted: Permitted, seed: RoundSeed) -> Plan:
        level, graph = permitted.levels[0], evidence.graph
        allowed = [
            request
            for request in permitted.requests
            if permits(level, request, self._config.designated or owners(request.targets[0], graph)[0], graph)
        ]
        tried = {(c.targets, c.content_digest) for c in evidence.earlier if c.parent.tree == evidence.parent.tree}
        needed = {c.targets for c in evidence.earlier if c.operation == "remove-agent" and c.id in evidence.settled}

        def fresh(ideas: Iterator[_Idea]) -> list[_Idea]:
            return [i for i in ideas if (i.request.targets, digest(i.request.content)) not in tried]

        texts = {r.targets[0]: graph.agent(r.targets[0]).instruction or "" for r in allowed if r.operation == "prune"}
        longest = sorted(texts, key=lambda id: -len(texts[id]))
        unrepeated = fresh(idea for id in longest for idea in self._unrepeated(id, texts[id]))
        thinned = fresh(idea for id in longest for idea in self._thinned(id, texts[id], evidence.exercised))
        idle = [
            _Idea(request, f"The agent {request.targets[0]} costs tokens and adds nothing to the score.")
            for request in allowed
            if request.operation == "remove-agent" and request.targets not in needed
        ]
        turns = zip_longest([unrepeated] if unrepeated else [], *([[idea] for idea in own] for own in (idle, thinned)))
        bundles = [self._bundle(ideas) for turn in turns for ideas in turn if ideas]
        bundles[1:1] = self._rewrites(evidence, allowed)
        return Plan("heuristic", level, evidence.diagnosis, tuple(bundles[: self._config.proposals]))

    def _unrepeated(self, id: str, text: str) -> Iterator[_Idea]:
        if spans := self._within_cap(text, repeats(text), without_repeats):
            reason = f"The instruction of {id} repeats {counted(len(spans), 'passage')} that it already has."
            yield _Idea(_prune(id, text, spans), reason, without_repeats(text, spans))

    def _thinned(self, id: str, text: str, exercised: str) -> Iterator[_Idea]:
        """From the fewest examples to the most. Those that stay show as many kinds of reply as they can."""
        examples = _by_worth(worked_examples(text))
        kinds = len({example.label for example in examples})
        sizes = {int(len(examples) * share) for share in _SHARES_KEPT} | {kinds}
        seen = []
        for size in sorted(sizes - {len(examples)}):
            spare = examples[size:]
            while lost := last_of_a_kind(text, without(text, [(e.start, e.end) for e in spare]), exercised):
                spare = [example for example in spare if example != lost[0]]
            spans = [(example.start, example.end) for example in spare]
            whole = [*frames(text), *spans] if len(spare) == len(examples) else spans
            spans = self._within_cap(text, whole, without)
            if spans and spans not in seen:
                seen.append(spans)
                dropped = sum((example.start, example.end) in spans for example in examples)
                reason = f"{id} does as well without {dropped} of its {counted(len(examples), 'worked example')}."
                yield _Idea(_prune(id, text, spans), reason, without(text, spans))

    def _within_cap(self, text: str, spans: _Spans, cut: Callable[[str, _Spans], str]) -> _Spans:
        """As many of the last spans as one edit may remove. Its source may take a few lines more than its text."""
        while spans:
            lines = difflib.unified_diff(text.splitlines(), cut(text, spans).splitlines(), n=0)
            changed = sum(line.startswith(("+", "-")) for line in list(lines)[2:])
            if changed <= 0.95 * self._config.max_changed_lines:
                break
            spans = spans[max(1, len(spans) // 10) :]
        return spans

    def _bundle(self, ideas: Sequence[_Idea]) -> Bundle:
        intents = tuple(Intent(idea.request, idea.reason) for idea in ideas)
        return Bundle(intents, _AsPlanned(ideas))

    def _rewrites(self, evidence: Evidence, allowed: Sequence[Request]) -> list[Bundle]:
        """Each instruction once, the longest first."""
        asked = {c.targets for c in evidence.earlier if c.operation == "rewrite" and c.id in evidence.settled}
        requests = [r for r in allowed if r.operation == "rewrite" and len(r.targets) == 1 and r.targets not in asked]
        if not (self._author and requests):
            return []
        request = max(requests, key=lambda request: len(evidence.graph.agent(request.targets[0]).instruction or ""))
        reason = f"The instruction of {request.targets[0]} is longer than it needs to be."
        finding = Finding(kind="requirement", agents=request.targets, text=f"{reason} {_SHORTEN}", weight=1)
        return [Bundle((Intent(request, reason, findings=(finding,), approach=_SHORTEN),), self._author)]


@dataclass(frozen=True)
class _AsPlanned:
    ideas: Sequence[_Idea]

    def write(self, intents: Sequence[Intent], evidence: Evidence, seed: int) -> list[Proposal]:
        return [Proposal(idea.request, "offline", compiled_as=idea.rewrite) for idea in self.ideas]


def _prune(id: str, text: str, spans: _Spans) -> Request:
    return Request(operation="prune", targets=(id,), content={"remove": [text[a:b] for a, b in sorted(spans)]})


def _by_worth(examples: Sequence[WorkedExample]) -> list[WorkedExample]:
    """The first of each kind of reply, then the second of each, and so on."""
    kinds: dict[str, list[WorkedExample]] = {}
    for example in examples:
        kinds.setdefault(example.label, []).append(example)
    return in_turns(kinds.values())
