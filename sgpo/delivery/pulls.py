"""A delivery as a pull request, which is opened once and then kept up to date."""

from __future__ import annotations

from functools import partial
from typing import Literal

from sgpo.budget import Limits, Spend
from sgpo.delivery.changes import with_passages
from sgpo.delivery.descriptions import describe_delivery, describe_unconfirmed
from sgpo.delivery.gating import announce_power, delivery_split
from sgpo.delivery.heads import for_review
from sgpo.delivery.offers import Delivery, Offer, delivery_attempt, gate_against_main, on_main, set_terms
from sgpo.delivery.reconciling import reconcile
from sgpo.delivery.spending import limits_of, within_budget
from sgpo.errors import InputError
from sgpo.forge.access import starts_no_checks
from sgpo.forge.api import Description, PullRequest
from sgpo.ledger.messages import restoring_message, revert_message
from sgpo.ledger.progress import Progress
from sgpo.ledger.records import Gated, Pull, Version
from sgpo.ledger.standing.carrying import CarriedEdits, carry_edits, report_dropped
from sgpo.ledger.standing.sharing import needs_workflow_permission
from sgpo.project.project import Directory, Project
from sgpo.state import State, holding
from sgpo_archive import PushRefused, Snapshot, carry_change, commit_tree, refs

_NO_CHECKS = (
    "On GitHub Enterprise Server, a pull request from the job's own token starts no checks. Close and reopen it to "
    "start them, or add the secret SGPO_FORGE_TOKEN."
)


def pr(
    revision: str | None = None,
    directory: Directory = ".",
    *,
    require: Literal["gain", "no-regression"] = "gain",
    objective: str | None = None,
    progress: Progress | None = None,
) -> Delivery:
    """Gate the incumbent, or any candidate or commit, and offer it as a pull request: a draft if inconclusive."""
    with holding(directory, "sgpo pr", progress, pulls=True) as state:
        set_terms(state, revision, require, objective)
        project = state.project()
        reconcile(state, project.branch, project.base)
        state.publish()
        announce_power(project, state.journal, state.progress)
        with within_budget(project, "a delivery"):
            return offer(state, revision, limits_of(project))


def offer(state: State, revision: str | None, limits: Limits) -> Delivery:
    if revision:
        state.sharing.require_public(state.journal, revision)
    gates, main = len(state.journal.all(Gated)), state.main()[1]
    try:
        delivery = _offered(state, revision, limits)
    except PushRefused as refusal:
        if not needs_workflow_permission(refusal) or state.main()[1] == main:
            raise
        state.progress.note("Main's workflows changed during the gate, so the edits are gated again on top of it.")
        for gate in (gated.result for gated in state.journal.all(Gated)[gates:]):
            limits = limits.after(Spend(rollouts=gate.rollouts, tokens=gate.tokens, cost=gate.cost))
        delivery = _offered(state, revision, limits)
    delivery_attempt(state).finish()
    return delivery


def _offered(state: State, revision: str | None, limits: Limits) -> Delivery:
    project, journal = state.project(), state.journal
    carried = on_main(state, project, revision)
    subject = _subject(state, revision, carried.version)
    pull = next((pull for pull in journal.open_pulls() if pull.subject == subject), None)
    there = state.remote.fetched(pull.branch) if pull else None
    shared = bool(pull and there and (pull.shared or there.commit != pull.head))
    place = partial(_in_pull, state, project, pull, there, shared) if pull and there else None
    delivery, offered = gate_against_main(state, project, carried, limits, place)
    head = offered.carried.version
    if delivery.verdict is None:
        if pull and not shared:
            _withdraw(state, pull)
        return delivery
    # A failed gate opens nothing, and replaces no other edits. But a pull request must not keep a stale pass or veto.
    vetoed = pull and journal.vetoes.keys() & pull.edits
    outdated = pull and (shared or vetoed or set(head.edits) <= {*pull.edits, *pull.trim.idle})
    if delivery.verdict == "fail" and not outdated:
        return delivery
    if pull and delivery.gate and delivery.gate.split != delivery_split(delivery.gate.require):
        # It was not confirmed, and so not trimmed either: the branch must not get it.
        if vetoed and not shared:
            _withdraw(state, pull)
        elif pull.number:
            edits = [journal.candidates[id] for id in pull.edits]
            state.forge.update(state.forge.get(pull.number), describe_unconfirmed(edits, delivery.gate))
            return delivery.model_copy(update={"url": pull.url, "number": pull.number, "draft": True})
        return delivery
    planned = Pull(
        branch=pull.branch if pull else new_branch(state, head.edits[-1] if head.edits else head.commit[:8]),
        subject=subject,
        state="open",
        number=pull.number if pull else None,
        url=pull.url if pull else None,
        base=project.base.commit,
        head=head.commit,
        edits=head.edits,
        shared=shared,
        trim=offered.trim,
    )
    description = describe_delivery(project, journal, delivery, shared=shared)
    opened = publish_pull(state, planned, project.branch, description)
    if opened is None:
        return Delivery(verdict=None, branch=project.branch)
    return delivery.model_copy(update={"url": opened.url, "number": opened.number, "draft": description.draft})


def new_branch(state: State, name: str) -> str:
    """A name that no earlier pull request had, since a forge would take the new one for that one."""
    names = (f"{refs.PULLS}{name}{f'-{n}' if n > 1 else ''}" for n in range(1, len(state.journal.pulls) + 2))
    return next(name for name in names if name not in state.journal.pulls)


def publish_pull(state: State, pull: Pull, base: str, description: Description) -> PullRequest | None:
    """Push the branch, then open or update. Each step is in the ledger before the next, so any can be done again."""
    journal, forge = state.journal, state.forge
    known, there = journal.pulls.get(pull.branch), state.remote.fetched(pull.branch)
    if known is None and there and not _all_ours(state, pull.base, there):
        raise InputError(f"{state.remote.name} already has a branch {pull.branch} with other commits. Rename it.")
    pull = pull.later(head=for_review(state, pull.head, [pull.base, *([there.commit] if there else [])], base))
    if starts_no_checks(state.workspace):
        state.progress.warn(_NO_CHECKS)
        description = description.model_copy(update={"body": f"> {_NO_CHECKS}\n\n{description.body}"})
    if not state.remote.push({pull.branch: pull.head}):
        raise InputError(f"Someone pushed to {pull.branch} just now, and it was left as it is. Run `sgpo pr` again.")
    if known is None or known.later(time=pull.time) != pull:
        journal.add(pull)
        journal.write(f"Push {pull.branch}")
    if pull.number:
        seen = forge.get(pull.number)
        forge.update(seen, description)
        return seen
    opened = forge.open(pull.branch, base, description)
    journal.add(pull.later(number=opened.number, url=opened.url) if opened else pull.later(state="withdrawn"))
    journal.write(f"Open {pull.branch}")
    return opened


def _all_ours(state: State, base: str, there: Snapshot) -> bool:
    """Whether a branch is what an attempt left that died between its push and its record."""
    return all("\nSgpo-" in message for _, message in state.repository.history(f"{base}..{there.commit}"))


def _subject(state: State, revision: str | None, version: Version) -> str:
    standing = state.journal.standing
    if revision is None or (version.edits and standing and version.edits[-1:] == standing.incumbent.edits[-1:]):
        return standing.subject if standing else "incumbent"
    return version.edits[-1] if version.edits else state.repository.snapshot(revision).commit


def _withdraw(state: State, pull: Pull) -> None:
    if pull.number:
        state.forge.close(pull.number, "Closed by sgpo: these edits are on main, conflict with it, or were vetoed.")
        state.progress.note(f"Closed {pull.url}, which has nothing left to offer.")
    state.journal.add(pull.later(state="withdrawn"))
    state.journal.write(f"Withdraw {pull.branch}")


def _in_pull(state: State, project: Project, pull: Pull, there: Snapshot, shared: bool, wanted: Offer) -> Offer:
    """An offer as the open pull request would hold it."""
    repository, carried = state.repository, wanted.carried
    if not shared:
        # If nothing has changed, a new push would only dismiss approvals.
        same = (there.tree, pull.base) == (carried.version.tree, project.base.commit)
        version = Version(commit=there.commit, tree=there.tree, edits=pull.edits) if same else carried.version
        return Offer(CarriedEdits(version, carried.dropped), wanted.trim)
    carried = _on_top(state, project, pull, there, carried)
    head = carried.version
    if wanted.trim.restored and set(head.edits) - set(pull.edits):
        tree = with_passages(repository, project.base.tree, head.tree, wanted.trim, project.settings) or head.tree
        if tree != head.tree:
            commit = commit_tree(repository, tree, [head.commit], restoring_message(wanted.trim.restored)).commit
            carried = CarriedEdits(Version(commit=commit, tree=tree, edits=head.edits), carried.dropped)
    return Offer(carried, wanted.trim)


def _on_top(state: State, project: Project, pull: Pull, there: Snapshot, wanted: CarriedEdits) -> CarriedEdits:
    """A branch that someone else has committed to, brought up to date by further commits alone."""
    repository, journal, main, head = state.repository, state.journal, project.base, there
    fork = repository.snapshot(repository.merge_base(main.commit, there.commit) or pull.base)
    if fork.commit != main.commit:
        merged = carry_change(repository, fork.tree, main.tree, there.tree)
        if merged.conflicts:
            raise InputError(
                f"{pull.url or pull.branch} has someone's commits and conflicts with {project.branch} in "
                f"{', '.join(merged.conflicts)}. sgpo leaves it alone: resolve the conflict there, or close it."
            )
        head = commit_tree(repository, merged.tree, [there.commit, main.commit], f"Merge {project.branch}\n")
    kept = list(pull.edits)
    for edit in (journal.candidates[id] for id in reversed(pull.edits) if id not in wanted.version.edits):
        merged = carry_change(repository, edit.tree or "", edit.parent.tree, head.tree)
        if journal.delivered([edit.id], main.commit):
            kept.remove(edit.id)
        elif merged.conflicts or edit.id in wanted.dropped:
            state.progress.warn(f"{edit.id} stays in the pull request, because someone has built on it.")
        else:
            kept.remove(edit.id)
            reason = journal.vetoes.get(edit.id, "The best harness no longer has it.")
            message = revert_message(edit.commit or "", [edit], reason)
            head = head if merged.tree == head.tree else commit_tree(repository, merged.tree, [head.commit], message)
    added = carry_edits(journal, wanted.version.edits, head, pull.edits)
    report_dropped(journal, added, state.progress)
    version = added.version.model_copy(update={"edits": (*kept, *added.version.edits)})
    return CarriedEdits(version, {id: why for id, why in (wanted.dropped | added.dropped).items() if id not in kept})
