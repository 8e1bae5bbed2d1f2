"""From a request to a candidate: write, compile, check, commit, vet. Each stage has its own verdict."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from sgpo.digests import digest
from sgpo.disclosure import Disclosure
from sgpo.editing import check_trees
from sgpo.ledger.journal import Journal
from sgpo.ledger.messages import edit_message, summarize
from sgpo.ledger.records import Candidate, Stage, StageVerdict, Version
from sgpo.ledger.standing.vetoes import repeated_veto, vetoed_original
from sgpo.project.project import Project
from sgpo.replay.checks import failed_checks
from sgpo.replay.replayer import Plan
from sgpo.replay.scorebook import Scorebook
from sgpo.replay.traces import agents_in
from sgpo.runtime import Runtime
from sgpo.search.propose.protocols import Dropped, Proposal
from sgpo.text import inert, one_line, title
from sgpo_archive import commit_tree, write_tree
from sgpo_compiler import EditRefused, Graph, Request, RequestError, Violation, compile_edit, edit_size
from sgpo_compiler.differences import differences

_STATIC_STAGES: dict[str, Stage] = {"load": "load", "reference": "reference"}


def blank_candidate(
    request: Request, parent: Version, *, run: int, round: int, place: int, author: str, reason: str
) -> Candidate:
    return Candidate(
        id=f"r{round}-{digest(place, parent.tree, request.model_dump())[:5]}",
        run=run,
        round=round,
        author=author,
        category=request.category,
        operation=request.operation,
        targets=request.targets,
        content=request.content,
        content_digest=digest(request.content),
        summary=summarize(request),
        reason=reason,
        parent=parent,
        status="unwritten",
    )


def dropped_candidate(dropped: Dropped, parent: Version, *, run: int, round: int, place: int, author: str) -> Candidate:
    if dropped.request:
        blank = blank_candidate(dropped.request, parent, run=run, round=round, place=place, author=author, reason="")
    else:
        blank = Candidate(
            id=f"r{round}-{digest(place, parent.tree, dropped.summary)[:5]}",
            run=run,
            round=round,
            author=author,
            category="free-edit",
            operation="edit",
            targets=tuple(map(one_line, dropped.targets)),
            content_digest=digest({}),
            summary=inert(dropped.summary),
            parent=parent,
            status="unwritten",
        )
    if dropped.violation.kind in ("unwritten", "declined"):
        return judged(blank, "write", [dropped.violation], status="unwritten")
    return judged(judged(blank, "write", ()), "check", [dropped.violation])


def judged(candidate: Candidate, stage: Stage, violations: Sequence[Violation], **changes: Any) -> Candidate:
    """The candidate after one stage. Any violation makes it invalid."""
    verdict: StageVerdict = "fail" if violations or candidate.verdicts.get(stage) == "fail" else "pass"
    found = (*candidate.violations, *(Violation(v.kind, one_line(v.message, 1000)) for v in violations))
    update = {"verdicts": {**candidate.verdicts, stage: verdict}, "violations": found}
    return candidate.model_copy(update={**update, "status": "invalid" if found else "unscored", **changes})


def build(runtime: Runtime, journal: Journal, candidate: Candidate, proposal: Proposal, start: Version) -> Candidate:
    """Compile and check a proposal, and commit it if it passes. Nothing of the user's is run.

    The caps also hold for all that has changed since `start`, where its bundle begins.
    """
    project, parent = runtime.project, candidate.parent
    repository, tree = project.repository, proposal.tree
    if proposal.unwritten:
        return judged(candidate, "write", [proposal.unwritten], status="unwritten")
    candidate = judged(candidate, "write", ())
    if proposal.verified == "fail":
        return judged(candidate, "verify", [Violation("verify", "The verifier says that it misses the weakness.")])
    if proposal.verified:
        candidate = candidate.model_copy(update={"verdicts": {**candidate.verdicts, "verify": proposal.verified}})
    if tree is None:
        try:
            patch = compile_edit(project.files(parent.tree), proposal.compiled_as or proposal.request, project.settings)
        except EditRefused as refused:
            return judged(candidate, "compile", refused.violations)
        except RequestError as error:
            return judged(candidate, "compile", [Violation("content", str(error))])
        tree, candidate = write_tree(repository, parent.tree, patch), judged(candidate, "compile", ())

    result = check_trees(repository, parent.tree, tree, proposal.request, project.settings, Disclosure.of(project))
    violations = [v for v in result.violations if v.kind not in runtime.overrides.ignored_violations]
    violations = violations or _over_the_caps(project, start.tree, parent.tree, tree)
    if not violations and (vetoed := repeated_veto(journal, parent.tree, tree) or vetoed_original(journal, candidate)):
        violations = [Violation("vetoed", f"It repeats {vetoed}, which was vetoed: {journal.vetoes[vetoed]}")]
    size = {
        "changed": result.changed,
        "changed_lines": result.changed_lines,
        "added_characters": result.added_characters,
    }
    candidate = judged(candidate, "check", [v for v in violations if v.kind not in _STATIC_STAGES], **size)
    for kind, stage in _STATIC_STAGES.items():
        candidate = judged(candidate, stage, [violation for violation in violations if violation.kind == kind])
    if not candidate.valid:
        return candidate
    graph = project.graph(tree)
    if not candidate.title and (said := differences(project.graph(parent.tree), graph)):
        candidate = candidate.model_copy(update={"title": title(project.secrets.hide(said[0]))})
    commit = commit_tree(repository, tree, [parent.commit], project.secrets.hide(edit_message(candidate))).commit
    before, after = project.graph(parent.tree).harness, graph.harness
    prompts = tuple(sorted(key for key in after.guesses if before.prose.get(key) != after.prose[key]))
    return candidate.model_copy(update={"commit": commit, "tree": tree, "length": _length(graph), "prompts": prompts})


def _over_the_caps(project: Project, start: str, parent: str, tree: str) -> list[Violation]:
    if start == parent:
        return []
    size = edit_size(project.files(start), project.files(tree), project.repository.diff(start, tree))
    caps = (
        ("line-cap", "changed lines", size.lines, project.settings.max_changed_lines),
        ("character-cap", "added characters", size.characters, project.settings.max_added_characters),
    )
    return [
        Violation(kind, f"With the edits before it, it makes {count} {unit} and the cap is {cap}. Make it smaller.")
        for kind, unit, count, cap in caps
        if count > cap
    ]


def _length(graph: Graph) -> int:
    return sum(len(agent.instruction or "") for agent in graph.agents) + sum(len(item.text) for item in graph.objects)


def vet(runtime: Runtime, scorebook: Scorebook, candidate: Candidate, prompted_by: Plan) -> Candidate:
    """The checks that run the candidate: it loads, the safety checks pass, and a new agent is really invoked."""
    project, snapshot = runtime.project, candidate.snapshot
    if reason := runtime.replayer.load_failure(snapshot.tree):
        return judged(candidate, "load", [Violation("load", f"The harness does not load: {reason}")])
    failures = failed_checks(project, runtime.exports, snapshot.tree)
    if project.config.checks.commands:
        candidate = judged(candidate, "safety", [Violation("safety", failure) for failure in failures])
    graph = project.graph(snapshot.tree)
    added = {agent.id for agent in graph.agents} - {agent.id for agent in project.graph(candidate.parent.tree).agents}
    if failures or candidate.operation != "add-agent":
        return candidate
    rollouts = scorebook.rollouts(snapshot, prompted_by, f"{candidate.id}: is the new agent invoked?")
    seen = {id for rollout in rollouts for id in agents_in(rollout.trace, graph)}
    if not seen:
        return candidate.model_copy(update={"verdicts": {**candidate.verdicts, "invocation": "unknown"}})
    idle = [Violation("invocation", f"{id} is never invoked on the tasks that prompted it.") for id in added - seen]
    return judged(candidate, "invocation", idle)
