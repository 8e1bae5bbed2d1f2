"""The ledger as typed records: read once, added to in memory, and written in atomic steps."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, TypeVar

from pydantic import ValidationError

from sgpo.errors import InputError
from sgpo.history.records import (
    RECORDS,
    Candidate,
    Delivered,
    Record,
    Replayed,
    RoundPlayed,
    RunEnded,
    RunStarted,
    Standing,
)
from sgpo_archive import Repository, append_ledger, read_ledger, refs

R = TypeVar("R", bound=Record)


class Journal:
    def __init__(self, repository: Repository) -> None:
        self.repository = repository
        self.candidates: dict[str, Candidate] = {}
        self.replays: dict[str, Replayed] = {}
        self.milestone: RunStarted | RoundPlayed | RunEnded | None = None
        """The latest record that says where the search stands."""
        self._records: defaultdict[type[Record], list[Any]] = defaultdict(list)
        self._unwritten: list[Record] = []
        for stored in read_ledger(repository):
            # A kind that a later release added is left for that release to read.
            if kind := RECORDS.get(stored.get("kind", "")):
                try:
                    self._note(kind.model_validate(stored))
                except ValidationError as error:
                    raise InputError(
                        f"{refs.LEDGER} holds a {stored['kind']} record that cannot be read "
                        f"({error.errors()[0]['msg']}). Upgrade sgpo, or move the branch back to before it was edited."
                    ) from None

    def all(self, kind: type[R]) -> list[R]:
        return self._records[kind]

    @property
    def standing(self) -> Standing | None:
        return self.milestone.standing if self.milestone else None

    @property
    def unfinished(self) -> RunStarted | None:
        return None if self.milestone is None or isinstance(self.milestone, RunEnded) else self.all(RunStarted)[-1]

    def delivered(self, edits: Iterable[str], main: str) -> set[str]:
        """Those of `edits` that a delivery has brought into the history of the commit `main`."""
        wanted, found = set(edits), set()
        for delivery in self.all(Delivered):
            shared = wanted.intersection(delivery.edits)
            if shared and self.repository.merge_base(delivery.commit, main) == delivery.commit:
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
        moves: dict[str, str | None] = {}
        if self.milestone is not None and any(record is self.milestone for record in self._unwritten):
            standing = self.milestone.standing
            wanted = {refs.INCUMBENT: standing.incumbent.commit, **standing.elites.branches()}
            present = refs.branches(self.repository, "sgpo/")
            moves = {name: commit for name, commit in wanted.items() if present.get(name) != commit}
            moves |= {name: None for name in present if name.startswith(refs.ELITES) and name not in wanted}
        candidates = [record.commit for record in self._unwritten if isinstance(record, Candidate)]
        stored = [
            {"kind": record.kind, "time": record.time, **record.model_dump(mode="json", exclude_defaults=True)}
            for record in self._unwritten
        ]
        keep = [commit for commit in (*candidates, *moves.values()) if commit]
        append_ledger(self.repository, stored, message, keep=keep, moves=moves)
        self._unwritten.clear()

    def _note(self, record: Record) -> None:
        self._records[type(record)].append(record)
        if isinstance(record, Candidate):
            self.candidates[record.id] = record
        elif isinstance(record, Replayed):
            self.replays[record.key] = record
        elif isinstance(record, RunStarted | RoundPlayed | RunEnded):
            self.milestone = record
