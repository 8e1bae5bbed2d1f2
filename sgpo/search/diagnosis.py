"""The semantic gradient, as far as the graph and the optimization results show it with no model."""

from __future__ import annotations

import difflib
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from sgpo.history.records import Diagnosis, Finding
from sgpo.replay.rollout import Rollout
from sgpo.replay.traces import agents_in
from sgpo.text import as_text, counted, one_line
from sgpo_compiler import Agent, Graph, passages

CERTAIN, LIKELY, POSSIBLE, FAINT = 1.0, 0.7, 0.4, 0.15
_PATTERNS_KEPT = 5
_NAME = r"[^\W\d_][\w-]{0,63}"
_MISSING_FIELD = re.compile(
    rf"""(?:KeyError:|missing|lacks?|lacking|without|needs?|no|never (?:got|received))\s+(?:the\s+|a\s+|required\s+)*
         (?:(?:field|key|input)s?:?\s+[`'"]?({_NAME})|[`'"]({_NAME})[`'"])
      | [`'"]({_NAME})[`'"]\s+(?:is\s+|was\s+)?(?:missing|required|absent|not\s+(?:provided|passed|given))""",
    re.IGNORECASE | re.VERBOSE,
)
RESTRICTION = re.compile(r"\b(never|not|no|only|at most|ignore|skip|omit|avoid|leave out|always)\b|n't", re.IGNORECASE)
_FILLER = re.compile(
    "about|and|any|are|asked|but|can|did|does|each|expected|for|from|got|had|has|have|into|its|most|never|not|one|only|"
    "out|output|should|than|that|the|them|then|they|this|was|were|what|when|which|with|you|your"
)


def diagnose(graph: Graph, failures: Sequence[Rollout], replayed: int) -> Diagnosis:
    patterns = _patterns(failures)
    findings = [
        *_contracts(graph, failures),
        *_routes(graph, failures),
        *(finding for members in patterns for finding in _requirements(graph, members, len(failures))),
        *_conflicts(graph, patterns),
    ]
    strongest = {(f.kind, f.agents, f.subject, f.text): f for f in sorted(findings, key=lambda f: f.weight)}
    examples = "; ".join(f"{one_line(_complaint(members[0]), 120)} (x{len(members)})" for members in patterns[:3])
    loss = f"{len(failures)} of {counted(replayed, 'optimization task')} fail" + (f": {examples}" if examples else ".")
    ranked = sorted(strongest.values(), key=lambda finding: (-finding.weight, finding.kind, finding.agents))
    return Diagnosis(loss=loss, failed=len(failures), replayed=replayed, findings=tuple(ranked[:40]))


def keywords(text: str) -> set[str]:
    """Rough stems of the words that carry meaning."""
    return {
        word.rstrip("s")[:6] for word in re.findall(r"[^\W\d_]{3,}", text.casefold()) if not _FILLER.fullmatch(word)
    }


def _complaint(rollout: Rollout) -> str:
    failed = [name for name, passed in rollout.checks.items() if not passed]
    return rollout.grade.feedback or (f"fails {', '.join(failed)}" if failed else "the score is too low")


def _patterns(failures: Sequence[Rollout]) -> list[list[Rollout]]:
    """Failures grouped by the checks that they fail, else by their feedback; the largest groups first."""
    groups = defaultdict(list)
    for rollout in failures:
        failed = sorted(name for name, passed in rollout.checks.items() if not passed)
        groups[", ".join(failed) or re.sub(r"\d+|:.*", "", _complaint(rollout))].append(rollout)
    return sorted(groups.values(), key=len, reverse=True)[:_PATTERNS_KEPT]


def _mentions(text: str, word: str) -> bool:
    return re.search(rf"(?<!\w){re.escape(word)}(?!\w)", text, re.IGNORECASE) is not None


def _citing(failures: Sequence[Rollout], word: str) -> tuple[str, ...]:
    return tuple(rollout.task.id for rollout in failures if _mentions(_complaint(rollout), word))[:20]


def _callers(graph: Graph, id: str) -> list[Agent]:
    return [graph.agent(source) for source, target in graph.edges if target == id != source]


def _requirements(graph: Graph, members: Sequence[Rollout], failed: int) -> Iterator[Finding]:
    """Blame for one pattern: the agents that its feedback names, and those that its traces end with."""
    blame: Counter[str] = Counter()
    for rollout in members:
        acted = agents_in(rollout.trace, graph) or [agent.id for agent in graph.agents]
        named = [agent.id for agent in graph.agents if _mentions(_complaint(rollout), agent.name)]
        blame.update([*acted, *named, *named, *(acted[-1:] if rollout.trace else ())])
    text = f"{counted(len(members), 'task')} failed like this: {one_line(_complaint(members[0]))}"
    for id, count in blame.most_common(4):
        weight = POSSIBLE * (count / max(blame.values())) * (0.5 + 0.5 * len(members) / failed)
        tasks = tuple(rollout.task.id for rollout in members[:20])
        yield Finding(kind="requirement", agents=(id,), text=text, weight=round(weight, 3), tasks=tasks)


def _contracts(graph: Graph, failures: Sequence[Rollout]) -> Iterator[Finding]:
    """Fields that a consumer needs and its producer lacks, and fields that the final output lacks."""
    unproduced = {(fault.agent, fault.name) for fault in graph.faults if fault.kind == "missing-field"}
    missing = _missing_fields(failures)
    for consumer in graph.agents:
        callers = _callers(graph, consumer.id)
        in_prose = [*re.findall(rf"`({_NAME})`", consumer.instruction or ""), *consumer.placeholders]
        for field in dict.fromkeys([*consumer.inputs, *in_prose, *missing]):
            cited = _citing(failures, field)
            blamed = any(_mentions(_complaint(rollout), consumer.name) for rollout in missing.get(field, ()))
            if field in consumer.inputs:
                weight = CERTAIN if (consumer.id, field) in unproduced else LIKELY if cited else FAINT
            elif field in in_prose and field not in consumer.outputs:
                weight = LIKELY if cited else FAINT
            else:
                weight = LIKELY if blamed else FAINT if field in missing else 0
            for producer in callers if weight else ():
                if field not in producer.outputs or (field in missing and field not in consumer.inputs):
                    text = f"{consumer.name} needs `{field}`, and {producer.name} does not hand it over"
                    agents = (producer.id, consumer.id)
                    yield Finding(kind="contract", agents=agents, text=text, subject=field, weight=weight, tasks=cited)
    final = [agent.id for agent in graph.agents if not any(source == agent.id for source, _ in graph.edges)]
    for field, rollouts in missing.items():
        enders = Counter(id for rollout in rollouts for id in agents_in(rollout.trace, graph)[-1:] or final)
        for id, _ in enders.most_common(3):
            if field not in (*graph.agent(id).outputs, *graph.agent(id).inputs):
                text, tasks = f"the output of {graph.agent(id).name} lacks `{field}`", _citing(failures, field)
                yield Finding(kind="contract", agents=(id,), text=text, subject=field, weight=LIKELY, tasks=tasks)


def _missing_fields(failures: Sequence[Rollout]) -> dict[str, list[Rollout]]:
    missing = defaultdict(list)
    for rollout in failures:
        said = f"{_complaint(rollout)}\n{as_text(rollout.outcome.answer.output)[:2000]}"
        for name in dict.fromkeys(next(filter(None, match.groups())) for match in _MISSING_FIELD.finditer(said)):
            missing[name].append(rollout)
    return dict(sorted(missing.items(), key=lambda item: -len(item[1]))[:_PATTERNS_KEPT])


def _routes(graph: Graph, failures: Sequence[Rollout]) -> Iterator[Finding]:
    """Routes that are likely to be missing: to an agent that nothing reaches, or that lacks what another produces."""
    unreachable = [fault.agent for fault in graph.faults if fault.kind == "unreachable"]
    enders = Counter(id for rollout in failures for id in agents_in(rollout.trace, graph)[-1:])
    for fault in graph.faults:
        if fault.kind == "dangling-route":
            others = [agent.id for agent in graph.agents if agent.id != fault.agent]
            for meant in difflib.get_close_matches(fault.name, others, n=1) or unreachable:
                yield Finding(kind="route", agents=(fault.agent, meant), text=fault.message, weight=CERTAIN)
            yield Finding(kind="route", agents=(fault.agent, fault.name), text=fault.message, weight=POSSIBLE)
    for target in graph.agents:
        callers = _callers(graph, target.id)
        if callers and not any(fault.agent == target.id for fault in graph.faults):
            continue
        lacking = set(target.inputs).difference(*(caller.outputs for caller in callers))
        stranded, cited = target.id in unreachable, _citing(failures, target.name)
        for source in graph.agents:
            if source is target or source in callers or (target.id, source.id) in graph.edges:
                continue
            if supplied := sorted(lacking.intersection(source.outputs)):
                text = f"{source.name} produces `{supplied[0]}`, which {target.name} needs, and no route joins them"
                weight = CERTAIN if stranded or not callers else LIKELY
            elif stranded or (cited and not callers):
                likely = _mentions(source.instruction or "", target.name) or enders[source.id] > 0
                text = f"no route leads to {target.name}"
                weight = LIKELY if likely else POSSIBLE if source.id in graph.entries else FAINT
            else:
                continue
            yield Finding(kind="route", agents=(source.id, target.id), text=text, weight=weight, tasks=cited)


def _conflicts(graph: Graph, patterns: Sequence[Sequence[Rollout]]) -> Iterator[Finding]:
    """Passages that forbid or limit something, in words that the feedback on a pattern of failures keeps using."""
    units = [(agent, unit) for agent in graph.agents if agent.editable for unit in passages(agent.instruction or "")]
    spread = Counter(word for _, unit in units for word in keywords(unit))
    for members in patterns:
        counts = Counter(word for rollout in members for word in keywords(_complaint(rollout)))
        typical = {word for word, count in counts.items() if count * 2 > len(members)}
        for agent, unit in units:
            if RESTRICTION.search(unit) and (shared := typical & keywords(unit)):
                rarity = min(1, sum(1 / spread[word] for word in shared))
                yield Finding(
                    kind="conflict",
                    agents=(agent.id,),
                    text=f"{agent.name} is told {one_line(unit, 100)!r}, against: {one_line(_complaint(members[0]))}",
                    subject=unit,
                    weight=round(POSSIBLE + (LIKELY - POSSIBLE) * rarity, 3),
                    tasks=tuple(rollout.task.id for rollout in members[:20]),
                )
