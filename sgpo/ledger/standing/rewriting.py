"""Moving the ledger and its snapshots off history that the remote's main lacks, as a rebase moves a branch."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from sgpo.ledger.journal import Journal
from sgpo.ledger.records import Candidate, Rewritten, RunStarted
from sgpo.ledger.standing.unpublished import Unpublished
from sgpo.ledger.standing.vetoes import DiffLine, changed_lines
from sgpo_archive import (
    Commit,
    Snapshot,
    carry_change,
    commit_tree,
    commits,
    descendants,
    refs,
    rewrite_ledger,
    write_tree,
)

_QUOTING = frozenset({"text", "subject", "pattern", "loss", "message"})
"""The fields in which a round may quote the harness."""
_SHORTEST_LINE = 8


class LedgerRewrite:
    """Takes private commits out of the ledger's history.

    Each is replaced by its rebased or filtered copy on the remote's main, or else by that main.

    sgpo's snapshots are carried onto the replacements. Nothing moves before `apply`.
    """

    def __init__(self, journal: Journal, found: Unpublished, main: Snapshot) -> None:
        self._journal, self._repository, self._found, self._main = journal, journal.repository, found, main
        self._twins: dict[tuple[str, str, str], list[Commit]] = {}
        for commit in commits(self._repository, [main.commit], found.private).values():
            self._twins.setdefault(commit.authorship, []).append(commit)
        self._new: dict[str, Snapshot] = {}
        self._secret_lines: dict[str, set[bytes]] = {}
        self._tainted = found.tainted
        started = journal.all(RunStarted)
        self._secret_runs = {run.run for run in started if self._lines_only_in(run.standing.base.commit)}
        self._secret_edits = {edit.id for edit in journal.all(Candidate) if edit.run in self._secret_runs}
        self._conflicting: set[str] = set()
        # An edit that was carried onto a clean main took its message along.
        settled = {*(pull.head for pull in journal.pulls.values()), *(each.commit for each in journal.deliveries)}
        quoting = [
            commit.id
            for commit in found.commits.values()
            if self._quotes_private_text(commit) and commit.id not in settled
        ]
        self._affected = descendants(found.commits, [*found.private, *quoting])
        for commit in found.commits.values():
            if commit.id in self._affected and commit.id not in found.ledger:
                self._new[commit.id] = self._replacement(commit)
        self._gone = {
            edit.id
            for edit in journal.all(Candidate)
            if edit.commit in self._new and self._new[edit.commit].tree == self._moved(edit.parent.commit).tree
        }

    @property
    def lost(self) -> list[Candidate]:
        """The incumbent's edits that cannot be had without the private commits."""
        standing = self._journal.standing
        edits = (self._journal.candidates[id] for id in (standing.incumbent.edits if standing else ()))
        return [edit for edit in edits if edit.commit in self._conflicting]

    def apply(self) -> None:
        found, since = self._found, self._repository.snapshot(f"refs/heads/{refs.LEDGER}").commit
        while since in self._affected:
            since = found.commits[since].parents[0]
        held = (parent for id in sorted(found.ledger & self._affected) for parent in found.commits[id].parents[1:])
        keep = [
            self._new[id].commit if id in self._new else id for id in held if id not in found.ledger & self._affected
        ]
        note = Rewritten(dropped=tuple(edit.id for edit in self.lost)).model_dump(mode="json")
        rewrite_ledger(self._repository, since, lambda records: list(map(self._record, records)), note, keep)
        self._journal.reload()

    def _moved(self, commit: str) -> Snapshot:
        return self._new.get(commit) or self._repository.snapshot(commit)

    def _published_copy(self, id: str) -> Snapshot | None:
        """The commit on the remote's main that a rebase or a filter made of this one."""
        commit = self._found.commits.get(id)
        if commit is None or not (twins := self._twins.get(commit.authorship)):
            return None
        twin = next((twin for twin in twins if twin.tree == commit.tree), twins[-1])
        return Snapshot(twin.id, twin.tree)

    def _replacement(self, commit: Commit) -> Snapshot:
        if commit.id in self._found.private or not commit.by_sgpo or len(commit.parents) > 1:
            return self._published_copy(commit.id) or self._main
        if "\nSgpo-Tree: " in commit.message and (twin := self._published_copy(commit.id)):
            return twin
        before, onto = self._repository.snapshot(commit.parents[0]), self._moved(commit.parents[0])
        merged = carry_change(self._repository, before.tree, commit.tree, onto.tree)
        tree, hidden = merged.tree, self._lines_only_in(before.commit)
        if hidden:
            added = b"\n".join(line for _, line in self._added(onto.tree, tree))
            tree = onto.tree if any(len(line) >= _SHORTEST_LINE and line in added for line in hidden) else tree
        if merged.conflicts or tree != merged.tree:
            self._conflicting.add(commit.id)
        self._secret_lines[commit.id] = hidden
        message = _only_trailers(commit.message) if hidden or self._quotes_private_text(commit) else commit.message
        return commit_tree(self._repository, tree, [onto.commit], message)

    def _quotes_private_text(self, commit: Commit) -> bool:
        """Whether the commit's message may quote text from a private commit."""
        edits = re.findall(r"(?m)^Sgpo-Edit: (.*)", commit.message)
        return not self._secret_edits.isdisjoint(edits) and commit.message != _only_trailers(commit.message)

    def _lines_only_in(self, id: str) -> set[bytes]:
        """The text that private commits gave this one, and that its replacement lacks. After a mere rebase, none."""
        if id not in self._secret_lines and id in self._tainted:
            repository, tree = self._repository, self._found.commits[id].tree
            fork = repository.merge_base(id, self._main.commit)
            start = repository.snapshot(fork).tree if fork else write_tree(repository, None, {})
            lines = self._added(start, tree) & self._added((self._published_copy(id) or self._main).tree, tree)
            self._secret_lines[id] = {line[1:].strip() for _, line in lines} - {b""}
        return self._secret_lines.get(id, set())

    def _added(self, old: str, new: str) -> set[DiffLine]:
        return {line for line in changed_lines(self._repository, old, new) if line[1].startswith(b"+")}

    def _record(self, record: dict[str, Any]) -> dict[str, Any]:
        kind = record.get("kind")
        if kind in ("gate", "delivery", "pull") and self._lines_only_in(record.get("result", record)["base"]):
            record = _without(record, "trim")
        if kind == "delivery":
            return self._rewritten_delivery(record)
        if kind in ("gate", "pull", "veto"):
            return record  # They say what happened to those very commits.
        if kind in ("candidate", "round", "rubric") and record["run"] in self._secret_runs:
            record = _without_quoted_text(_without(record, "content", "reason", "title", "unadmitted", "lessons"))
        return dict(self._relinked(record))

    def _rewritten_delivery(self, record: dict[str, Any]) -> dict[str, Any]:
        """A delivery's record, moved to its commit's published copy. Unchanged if there is none."""
        twin = self._published_copy(record["commit"]) if record["commit"] in self._affected else None
        if twin is None:
            return record
        head = self._found.commits.get(record["head"])
        if head and head.by_sgpo and head.id != record["commit"] and len(head.parents) == 1:
            base, new = self._moved(record["base"]), self._moved(head.id)
        else:
            base, new = self._repository.find(f"{twin.commit}^") or twin, twin
        return record | {"commit": twin.commit, "base": base.commit, "head": new.commit}

    def _relinked(self, value: Any) -> Any:
        """A record's JSON with its snapshots replaced, and without the edits of which nothing is left."""
        if not isinstance(value, dict):
            return value
        value = {key: item if key == "content" else self._relinked(item) for key, item in value.items()}
        if new := self._new.get(str(value.get("commit"))):
            value |= {"commit": new.commit} | ({"tree": new.tree} if "tree" in value else {})
        if "tree" in value and "edits" in value:
            value["edits"] = [id for id in value["edits"] if id not in self._gone]
        if "slots" in value:
            value["slots"] = {
                name: elite for name, elite in value["slots"].items() if elite["candidate"] not in self._gone
            }
        return value


def _only_trailers(message: str) -> str:
    """A commit's message with only its trailers. The subject goes too, since it may quote the harness."""
    return "\n".join(["Edit the harness", "", *(line for line in message.split("\n") if line.startswith("Sgpo-")), ""])


def _without(record: Mapping[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in record.items() if key not in keys}


def _without_quoted_text(value: Any) -> Any:
    """A record's JSON with every field emptied that may quote the harness."""
    if isinstance(value, list):
        return [_without_quoted_text(item) for item in value]
    if not isinstance(value, dict) or value.get("origin") == "check":
        return value
    return {
        key: "" if key in _QUOTING and isinstance(item, str) else _without_quoted_text(item)
        for key, item in value.items()
    }
