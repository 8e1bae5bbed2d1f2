"""What both kinds of delivery share: the edits on today's main, and the gate's word on them."""

from __future__ import annotations

from collections.abc import Iterable

from sgpo.budget import Limits
from sgpo.delivery.gating import default_split, delivery_rule, run_gate
from sgpo.errors import InputError
from sgpo.history.journal import Journal
from sgpo.history.records import Frozen, GateResult, Verdict, Version
from sgpo.history.views import Edit, edits_named, find_version
from sgpo.project import Project
from sgpo.runtime import running
from sgpo.standing.carrying import Carried, carry, report_dropped, until_veto
from sgpo.state import State
from sgpo_archive import carry_change, commit_tree, refs
from sgpo_compiler import edit_size


class Delivery(Frozen):
    verdict: Verdict | None
    """None if there was nothing to deliver."""
    branch: str
    commit: str | None = None
    """The new commit on main, after a merge."""
    url: str | None = None
    """The pull request that was opened or updated."""
    number: int | None = None
    draft: bool = False
    edits: tuple[Edit, ...] = ()
    dropped: tuple[Edit, ...] = ()
    gate: GateResult | None = None
    changed_lines: int = 0
    added_characters: int = 0
    diff: str = ""


def on_main(state: State, project: Project, revision: str | None) -> Carried:
    """What `revision`, or else the incumbent, adds to main, as one commit for each edit on top of it."""
    carried = _carried(project, state.journal, revision)
    report_dropped(state.journal, carried, state.progress)
    if touched := project.protected(project.base.tree, carried.version.tree):
        raise InputError(
            f"{revision or refs.INCUMBENT} changes what is protected: {', '.join(touched)}. sgpo will not deliver it. "
            f"See what it scores with `sgpo gate {project.branch} {carried.version.commit[:8]}`, and merge it yourself."
        )
    return carried


def weigh(state: State, project: Project, carried: Carried, limits: Limits) -> Delivery:
    """Gate a version against main. The result says everything but where it was delivered."""
    journal, main, head = state.journal, project.base, carried.version
    if head.tree == main.tree:
        return Delivery(verdict=None, branch=project.branch, dropped=edits_named(journal, carried.dropped))
    rule = delivery_rule(project)
    with running(project, state.progress, limits) as runtime:
        result = run_gate(runtime, journal, head.snapshot, default_split(rule), rule)
    known = set(journal.vetoes)
    journal.write(f"Gate {head.commit[:8]}: {result.verdict}")
    if vetoed := [id for id in head.edits if id in journal.vetoes.keys() - known]:
        raise InputError(f"{vetoed[0]} was vetoed during the gate, so nothing was delivered. Run the command again.")
    return described(journal, project, result, head.edits, carried.dropped)


def described(
    journal: Journal, project: Project, gate: GateResult, edits: Iterable[str], dropped: Iterable[str]
) -> Delivery:
    before, after = (project.repository.snapshot(commit).tree for commit in (gate.base, gate.head))
    diff = project.repository.diff(before, after)
    size = edit_size(project.files(before), project.files(after), diff)
    return Delivery(
        verdict=gate.verdict,
        branch=project.branch,
        edits=edits_named(journal, edits),
        dropped=edits_named(journal, dropped),
        gate=gate,
        changed_lines=size.lines,
        added_characters=size.characters,
        diff=diff.decode(errors="replace"),
    )


def _carried(project: Project, journal: Journal, revision: str | None) -> Carried:
    main = project.base
    if revision is None:
        if journal.standing is None:
            raise InputError("There is nothing to deliver: no search has run here. Start one with `sgpo run`.")
        edits = until_veto(journal, journal.standing.incumbent.edits)
        return carry(journal, edits, main, journal.delivered(edits, main.commit), project.protected)
    named = journal.candidates.get(revision)
    if named and not named.valid:
        raise InputError(f"{revision} is {named.status}, so it cannot be delivered. `sgpo show {revision}` says why.")
    version = find_version(journal, revision)
    if version is None:
        return Carried(_foreign(project, revision), {})
    if vetoed := [id for id in version.edits if id in journal.vetoes]:
        raise InputError(
            f"{revision} has the vetoed edit {vetoed[0]} ({journal.vetoes[vetoed[0]]}). "
            f"To take it all the same, use git: `sgpo show {vetoed[0]}` has its commit."
        )
    return carry(journal, version.edits, main, journal.delivered(version.edits[:-1], main.commit), project.protected)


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
