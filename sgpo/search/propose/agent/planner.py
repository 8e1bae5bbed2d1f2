"""The planner that runs the program, and makes one bundle of the edits that its diff comes to."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial

from sgpo.ledger.records import Finding
from sgpo.runtime import Runtime
from sgpo.search.diagnose.evidence import Evidence
from sgpo.search.propose.agent.briefing import briefing, offered
from sgpo.search.propose.agent.notes import MOST_LESSONS, Fault
from sgpo.search.propose.agent.session import Sessions, Work
from sgpo.search.propose.agent.splitting import split
from sgpo.search.propose.model.offers import Offers
from sgpo.search.propose.permissions import Permitted, enabled, idle_parts, named_by, owners, permits
from sgpo.search.propose.protocols import Bundle, Dropped, Intent, NothingWritten, Plan, Proposal, RoundSeed
from sgpo.text import listed, one_line
from sgpo_compiler import OPERATIONS, Graph, Request, Violation
from sgpo_compiler.compilation import spares_guards

_MOST_FAULTS = 20


class AgentPlanner:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._project = runtime, runtime.project
        self._config = runtime.project.config.search
        self._program, self._sessions = runtime.project.config.proposer.program, Sessions(runtime)

    def plan(self, evidence: Evidence, permitted: Permitted, seed: RoundSeed) -> Plan:
        offers = Offers.of(permitted, evidence.graph, self._config.designated)
        idle = partial(Plan, "agent", offers.level, evidence.diagnosis, ())
        if not offered(offers):
            return idle()
        self._runtime.progress.working(f"running {self._program}")
        told = briefing(self._project, evidence, offers, seed)
        try:
            work = self._sessions.work(evidence.parent.tree, told, seed)
        except NothingWritten as failure:
            return idle((Dropped("Run the proposer", Violation("unwritten", str(failure))),))
        return self._planned(evidence, offers.level, work)

    def _planned(self, evidence: Evidence, level: int, work: Work) -> Plan:
        graph, designated = evidence.graph, self._config.designated
        parts = split(graph.harness, self._project.files(work.tree), lambda r: not self._disabled(r, graph))
        faults = work.notes.faults[:_MOST_FAULTS]
        findings = [_finding(fault, evidence) for fault in faults]
        titles = {found: one_line(fault.title, 200) for found, fault in zip(findings, faults, strict=True)}
        intents, dropped = list[Intent](), list(parts.dropped)
        for request in parts.requests:
            owner = designated or owners(request.targets[0], graph)[0]
            if violation := self._disabled(request, graph) or _beyond(level, request, owner, graph):
                dropped.append(Dropped(request.summary, violation, request.targets, request))
            else:
                intents.append(_intent(request, titles, work.said, evidence))
                designated = owner
        if not intents and not dropped:
            dropped.append(Dropped("Run the proposer", Violation("declined", self._nothing(evidence, work))))
        lessons = tuple(one_line(lesson, 400) for lesson in work.notes.lessons if lesson.strip())[:MOST_LESSONS]
        update = {"findings": (*findings, *evidence.diagnosis.findings), "lessons": lessons}
        bundles = (Bundle(tuple(intents), _AsWritten()),) if intents else ()
        return Plan("agent", level, evidence.diagnosis.model_copy(update=update), bundles, tuple(dropped))

    def _disabled(self, request: Request, graph: Graph) -> Violation | None:
        """Why no round may make this edit. The compiler and the checker find every other reason."""
        guards = {agent.id for agent in graph.agents if agent.guard}
        if not spares_guards(request, guards):
            names = listed(target for target in request.targets if target in guards)
            return Violation("protected", f"{names} is a guard. Leave it, or name it in harness.editable_guards.")
        if idle := idle_parts(graph).intersection(named_by(request)):
            return Violation("unsent", f"No model was sent {listed(sorted(idle))} in any run. Edit a prompt that is.")
        if not enabled(request, self._config):
            return Violation("permission", f"search.operations does not enable {request.operation}.")
        if self._project.withheld and OPERATIONS[request.operation].quotes_tasks:
            return Violation("permission", f"Worked examples are not tried, because {self._project.withheld}")
        return None

    def _nothing(self, evidence: Evidence, work: Work) -> str:
        paths = self._project.repository.changed_paths(evidence.parent.tree, work.tree)
        done = f"changed nothing of the harness, only {listed(paths, 3)}" if paths else "changed no file"
        return f"{self._program} {done}." + (f" It said: {work.said}" if work.said else "")


class _AsWritten:
    """The requests already have their content. The program learns of a refusal from the next round's evidence."""

    def write(self, intents: Sequence[Intent], evidence: Evidence, seed: int) -> list[Proposal]:
        return [Proposal(intent.request, "agent") for intent in intents]


def _beyond(level: int, request: Request, designated: str, graph: Graph) -> Violation | None:
    if permits(level, request, designated, graph):
        return None
    limit = "no change to routes or to the set of agents" if request.scope == "structure" else f"only {designated}"
    return Violation("permission", f"Level {level} of search.schedule permits {limit}.")


def _finding(fault: Fault, evidence: Evidence) -> Finding:
    known, graph = {task.id for task in evidence.tasks}, evidence.graph
    return Finding(
        kind="requirement",
        agents=tuple(agent.id for agent in graph.agents if {agent.id, agent.name} & {*fault.targets}),
        objects=tuple(item.id for item in graph.objects if {item.id, item.name} & {*fault.targets}),
        text=one_line(fault.problem, 600),
        weight=1,
        tasks=tuple(id for id in fault.tasks if id in known),
    )


def _intent(request: Request, findings: Mapping[Finding, str], said: str, evidence: Evidence) -> Intent:
    """Its reason is the faults that name its target, or else those that name none, the last words or the diagnosis.

    `findings` gives each fault's title.
    """
    own = [found for found in findings if {*found.agents, *found.objects} & {*request.targets}]
    own = own or [found for found in findings if not found.agents and not found.objects]
    reason = one_line(" ".join(found.text for found in own), 600) or said or evidence.diagnosis.loss
    tasks = tuple(dict.fromkeys(task for found in own for task in found.tasks))
    return Intent(request, reason, tasks, tuple(own), title=next(filter(None, map(findings.get, own)), ""))
