"""What a run that gained nothing has to say: what it found, what it could not change, and what to do next."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from sgpo.ledger.journal import Journal
from sgpo.ledger.records import Candidate, Finding, Frozen, Replayed, RunEnded
from sgpo.project.project import Project
from sgpo.scoring.objective import Objective
from sgpo.search.propose.permissions import enabled
from sgpo.text import counted, listed, sentences, signed
from sgpo_archive import TIE
from sgpo_compiler import feasible

_SHOWN, _CHARACTERS = 3, 300
_SNAPSHOTS, _STUBBORN_SHARE = 3, 0.3
"""Tasks look wrong if so many harnesses all failed them, while they are at most this share of the tasks."""


class Advice(Frozen):
    found: tuple[str, ...] = ()
    obstacles: tuple[str, ...] = ()
    next_steps: tuple[str, ...] = ()


def advise(project: Project, journal: Journal, ended: RunEnded) -> Advice:
    rounds, candidates = journal.rounds_of(ended.run), journal.candidates_of(ended.run)
    findings = [finding for played in reversed(rounds) for finding in played.diagnosis.findings]
    faults = dict.fromkeys(sentences(f.text, _CHARACTERS) for f in findings if f.text and not f.blames_tasks)
    last = rounds[-1].diagnosis if rounds else None
    counts = [f"{last.failed} of {counted(last.replayed, 'optimization task')} fail."] if last and last.failed else []
    obstacles = [
        *_tools_not_attached(project, findings),
        *_texts_not_editable(project, findings),
        *_doubtful_tasks(project, journal, ended, findings),
        *_refusals(candidates),
    ]
    return Advice(
        found=(*counts, *list(faults)[:_SHOWN], *_nearest_miss(project, ended, candidates)),
        obstacles=tuple(obstacles),
        next_steps=tuple(_next_steps(project, ended, candidates, obstructed=bool(obstacles))),
    )


def _nearest_miss(project: Project, ended: RunEnded, candidates: Sequence[Candidate]) -> Iterator[str]:
    objective = Objective.of(project.config)
    if cheapest := max((c for c in candidates if c.saving), key=lambda c: c.saving or 0, default=None):
        yield f"The cheapest edit, {cheapest.id}, saved {cheapest.saving:.0%}. {cheapest.unadmitted}"
    best = max(candidates, key=lambda candidate: candidate.improvement, default=None)
    if best and best.improvement > TIE and not objective.unit:
        needed = objective.least_gain(ended.standing.incumbent.score or 0)
        yield f"The best edit, {best.id}, gained about {signed(best.improvement)}, and it takes more than {needed:.3g}."


def _names(finding: Finding, id: str, name: str) -> bool:
    mentioned = re.search(rf"(?<!\w){re.escape(name)}(?!\w)", finding.text)
    return id in (*finding.agents, *finding.objects) or finding.subject == name or bool(mentioned)


def _tools_not_attached(project: Project, findings: Sequence[Finding]) -> Iterator[str]:
    config = project.config.search
    barred = (r for r in feasible(project.graph(project.base.tree)) if not enabled(r, config) and not config.unit)
    agents = defaultdict(list)
    for request in barred:
        for id in request.content.get("attach", ()):
            name, agent = id.removeprefix("tool:").partition("@")[0], request.targets[0]
            if any(_names(f, id, name) and (_names(f, agent, agent) or not f.agents) for f in findings):
                agents[name].append(agent)
    for name, own in list(agents.items())[:_SHOWN]:
        yield (
            f"The tool {name} seems to be needed, and {listed(own)} cannot call it. sgpo grants a tool only if you "
            'allow that: set operations = ["default", "tools"] under [search], or attach it yourself.'
        )


def _texts_not_editable(project: Project, findings: Sequence[Finding]) -> Iterator[str]:
    """Those that a finding names come first. A planner that cannot edit a prompt may never have named it."""
    graph = project.graph(project.base.tree)
    guard = "It is a guard. To let sgpo tune it, name it in harness.editable_guards."
    fixed = {a.id: (a.name, guard if a.guard else a.reason) for a in graph.agents if a.guard or not a.editable}
    fixed |= {item.id: (item.name, item.reason) for item in graph.objects if not item.editable}
    blamed = [id for id, (name, _) in fixed.items() if any(_names(finding, id, name) for finding in findings)]
    prompts = [a.id for a in graph.agents if findings and a.id in fixed and not a.guard and not a.guessed]
    for id in list(dict.fromkeys([*blamed, *prompts]))[:_SHOWN]:
        yield f"{id} cannot be edited. {fixed[id][1]}"


def _doubtful_tasks(project: Project, journal: Journal, ended: RunEnded, findings: Sequence[Finding]) -> Iterator[str]:
    doubts = {finding.tasks: finding.text for finding in findings if finding.blames_tasks and finding.tasks}
    for tasks, why in list(doubts.items())[:_SHOWN]:
        yield f"The expected answer of {listed(tasks)} looks wrong. {sentences(why, _CHARACTERS)}"
    commits = {ended.standing.base.commit, *(c.commit for c in journal.candidates_of(ended.run))}
    tried, passed, passing = defaultdict(set), set(), project.config.score.passing
    for replay in (
        replay for replay in journal.all(Replayed) if replay.commit in commits and "test" not in replay.split
    ):
        for row in replay.rollouts:
            tried[row.task].add(replay.commit)
        passed |= {row.task for row in replay.rollouts if row.score >= passing}
    failed = sorted(tried.keys() - passed - {task for tasks in doubts for task in tasks})
    if len(failed) <= _STUBBORN_SHARE * len(tried) and (stubborn := [t for t in failed if len(tried[t]) >= _SNAPSHOTS]):
        yield (
            f"No harness that was tried passes {listed(stubborn)}, though most tasks pass. Check whether "
            f"{project.tasks.file} expects the right answer there."
        )


def _refusals(candidates: Sequence[Candidate]) -> Iterator[str]:
    refused = [candidate.violations[0] for candidate in candidates if candidate.status == "invalid"]
    for kind, count in Counter(violation.kind for violation in refused).most_common(_SHOWN - 1):
        message = next(violation.message for violation in reversed(refused) if violation.kind == kind)
        yield f"The checks refused {counted(count, 'edit')} ({kind}). The last: {sentences(message, _CHARACTERS)}"


def _next_steps(project: Project, ended: RunEnded, tried: Sequence[Candidate], *, obstructed: bool) -> Iterator[str]:
    config, objective, score = project.config, Objective.of(project.config), ended.standing.incumbent.score or 0
    if not objective.unit and score + objective.least_gain(score) + TIE >= objective.highest:
        yield "The harness passes its tasks. Add harder ones, or make it cheaper: `sgpo run --objective tokens`."
        return
    if obstructed:
        yield "Clear what stands in the way, and run again."
    if limit := re.match(r"search\.max_\w+", ended.reason):
        yield f"Raise {limit[0]}. The next run goes on from what this one learned."
    if config.proposer_kind == "offline":
        yield "Without a model, sgpo writes no new text. Add a [model] table to sgpo.toml, or a [proposer]."
    if project.withheld and not objective.unit:
        yield f"Worked examples were not tried, because {project.withheld}"
    if any("not ruled out" in candidate.unadmitted for candidate in tried):
        yield "To rule out a loss it takes more validation tasks, or a wider gate.margin."
    if objective.unit and any(candidate.raced_out for candidate in tried):
        yield "An edit that was stopped early may have been unlucky. `sgpo merge ID` tests one in full."
    elif not objective.unit and any(candidate.improvement > TIE for candidate in tried):
        yield "More rounds may add small gains up. To take one as it is, try `sgpo merge ID`."
    yield "`sgpo log` lists all that was tried, and `sgpo show ID` explains one edit."
