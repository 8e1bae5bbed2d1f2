"""The ledger: JSON Lines on a branch, appended to and never rewritten.

Each append is one commit and one new file, so that its cost does not grow with the records before it.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from sgpo_archive import refs
from sgpo_archive.errors import RepositoryError
from sgpo_archive.repository import Repository, Snapshot
from sgpo_archive.snapshots import commit_tree, write_tree

FORMAT = 1
_MARKER = "format.json"
_RACES = 20


def read_ledger(
    repository: Repository, revision: str | None = None, *, beyond: str | None = None
) -> list[dict[str, Any]]:
    """Every record, oldest first, of the local ledger or of another. With `beyond`, those that that ledger lacks."""
    return list(stream_ledger(repository, revision, beyond=beyond))


def stream_ledger(
    repository: Repository, revision: str | None = None, *, beyond: str | None = None
) -> Iterator[dict[str, Any]]:
    """The same records, without holding them all."""
    head, other = _head(repository, revision), _head(repository, beyond) if beyond else None
    if head is None:
        return
    entries = repository.entries(head.tree)
    shared = {entry.id for entry in repository.entries(other.tree).values()} if other else set()
    for path in (path for path in _record_files(repository, head) if entries[path].id not in shared):
        for number, line in enumerate(repository.blob(entries[path].id).splitlines(), 1):
            try:
                yield dict(json.loads(line))
            except (ValueError, TypeError) as error:
                raise RepositoryError(
                    f"{refs.LEDGER}:{path}:{number} is not a record ({error}). "
                    f"Move the branch back to a commit that sgpo made: see `git log {refs.LEDGER}`."
                ) from error


def append_ledger(
    repository: Repository,
    records: Sequence[Mapping[str, Any]],
    message: str,
    *,
    keep: Iterable[str] = (),
    moves: Mapping[str, str | None] | None = None,
    onto: str | None = None,
) -> None:
    """Add records and move other state branches, in one atomic step.

    The commits in `keep` become further parents, which keeps them reachable and makes a fetch bring them. With `onto`,
    the records follow those of that other ledger, which takes the local one's place.
    """
    lines = "".join(json.dumps(record, separators=(",", ":"), allow_nan=False) + "\n" for record in records)
    kept = list(keep)
    for _ in range(_RACES):
        local = _head(repository)
        head = (_head(repository, onto) if onto else local) or _found(repository)
        number = len(_record_files(repository, head))
        tree = write_tree(repository, head.tree, {f"records/{number // 100:06}/{number:08}.jsonl": lines.encode()})
        commit = commit_tree(repository, tree, [head.commit, *kept], message).commit
        expected = {refs.LEDGER: local.commit if local else None}
        if refs.move_state(repository, {**(moves or {}), refs.LEDGER: commit}, expected):
            return
    raise RepositoryError(f"{refs.LEDGER} keeps moving. Wait for the other sgpo command to end, then try again.")


def _found(repository: Repository) -> Snapshot:
    """A root commit, so that the ledger's first-parent history never runs into the user's."""
    tree = write_tree(repository, None, {_MARKER: json.dumps({"format": FORMAT}).encode() + b"\n"})
    return commit_tree(repository, tree, [], "Start the ledger")


def _head(repository: Repository, revision: str | None = None) -> Snapshot | None:
    head = repository.find(revision or f"refs/heads/{refs.LEDGER}")
    if head is None:
        return None
    try:
        version = int(json.loads(repository.read(head.tree, _MARKER) or b"")["format"])
    except (ValueError, TypeError, KeyError) as error:
        raise RepositoryError(
            f"The branch {refs.LEDGER} is not a ledger: it has no readable {_MARKER}. "
            f"Rename it: git branch -m {refs.LEDGER} old-ledger"
        ) from error
    if version > FORMAT:
        raise RepositoryError(f"{refs.LEDGER} has format {version}, and this sgpo reads up to {FORMAT}. Upgrade sgpo.")
    return head


def _record_files(repository: Repository, head: Snapshot) -> list[str]:
    return sorted(path for path in repository.entries(head.tree) if path.startswith("records/"))
