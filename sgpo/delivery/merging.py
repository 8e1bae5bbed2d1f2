"""A delivery: the edits on today's main, the gate, and one commit."""

from __future__ import annotations

from sgpo.budget import Limits
from sgpo.delivery.gating import announce_power, default_split, run_gate
from sgpo.errors import InputError
from sgpo.history.carrying import Carried, carry, dropped_notice
from sgpo.history.journal import Journal
from sgpo.history.records import Delivered, Frozen, GateResult, Requirement, Verdict, Version
from sgpo.history.views import Edit, edits_named, find_version
from sgpo.messages import delivery_message
from sgpo.progress import Progress
from sgpo.project import Directory, Project, Workspace
from sgpo.runtime import running
from sgpo_archive import carry_change, commit_tree, locked, refs
from sgpo_compiler import protected_changes
from sgpo_compiler.checker.size import measure


class Delivery(Frozen):
    verdict: Verdict | None
    """None if there was nothing to deliver."""
    branch: str
    commit: str | None = None
    """The new commit on main, if the gate passed."""
    edits: tuple[Edit, ...] = ()
    dropped: tuple[Edit, ...] = ()
    gate: GateResult | None = None
    changed_lines: int = 0
    added_characters: int = 0
    diff: str = ""


def merge(revision: str | None = None, directory: Directory = ".", *, progress: Progress | None = None) -> Delivery:
    """Gate the incumbent, or any candidate or commit, against main, and merge it if it passes."""
    workspace, progress = Workspace.at(directory), progress or Progress()
    project = Project.on_main(workspace)
    refs.ensure_state_can_move(workspace.repository)
    with locked(workspace.repository, "sgpo merge"):
        if delivery_rule(project) == "gain":
            announce_power(project, progress)
        return deliver(project, Journal(workspace.repository), revision, Limits(), progress)


def delivery_rule(project: Project) -> Requirement:
    return "admission" if project.config.search.preset == "paper" else "gain"


def deliver(project: Project, journal: Journal, revision: str | None, limits: Limits, progress: Progress) -> Delivery:
    repository, main, branch = project.repository, project.base, project.branch
    carried = _on_main(project, journal, revision)
    for id, files in carried.dropped.items():
        progress.warn(dropped_notice(journal, id, files))
    head, dropped = carried.version, edits_named(journal, list(carried.dropped))
    if head.tree == main.tree:
        return Delivery(verdict=None, branch=branch, dropped=dropped)
    old, new = project.files(main.tree), project.files(head.tree)
    if touched := protected_changes(old, new, project.settings):
        raise InputError(
            f"{revision or refs.INCUMBENT} changes what is protected: {', '.join(touched)}. sgpo will not merge it. "
            f"See what it scores with `sgpo gate {branch} {head.commit[:12]}`, and merge it yourself."
        )
    refs.ensure_can_advance(repository, branch, main.commit, head.commit)

    rule = delivery_rule(project)
    with running(project, progress, limits) as runtime:
        result = run_gate(runtime, journal, head.snapshot, default_split(rule), rule)
    journal.write(f"Gate {head.commit[:8]}: {result.verdict}")

    diff = repository.diff(main.tree, head.tree)
    size = measure(old, new, repository.changed_paths(main.tree, head.tree), diff)
    commit = None
    if result.verdict == "pass":
        message = delivery_message([journal.candidates[id] for id in head.edits], result, size.lines)
        commit = commit_tree(repository, head.tree, [main.commit], message).commit
        refs.advance(repository, branch, main.commit, commit)
        journal.add(
            Delivered(branch=branch, base=main.commit, commit=commit, edits=head.edits, dropped=tuple(carried.dropped))
        )
        journal.write(f"Deliver {commit[:8]} to {branch}")
    return Delivery(
        verdict=result.verdict,
        branch=branch,
        commit=commit,
        edits=edits_named(journal, head.edits),
        dropped=dropped,
        gate=result,
        changed_lines=size.lines,
        added_characters=size.characters,
        diff=diff.decode(errors="replace"),
    )


def _on_main(project: Project, journal: Journal, revision: str | None) -> Carried:
    """What `revision` adds, as commits on top of main."""
    main = project.base
    if revision is None:
        if journal.standing is None:
            raise InputError("There is nothing to merge: no search has run here. Start one with `sgpo run`.")
        edits = journal.standing.incumbent.edits
        return carry(journal, edits, main, journal.delivered(edits, main.commit))
    named = journal.candidates.get(revision)
    if named and not named.valid:
        raise InputError(f"{revision} is {named.status}, so it cannot be merged. `sgpo show {revision}` says why.")
    if version := find_version(journal, revision):
        return carry(journal, version.edits, main, journal.delivered(version.edits[:-1], main.commit))
    return Carried(_foreign(project, revision), {})


def _foreign(project: Project, revision: str) -> Version:
    """A commit that no search made, such as one from `sgpo edit`."""
    repository, main = project.repository, project.base
    snapshot = repository.snapshot(revision)
    fork = repository.merge_base(main.commit, snapshot.commit)
    if fork is None:
        raise InputError(f"{revision} shares no history with {project.branch}. Name a candidate from `sgpo log`.")
    merged = carry_change(repository, repository.snapshot(fork).tree, snapshot.tree, main.tree)
    if merged.conflicts:
        raise InputError(f"{revision} conflicts with {project.branch} in {', '.join(merged.conflicts)}. Rebase it.")
    if fork != main.commit:
        snapshot = commit_tree(repository, merged.tree, [main.commit], f"Carry {snapshot.commit} onto main\n")
    return Version(commit=snapshot.commit, tree=snapshot.tree)
