"""What both kinds of delivery share: the edits on today's main, and the gate's word on them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

from pydantic import Field

from sgpo.budget import Limits
from sgpo.delivery.asking import Question, confirming_tasks
from sgpo.delivery.comparing import in_era
from sgpo.delivery.gating import (
    check_requirement,
    delivery_rule,
    delivery_split,
    gate_rollouts,
    question_key,
    record,
    run_gate,
    validation_looks,
)
from sgpo.delivery.trimming import Trimmer, trimmed
from sgpo.errors import InputError
from sgpo.ledger.attempt import Attempt
from sgpo.ledger.journal import Journal
from sgpo.ledger.records import (
    Candidate,
    Frozen,
    Gated,
    GateResult,
    Migration,
    Standing,
    Trim,
    Verdict,
    Version,
)
from sgpo.ledger.standing.carrying import CarriedEdits, carry_edits, report_dropped, until_veto
from sgpo.ledger.views import Edit, edits_named, find_version
from sgpo.project.project import Project
from sgpo.runtime import Runtime, running
from sgpo.state import State
from sgpo_archive import Snapshot, carry_change, commit_tree, refs
from sgpo_compiler import Passage, edit_size, removed_passages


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
    idle: tuple[str, ...] = ()
    """The ids of the edits that were left out for want of effect."""
    shares: dict[str, float] = Field(default_factory=dict)
    """By edit, how much lower the validation score is without it, where that was measured."""
    removed: tuple[Passage, ...] = ()
    """The text that leaves main."""
    restored: tuple[Passage, ...] = ()
    """The text that the edits removed, and that stays since its removal gains nothing."""
    gate: GateResult | None = None
    changed_lines: int = 0
    added_characters: int = 0
    diff: str = ""


def set_terms(state: State, revision: str | None, require: str, objective: str | None) -> None:
    """Unless an objective is given, edits are judged by the one that they were made for."""
    check_requirement(require)
    if require != "gain" and objective not in (None, "score"):
        raise InputError(f"no-regression asks for no gain, in {objective} or otherwise. Leave out one of the two.")
    journal, standing = state.journal, state.journal.standing
    if revision:
        version = find_version(journal, revision) if _may_be_delivered(journal, revision) else None
        standing = _standing_behind(journal, version.edits[-1]) if version and version.edits else None
    state.require = require
    if require != "gain" or (standing and standing.migration):
        state.objective = "score"
    else:
        state.objective = objective or (standing.objective if standing else None)


def _may_be_delivered(journal: Journal, revision: str) -> bool:
    return revision not in journal.candidates or journal.candidates[revision].valid


def _standing_behind(journal: Journal, edit: str) -> Standing | None:
    """That with which the edit's run began."""
    return journal.start_of(journal.candidates[edit].run)


def on_main(state: State, project: Project, revision: str | None) -> CarriedEdits:
    """What `revision`, or else the incumbent, adds to main, as one commit for each edit on top of it."""
    carried = _carried(project, state.journal, revision)
    report_dropped(state.journal, carried, state.progress)
    unrepaired = _unrepaired(project, state.journal, carried.version)
    if touched := project.protected((unrepaired[1] if unrepaired else project.base).tree, carried.version.tree):
        raise InputError(
            f"{revision or refs.INCUMBENT} changes what is protected: {', '.join(touched)}. sgpo will not deliver it. "
            f"See what it scores with `sgpo gate {project.branch} {carried.version.commit[:8]}`, and merge it yourself."
        )
    return carried


@dataclass(frozen=True)
class Offer:
    """What is gated against main."""

    carried: CarriedEdits
    trim: Trim = field(default_factory=Trim)
    name: str = ""
    """Of the untrimmed version, if a no to this offer is a no to that."""


def gate_against_main(
    state: State, project: Project, carried: CarriedEdits, limits: Limits, place: Callable[[Offer], Offer] | None = None
) -> tuple[Delivery, Offer]:
    """Confirm a version on the validation tasks, leave out what earns nothing, and gate the rest against main.

    `place` may put that rest somewhere else first. The result says everything but where it was delivered.
    """
    journal, known = state.journal, set(state.journal.vetoes)
    unrepaired = _unrepaired(project, journal, carried.version)
    rule = delivery_rule(project, "no-regression" if unrepaired else state.require)
    offer, gated = Offer(carried), None
    if carried.version.tree == project.base.tree and not place:
        return Delivery(verdict=None, branch=project.branch, dropped=edits_named(journal, carried.dropped)), offer
    with running(project, state.progress, limits) as runtime:
        attempt = delivery_attempt(state).token
        question = Question(carried.version.snapshot, delivery_split(rule), rule, unrepaired=unrepaired)
        if rule != "admission" and carried.version.tree != project.base.tree:
            name = question_key(runtime, question, ("validation", "test"))
            with runtime.meter.reserving(gate_rollouts(project, "test")):
                offer, gated = _earned(runtime, journal, carried, question, name, attempt)
        if gated is None:
            offer = replace(place(offer), name=offer.name) if place else offer
            if offer.carried.version.tree == project.base.tree:
                return Delivery(
                    verdict=None, branch=project.branch, dropped=edits_named(journal, carried.dropped)
                ), offer
            gated = run_gate(runtime, journal, replace(question, head=offer.carried.version.snapshot), attempt)
    head = offer.carried.version
    record(journal, gated.model_copy(update={"offer": offer.name, "trim": offer.trim}))
    journal.write(f"Gate {head.commit[:8]}: {gated.result.verdict}")
    if vetoed := [id for id in head.edits if id in journal.vetoes.keys() - known]:
        raise InputError(f"{vetoed[0]} was vetoed during the gate, so nothing was delivered. Run the command again.")
    return described(journal, project, gated.result, head.edits, offer.carried.dropped, offer.trim), offer


def delivery_attempt(state: State) -> Attempt:
    """It lasts until a delivery has come to its end, so that one which is resumed keeps its rollouts."""
    return Attempt(state.repository.local_dir, "pr" if state.pulls else "merge")


def delivery_rollouts(project: Project, journal: Journal, edits: Sequence[Candidate]) -> int:
    """About what the first looks of a delivery cost, if it has these edits and one more."""
    rule = delivery_rule(project)
    rewrites = sum(edit.operation == "rewrite" for edit in edits)
    passes = 2 + (len(edits) + 1 if edits else 0) + 2 * rewrites if rule == "gain" else 0
    validation = len(project.tasks.split("validation")) * validation_looks(project, journal)[0]
    if project.config.search.unit:
        passes, validation = 2, len(confirming_tasks(project)) * validation_looks(project, journal)[0]
    unrepaired = len(project.tasks.split("test")) * project.config.replay.repeats * any(e.swaps_model for e in edits)
    return gate_rollouts(project, delivery_split(rule)) + passes * validation + unrepaired


def _unrepaired(project: Project, journal: Journal, version: Version) -> tuple[Migration, Snapshot] | None:
    """If the version is a migration's: which, and main with nothing changed but the model."""
    swap = journal.model_swap(version.edits)
    standing = _standing_behind(journal, swap.id) if swap else None
    if not (swap and standing and standing.migration):
        return None
    snapshot = carry_edits(journal, [swap.id], project.base, ()).version.snapshot
    return Migration(old=standing.migration.old, new=standing.migration.new), snapshot


def _earned(
    runtime: Runtime, journal: Journal, carried: CarriedEdits, question: Question, name: str, attempt: str
) -> tuple[Offer, Gated | None]:
    """The part of a version that helps on the validation tasks. If none does, the version and the gate that says so."""
    project, version = runtime.project, carried.version
    earlier = next((gated for gated in reversed(journal.current_gates()) if gated.offer == name), None)
    if earlier and earlier.result.verdict != "pass":
        # Another confirmation or another trim would be another question, and could turn that no into a yes.
        if earlier.result.split != "test":
            same = {"base": project.base.commit, "head": version.commit, "rollouts": 0, "tokens": 0, "cost": 0}
            return Offer(carried, earlier.trim, name), _amended(earlier, **same)
        rest = trimmed(project, journal, version, earlier.trim) or version
        return Offer(CarriedEdits(rest, carried.dropped), earlier.trim, name), None
    if question.require == "no-regression" and not question.unrepaired:
        return _as_chosen(runtime, journal, carried, name, attempt), None
    confirming = replace(question, split="validation", purpose="confirm")
    if project.config.search.unit:
        return _longest_saving(runtime, journal, carried, confirming, name, attempt)
    confirmed = run_gate(runtime, journal, confirming, attempt)
    if confirmed.result.verdict != "pass":
        return Offer(carried, Trim(idle=version.edits), name), confirmed
    trimmer = Trimmer(runtime, journal, version, confirmed.result.key)
    with in_era(runtime, attempt):
        trim = trimmer.run()
    rest = trimmed(project, journal, version, trim) or version
    if rest.tree != project.base.tree:
        if trimmer.cut_short:
            runtime.progress.warn(f"search.{trimmer.cut_short} did not pay for testing every part, so some stay out.")
        return Offer(CarriedEdits(rest, carried.dropped), trim, "" if trimmer.cut_short else name), None
    if trimmer.cut_short:
        raise trimmer.cut_short
    spend, reason = runtime.meter.spend, "no part of it helps enough on the validation tasks to earn its place"
    paid = {"rollouts": spend.rollouts, "tokens": spend.tokens, "cost": spend.cost}
    return Offer(carried, trim, name), _amended(confirmed, verdict="fail", reasons=(reason,), **paid)


def _as_chosen(runtime: Runtime, journal: Journal, carried: CarriedEdits, name: str, attempt: str) -> Offer:
    """With no gain required every edit stays. Text that a search for a higher score lost on the way goes back."""
    version = carried.version
    standings = [_standing_behind(journal, id) for id in version.edits]
    if not any(standing and standing.objective == "score" for standing in standings):
        return Offer(carried, name=name)
    with in_era(runtime, attempt):
        trim = Trimmer(runtime, journal, version, name).run(every_edit=True)
    rest = trimmed(runtime.project, journal, version, trim) or version
    return Offer(CarriedEdits(rest, carried.dropped), trim, name)


def _longest_saving(
    runtime: Runtime, journal: Journal, carried: CarriedEdits, confirming: Question, name: str, attempt: str
) -> tuple[Offer, Gated | None]:
    """A search cuts until the score nearly gives way, so its last rounds are given up until the rest is confirmed."""
    version, refusal = carried.version, None
    rounds = [journal.candidates[id].round for id in version.edits]
    for kept in (n for n in range(len(rounds), -1, -1) if n == len(rounds) or (n and rounds[n - 1] != rounds[n])):
        trim = Trim(idle=version.edits[kept:])
        if rest := trimmed(runtime.project, journal, version, trim):
            confirmed = run_gate(runtime, journal, replace(confirming, head=rest.snapshot), attempt)
            if confirmed.result.verdict == "pass":
                return Offer(CarriedEdits(rest, carried.dropped), trim, name), None
            refusal = refusal or confirmed
    return Offer(carried, Trim(idle=version.edits), name), refusal


def _amended(gated: Gated, **changes: object) -> Gated:
    return gated.model_copy(update={"result": gated.result.model_copy(update=changes)})


def described(
    journal: Journal, project: Project, gate: GateResult, edits: Iterable[str], dropped: Iterable[str], trim: Trim
) -> Delivery:
    before, after = (project.repository.snapshot(commit).tree for commit in (gate.base, gate.head))
    diff = project.repository.diff(before, after)
    size = edit_size(project.files(before), project.files(after), diff)
    removed = removed_passages(project.graph(before), project.graph(after))
    return Delivery(
        verdict=gate.verdict,
        branch=project.branch,
        edits=edits_named(journal, edits),
        dropped=edits_named(journal, dropped),
        idle=trim.idle,
        shares=trim.shares,
        removed=removed,
        restored=tuple(passage for passage in trim.restored if passage not in removed),
        gate=gate,
        changed_lines=size.lines,
        added_characters=size.characters,
        diff=diff.decode(errors="replace"),
    )


def _carried(project: Project, journal: Journal, revision: str | None) -> CarriedEdits:
    main = project.base
    if revision is None:
        if journal.standing is None:
            raise InputError("There is nothing to deliver: no search has run here. Start one with `sgpo run`.")
        edits = until_veto(journal, journal.standing.incumbent.edits)
        return carry_edits(journal, edits, main, journal.settled(edits, main.commit), project.protected)
    named = journal.candidates.get(revision)
    if named and not named.valid:
        raise InputError(f"{revision} is {named.status}, so it cannot be delivered. `sgpo show {revision}` says why.")
    version = find_version(journal, revision)
    if version is None:
        return CarriedEdits(_foreign(project, revision), {})
    if vetoed := [id for id in version.edits if id in journal.vetoes]:
        raise InputError(
            f"{revision} has the vetoed edit {vetoed[0]} ({journal.vetoes[vetoed[0]]}). "
            f"To take it all the same, lift the veto with `sgpo allow {vetoed[0]}`."
        )
    return carry_edits(
        journal, version.edits, main, journal.settled(version.edits[:-1], main.commit), project.protected
    )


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
