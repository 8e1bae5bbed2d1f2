"""One review of a round's traces: analyze, propose, label, measure, age, rank.

Named checks are counted on all traces and cost nothing. The model labels only a sample. If every trace passed, it is
asked nothing, and if every one failed, it judges only seeded and pinned criteria.

A review that does not fit the rubric's share labels fewer traces, down to eight. Below that it works from named
checks, cached labels and the last frontier.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from sgpo.digests import derive_seed, digest
from sgpo.ledger.journal import Journal
from sgpo.ledger.records import Criterion, Finding, Life, Measure, RatedCriterion, Refusal, Reviewed, RoundPlayed
from sgpo.ledger.weaknesses import check_criterion
from sgpo.model.replies import UnusableReply
from sgpo.replay.rollout import Rollout
from sgpo.rubric import texts
from sgpo.rubric.analysis import FailureAnalysis
from sgpo.rubric.asking import RubricAsker
from sgpo.rubric.evidence import Trace, check_labels, sample_traces, traces_of
from sgpo.rubric.findings import findings_of
from sgpo.rubric.judge import Judge
from sgpo.rubric.leaks import leaks_expected_answer
from sgpo.rubric.lifecycle import entry_rejection, next_life
from sgpo.rubric.pacing import OverShare, TokenShare
from sgpo.rubric.pool import (
    Member,
    capped_pool,
    configured_life,
    frontier_of,
    is_named,
    ranked,
    read_pool,
    unknown_names,
    with_config_applied,
)
from sgpo.rubric.statistics import Labels, measure_all, one_sided, predicts_failure, tabulate, violations
from sgpo.runtime import Runtime
from sgpo_compiler import Graph

_LULL = 3
"""After so many reviews with no analysis, new failures are analyzed even if a criterion explains them."""
_FEWEST_TRACES = 8
"""Labels on fewer of the sample tell too little to be paid for."""


@dataclass(frozen=True)
class Review:
    record: Reviewed | None = None
    """To be written with its round. None if there is nothing to remember."""
    findings: tuple[Finding, ...] = ()


class Critic:
    """Reviews each round's traces to keep the rubric pool current."""

    def __init__(self, runtime: Runtime, journal: Journal) -> None:
        self._runtime = runtime
        self._journal = journal

    def review(self, graph: Graph, rollouts: Sequence[Rollout], *, run: int, round: int, seed: int) -> Review:
        """Update the rubric pool from the parent's optimization rollouts, and return its findings.

        The journal is read and not changed.
        """
        config = self._runtime.project.config
        if config.rubric_mode == "off" or not rollouts:
            return Review()
        traces = traces_of(rollouts, graph, config.score.passing)
        reviewing = _RoundReview(self._runtime, self._journal.all(Reviewed), graph, traces, run, seed)
        review = reviewing.review(run, round)
        if all(played.run != run for played in self._journal.all(RoundPlayed)):
            reviewing.warn_of_idle_config()
        return review


class _RoundReview:
    """The state of one review while it runs."""

    def __init__(
        self, runtime: Runtime, earlier: Sequence[Reviewed], graph: Graph, traces: Sequence[Trace], run: int, seed: int
    ) -> None:
        project = runtime.project
        self._runtime, self._earlier, self._graph, self._traces, self._seed = runtime, earlier, graph, traces, seed
        self._config, self._mode = project.config.rubric, project.config.rubric_mode
        self._failed = {trace.place for trace in traces if trace.failed}
        self._sample = sample_traces(traces, self._config.traces)
        self._checks = [check_criterion(n) for n in sorted({n for trace in traces for n in trace.rollout.checks})]
        self._evidence = digest(sorted((t.name, t.failed, t.failed_checks) for t in traces))[:12]
        self._frozen = self._mode == "fixed" and any(review.frontier for review in earlier)
        self._spent = runtime.meter.spend
        self._has_model = project.config.model is not None
        self._share = TokenShare(runtime.meter, [r for r in earlier if r.run == run], self._config.max_share)
        self._before = texts.with_cached_texts(read_pool(earlier), runtime.cache)
        self._pool = texts.retire_if_text_lost(with_config_applied(self._before, self._config, project.secrets))
        self._labels: dict[str, Labels] = {}
        self._analyzed: list[str] = []
        self._refused: list[Refusal] = []
        self._over_share = False

    def review(self, run: int, round: int) -> Review:
        living = [member.criterion for member in self._living()]
        self._read_labels(living)
        new = [] if self._frozen else [*filter(self._may_enter, self._checks), *self._propose(round)]
        self._ask_labels([*self._texts_to_judge(), *(c.text for c in new if c.origin != "check")])
        self._read_labels([*living, *new])
        self._admit(new)
        if self._over_share:
            self._runtime.progress.note("rubric.max_share leaves no room for a whole review in this round.")
        measures = self._measures()
        self._age(measures)
        frontier = [] if self._mode == "pool" else frontier_of(self._pool)
        return Review(self._record(run, round, measures, frontier), self._findings(frontier, measures))

    def warn_of_idle_config(self) -> None:
        warn = self._runtime.progress.warn
        for name in unknown_names(self._config, [*self._pool, *(check.id for check in self._checks)]):
            warn(f"[rubric] pins or retires {name!r}, which is no criterion or check. `sgpo rubric` lists them.")
        parts = {name for agent in self._graph.agents for name in (agent.id, agent.name)}
        parts |= {item.id for item in self._graph.objects}
        for name in sorted({name for seed in self._config.seed for name in (*seed.agents, *seed.objects)} - parts):
            warn(f"rubric.seed names {name!r}, which is not in the harness. `sgpo inspect` lists what is.")
        if self._config.seed and not self._has_model:
            warn("rubric.seed has criteria, and there is no [model] to judge them.")

    @cached_property
    def _asker(self) -> RubricAsker:
        return RubricAsker(self._runtime, self._share)

    @cached_property
    def _judge(self) -> Judge:
        return Judge(self._runtime, self._asker, self._graph, {trace.name: trace.conduct for trace in self._sample})

    @property
    def _has_contrast(self) -> bool:
        """Whether some traces failed and some passed. Otherwise no criterion can be told from another."""
        return 0 < len(self._failed) < len(self._traces)

    def _living(self) -> list[Member]:
        return [member for member in self._pool.values() if member.alive]

    def _measures(self) -> dict[str, Measure]:
        labels = {member.id: self._labels[member.id] for member in self._living()}
        return measure_all(labels, self._failed, self._config.weights, self._seed)

    def _texts_to_judge(self) -> list[str]:
        """The texts of the living criteria. Where all traces failed, only those that people seeded or pinned."""
        members = [member for member in self._living() if member.judged and self._failed]
        return [m.criterion.text for m in members if self._has_contrast or m.pinned or m.criterion.origin == "seed"]

    def _first_trace_names(self, count: int) -> list[str]:
        return [trace.name for trace in self._sample[:count]]

    def _ask_labels(self, criteria: Sequence[str]) -> None:
        """Have the judge label as much of the sample as the share pays for."""
        if not criteria or not self._has_model:
            return
        counts = range(len(self._sample), min(len(self._sample), _FEWEST_TRACES) - 1, -1)
        left = max(0, self._share.left)
        count = next(
            (count for count in counts if self._judge.cost(self._first_trace_names(count), criteria) <= left), 0
        )
        self._over_share |= not count
        self._runtime.progress.working("labelling traces")
        try:
            self._judge.label(self._first_trace_names(count), criteria)
        except OverShare:
            self._over_share = True
        if count and not any(
            self._judge.known(name, text) for name in self._first_trace_names(count) for text in criteria
        ):
            self._runtime.progress.warn("The rubric's judge gave no usable label.")

    def _read_labels(self, criteria: Sequence[Criterion]) -> None:
        """Take the labels that cost nothing: those of named checks, and those that the judge has given."""
        for criterion in criteria:
            if criterion.origin == "check":
                self._labels[criterion.id] = check_labels(criterion.text, self._traces)
            else:
                found = {t.place: self._judge.known(t.name, criterion.text) for t in self._sample if self._has_model}
                self._labels[criterion.id] = {place: label for place, label in found.items() if label}

    def _may_enter(self, criterion: Criterion) -> bool:
        """Whether a criterion may join the pool.

        One that retired by itself may return, since a weakness can come back.
        """
        old = self._pool.get(criterion.id)
        return not is_named(criterion.id, self._config.retire) and (
            old is None or (not old.alive and self._has_new_evidence)
        )

    @property
    def _has_new_evidence(self) -> bool:
        return all(review.evidence != self._evidence for review in self._earlier)

    def _admit(self, criteria: Sequence[Criterion]) -> None:
        for criterion in criteria:
            member = Member(criterion, Life())
            member = replace(member, life=configured_life(member, self._config))
            labels = self._labels[criterion.id]
            # A proposal has been paid for, so one that the share left unlabelled waits on probation.
            exempt = member.pinned or (self._over_share and not labels)
            refusal = None if exempt else entry_rejection(tabulate(labels, self._failed))
            if refusal is None:
                self._pool[criterion.id] = member
            elif member.judged:
                self._refused.append(Refusal(text=criterion.text, reason=refusal))

    def _propose(self, round: int) -> list[Criterion]:
        count = self._config.proposals
        if not (self._has_model and self._has_contrast and count and (failures := self._unexplained_failures())):
            return []
        good = [trace for trace in self._sample if not trace.failed]
        analysis = FailureAnalysis(
            self._graph, failures, good, self._already_proposed(), self._config.max_trace_characters
        )
        # What is proposed must then be judged, so the analysis leaves the tokens for that.
        criteria = [*self._texts_to_judge(), *(f"{number:0200}" for number in range(count))]
        least, whole = (
            self._judge.cost(self._first_trace_names(n), criteria) for n in (_FEWEST_TRACES, len(self._sample))
        )
        left = self._share.left
        tokens = max(left - whole, min(left - least, left / 2))
        self._runtime.progress.working("analyzing failures")
        try:
            proposed = analysis.propose(self._asker, count, tokens, derive_seed(self._seed, round))
        except OverShare:
            self._over_share = True
            return []
        except UnusableReply as error:
            self._analyzed = [trace.name for trace in failures]
            self._runtime.progress.warn(f"The model proposed no criterion: {error}")
            return []
        self._analyzed = [trace.name for trace in proposed.shown]
        kept: dict[str, Criterion] = {}
        for criterion in proposed.criteria:
            if leaks_expected_answer(criterion.text, [trace.rollout.task for trace in proposed.shown], self._graph):
                self._refused.append(Refusal(reason="it quotes a task or its expected answer"))
            elif self._may_enter(criterion):
                kept.setdefault(criterion.id, criterion)
        return list(kept.values())

    def _already_proposed(self) -> list[str]:
        """The texts not to propose again: living criteria, those that people retired, and recent refusals."""
        members = [m for m in self._pool.values() if m.judged and (m.alive or is_named(m.id, self._config.retire))]
        refused = [refusal.text for review in self._earlier[-_LULL:] for refusal in review.refused]
        return [text for text in dict.fromkeys([*(m.criterion.text for m in members), *refused]) if text]

    def _unexplained_failures(self) -> list[Trace]:
        """The failures worth analyzing: not analyzed before, and not explained by a predictive criterion."""
        failures = list({trace.name: trace for trace in self._sample if trace.failed}.values())
        seen = {name for review in self._earlier for name in review.analyzed}
        explained: set[int] = set()
        if any(review.analyzed for review in self._earlier[-_LULL:]):
            for id, measure in self._measures().items():
                if self._pool[id].judged and (predicts_failure(measure) or one_sided(measure.table)):
                    explained |= violations(self._labels[id])
        puzzling = [trace for trace in failures if trace.name not in seen and trace.place not in explained]
        return puzzling if len(puzzling) >= min(2, len(failures)) else []

    def _age(self, measures: dict[str, Measure]) -> None:
        counts = self._has_new_evidence and self._mode != "fixed"
        for id, measure in measures.items():
            member = self._pool[id]
            life = member.life if member.pinned else next_life(member.life, measure.table, counts=counts)
            self._pool[id] = replace(member, life=life, measure=measure)
        self._pool = capped_pool(self._pool, self._config.size)

    def _violators(self, member: Member) -> list[Trace]:
        return [self._traces[place] for place in sorted(violations(self._labels[member.id]) & self._failed)]

    def _findings(self, frontier: Sequence[Member], measures: dict[str, Measure]) -> tuple[Finding, ...]:
        # With no passed trace to set against the failures, nothing can leave probation, and those failures matter most.
        untried = [
            member
            for member in ranked(self._living())
            if member.life.state == "probation" and member.id in measures and one_sided(measures[member.id].table)
        ]
        members = self._living() if self._mode == "pool" else [*frontier, *untried]
        violators = {member.id: traces for member in members if (traces := self._violators(member))}
        for member in members if self._failed else ():
            if member.measure and member.measure.table.a and not self._failed & self._labels[member.id].keys():
                violators[member.id] = []  # No failure has been labelled, so what was last seen stands.
        return findings_of(members, violators, self._graph, ranked=self._mode != "pool")

    def _record(
        self, run: int, round: int, measures: dict[str, Measure], frontier: Sequence[Member]
    ) -> Reviewed | None:
        before = self._before
        members = [m for id, m in self._pool.items() if m.alive or id in measures or m != before.get(id)]
        tokens = self._runtime.meter.spend.rubric_tokens - self._spent.rubric_tokens
        if not members and not self._analyzed and not tokens:
            return None
        born = [m.criterion for m in members if m.id not in before or m.criterion != before[m.id].criterion]
        refused = self._refused
        if not self._runtime.project.ledger_has_text:
            born = [texts.move_text_to_cache(criterion, self._runtime.cache) for criterion in born]
            refused = [Refusal(reason=refusal.reason) for refusal in refused]
        seen = {place for member in frontier for place in self._labels[member.id]} & self._failed
        flagged = {trace.place for member in frontier for trace in self._violators(member)}
        return Reviewed(
            run=run,
            round=round,
            evidence=self._evidence,
            traces=len(self._traces),
            failed=len(self._failed),
            analyzed=tuple(self._analyzed),
            born=tuple(born),
            refused=tuple(refused),
            entries=tuple(RatedCriterion(id=m.id, life=m.life, measure=measures.get(m.id)) for m in members),
            frontier=tuple(member.id for member in frontier),
            covered=len(flagged) / len(seen) if seen else None,
            tokens=tokens,
        )
