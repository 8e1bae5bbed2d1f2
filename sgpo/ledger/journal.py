"""The ledger as typed records: read once, added to in memory, and written in atomic steps."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache
from itertools import takewhile
from typing import Any, TypeVar

from pydantic import ValidationError

from sgpo.budget import Spend
from sgpo.errors import InputError
from sgpo.ledger.records import (
    RECORDS,
    Allowed,
    Candidate,
    Delivered,
    Gated,
    GateResult,
    Pull,
    Record,
    Replayed,
    RoundPlayed,
    RunEnded,
    RunStarted,
    Settled,
    Standing,
    Vetoed,
)
from sgpo.ledger.scrubbing import Hide, scrubbed
from sgpo.project.project import Workspace
from sgpo_archive import Remote, Repository, append_ledger, read_ledger, refs, stream_ledger

R = TypeVar("R", bound=Record)
_SEARCHING = ("run", "round", "end")


def workspace_journal(workspace: Workspace) -> Journal:
    secrets = cache(workspace.secrets)  # A command that only reads never needs them.
    return Journal(workspace.repository, workspace.settings.git.state_remote, lambda text: secrets().hide(text))


class Journal:
    """Reads the local ledger, or the one fetched from `remote` if that has all of it and more.

    All text that it writes passes through `hide`.
    """

    def __init__(self, repository: Repository, remote: str = "origin", hide: Hide = str) -> None:
        self.repository = repository
        self.hide = hide
        self.after_write: Callable[[], None] = lambda: None
        self._remote = Remote(repository, remote)
        self._unwritten: list[Record] = []
        self._load()

    def all(self, kind: type[R]) -> list[R]:
        return self._records[kind]

    @property
    def unfinished(self) -> RunStarted | None:
        return None if self.milestone is None or isinstance(self.milestone, RunEnded) else self.all(RunStarted)[-1]

    @property
    def deliveries(self) -> list[Delivered]:
        """Oldest first. Of a pull request recognized by its content and then confirmed by the forge, the latter."""
        return list({delivery.pull or delivery.commit: delivery for delivery in self.all(Delivered)}.values())

    @property
    def last_gate(self) -> GateResult | None:
        return next((gated.result for gated in reversed(self.all(Gated)) if not gated.verifying), None)

    @property
    def era(self) -> str:
        return self.standing.era if self.standing else ""

    @property
    def edited_prompts(self) -> frozenset[str]:
        return frozenset(key for candidate in self.all(Candidate) for key in candidate.prompts)

    def current_gates(self) -> list[Gated]:
        """Those since a search last found that main no longer scores as recorded, oldest first."""
        return self.all(Gated)[self._outdated_gates :]

    def rounds_of(self, run: int) -> list[RoundPlayed]:
        return [played for played in self.all(RoundPlayed) if played.run == run]

    def candidates_of(self, run: int) -> list[Candidate]:
        return [candidate for candidate in self.all(Candidate) if candidate.run == run]

    def start_of(self, run: int) -> Standing | None:
        """The standing with which a run began."""
        return next((started.standing for started in self.all(RunStarted) if started.run == run), None)

    def rounds_like(self, standing: Standing) -> list[int]:
        """The numbers of the rounds, of any run, that had this goal and measured under these conditions."""
        played = self.all(RoundPlayed)
        return [
            p.round for p in played if (p.standing.goal, p.standing.conditions) == (standing.goal, standing.conditions)
        ]

    def model_swap(self, edits: Iterable[str]) -> Candidate | None:
        """The one of these edits that changes the model."""
        return next((self.candidates[id] for id in edits if self.candidates[id].swaps_model), None)

    def open_pulls(self) -> list[Pull]:
        return [pull for pull in self.pulls.values() if pull.state == "open"]

    def delivered(self, edits: Iterable[str], main: str) -> set[str]:
        """Those of `edits` that a delivery has brought into the history of the commit `main`."""
        return self._in_deliveries(edits, main, lambda delivery: delivery.edits)

    def settled(self, edits: Iterable[str], main: str) -> set[str]:
        """Those of `edits` that such a delivery brought, or left out as idle."""
        return self._in_deliveries(edits, main, lambda delivery: (*delivery.edits, *delivery.trim.idle))

    def _in_deliveries(self, edits: Iterable[str], main: str, of: Callable[[Delivered], Iterable[str]]) -> set[str]:
        wanted, found = set(edits) - self.allowed, set()
        for delivery in self.deliveries:
            shared = wanted.intersection(of(delivery))
            if shared and self.repository.is_ancestor(delivery.commit, main):
                found |= shared
        return found

    def add(self, *records: Record) -> None:
        for record in records:
            self._note(record)
            self._unwritten.append(record)

    def write(self, message: str) -> None:
        """Append what was added, and move the incumbent's and the elites' branches with it."""
        if not self._unwritten:
            return
        stored = [
            {"kind": record.kind, "time": record.time, **record.model_dump(mode="json", exclude_defaults=True)}
            for record in self._unwritten
        ]
        held = [record.commit for record in self._unwritten if isinstance(record, Candidate)]
        held += [record.head for record in self._unwritten if isinstance(record, Pull | Delivered)]
        # A ledger that was fetched after this one was read is another's work, which `adopt` must weigh first.
        ahead = self._read_from if self._read_from == self._fetched_ahead() else None
        moves = self._moves() if ahead or any(hasattr(record, "standing") for record in self._unwritten) else {}
        keep = [commit for commit in (*held, *moves.values()) if commit]
        append_ledger(
            self.repository, scrubbed(stored, cache(self.hide)), self.hide(message), keep=keep, moves=moves, onto=ahead
        )
        self._unwritten.clear()
        self.after_write()

    def forget_unwritten(self) -> None:
        self._unwritten.clear()
        self._load()

    def reload(self) -> None:
        """Read the ledger again after it has been changed, and set the other branches from it."""
        self._load()
        ahead = self._fetched_ahead()
        refs.move_state(self.repository, self._moves() | ({refs.LEDGER: ahead} if ahead else {}), {})

    def branches(self) -> dict[str, str]:
        """The commit of each state branch, as the ledger has it. Empty if there is no ledger."""
        ledger = self._local()
        return {refs.LEDGER: ledger, **self._standing_branches()} if ledger else {}

    def since_milestone(self) -> list[Record]:
        """Newest first."""
        return list(takewhile(lambda record: record is not self.milestone, reversed(self.records)))

    def adopt(self) -> None:
        """Make the fetched ledger the local one, keeping what was recorded here alone.

        Gates, vetoes and pull requests from both sides can be joined. Two searches cannot.
        """
        repository, theirs, ours = self.repository, self._remote.fetched(refs.LEDGER), self._local()
        if theirs is None or (ours and repository.is_ancestor(theirs.commit, ours)):
            return
        if ours and not repository.is_ancestor(ours, theirs.commit):
            own, other = (
                read_ledger(repository, beyond=theirs.commit),
                read_ledger(repository, theirs.commit, beyond=ours),
            )
            if own and not other:
                return  # Theirs is this one before it was rewritten, and the next push replaces it.
            if all(any(record.get("kind") in _SEARCHING for record in side) for side in (own, other)):
                raise InputError(
                    f"The search here and the one on {self._remote.name} have diverged: each has rounds that the "
                    f"other lacks. To go on from theirs, set this one aside: git branch -M {refs.LEDGER} old-ledger"
                )
            if own:
                kept = scrubbed([record for record in own if record.get("kind") != "standing"], cache(self.hide))
                append_ledger(repository, kept, "Join a fetched ledger", keep=[ours], onto=theirs.commit)
            else:
                refs.move_state(repository, {refs.LEDGER: theirs.commit}, {refs.LEDGER: ours})
        self.reload()

    def _local(self) -> str | None:
        return refs.branches(self.repository, refs.LEDGER).get(refs.LEDGER)

    def _fetched_ahead(self) -> str | None:
        theirs = self._remote.fetched(refs.LEDGER)
        if theirs is None or (ours := self._local()) == theirs.commit:
            return None
        return theirs.commit if ours is None or self.repository.is_ancestor(ours, theirs.commit) else None

    def _standing_branches(self) -> dict[str, str]:
        standing = self.standing
        return {refs.INCUMBENT: standing.incumbent.commit, **standing.elites.branches()} if standing else {}

    def _moves(self) -> dict[str, str | None]:
        if self.standing is None:
            return {}
        wanted = self._standing_branches()
        present = refs.branches(self.repository, "sgpo/")
        stale = {name: None for name in present if name.startswith(refs.ELITES) and name not in wanted}
        return {**stale, **{name: commit for name, commit in wanted.items() if present.get(name) != commit}}

    def _load(self) -> None:
        self.records: list[Record] = []
        self.candidates: dict[str, Candidate] = {}
        self.replays: dict[str, Replayed] = {}
        self.pulls: dict[str, Pull] = {}
        self.vetoes: dict[str, str] = {}
        self.allowed: set[str] = set()
        """The edits whose veto was lifted, and that have not been delivered since."""
        self._outdated_gates = 0
        self.spends: dict[int, Spend] = {}
        self.standing: Standing | None = None
        self.standings: dict[tuple[str, ...], Standing] = {}
        """The latest for each goal."""
        self.milestone: RunStarted | RoundPlayed | RunEnded | None = None
        self._records: defaultdict[type[Record], list[Any]] = defaultdict(list)
        self._read_from = self._fetched_ahead()
        for stored in stream_ledger(self.repository, self._read_from):
            # A kind that a later release added is left for that release to read.
            if kind := RECORDS.get(stored.get("kind", "")):
                try:
                    self._note(kind.model_validate(stored))
                except ValidationError as error:
                    raise InputError(
                        f"{refs.LEDGER} holds a {stored['kind']} record that cannot be read "
                        f"({error.errors()[0]['msg']}). Upgrade sgpo, or move the branch back to before it was edited."
                    ) from None

    def _note(self, record: Record) -> None:
        self.records.append(record)
        self._records[type(record)].append(record)
        match record:
            case Candidate():
                self.candidates[record.id] = record
            case Replayed():
                self.replays[record.key] = record
            case Pull():
                self.pulls[record.branch] = record
            case Vetoed():
                self.vetoes |= dict.fromkeys(record.edits, record.reason)
                self.allowed -= set(record.edits)
            case Allowed():
                self.vetoes = {id: reason for id, reason in self.vetoes.items() if id not in record.edits}
                self.allowed |= set(record.edits)
            case Delivered():
                self.allowed -= set(record.edits)
            case Settled():
                self.standing = self.standings[record.standing.goal] = record.standing
            case RunStarted() | RoundPlayed() | RunEnded():
                self.milestone = record
                self.standing = self.standings[record.standing.goal] = record.standing
                self.spends[record.run] = record.spend
                if isinstance(record, RunStarted) and record.drifted:
                    self._outdated_gates = len(self.all(Gated))
