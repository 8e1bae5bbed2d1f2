"""The ledger: JSON Lines on a branch, appended to, and rewritten only to take private history out.

Each append is one commit and one new file, so that its cost does not grow with the records before it.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from sgpo_archive import refs
from sgpo_archive.ci import SKIP_CI
from sgpo_archive.errors import RepositoryError
from sgpo_archive.repository import Repository, Snapshot
from sgpo_archive.snapshots import commit_tree, write_blob, write_tree

FORMAT = 1
FIRST_LEDGER_SUBJECT = "Start the ledger"
_MARKER = "format.json"
_REPLACED = "replaced.json"
"""Maps the blob of each rewritten file of records to the blob that it first was."""
_RACES = 20


def read_ledger(
    repository: Repository, revision: str | None = None, *, beyond: str | None = None
) -> list[dict[str, Any]]:
    """Every record, oldest first, of the local ledger or of another. With `beyond`, those that that ledger lacks."""
    return list(stream_ledger(repository, revision, beyond=beyond))


def stream_ledger(
    repository: Repository, revision: str | None = None, *, beyond: str | None = None
) -> Iterator[dict[str, Any]]:
    """Like `read_ledger`, but yield the records one at a time."""
    head, other = _head(repository, revision), _head(repository, beyond) if beyond else None
    if head is None:
        return
    entries = repository.entries(head.tree)
    shared = set(_original_blob_ids(repository, other).values()) if other else set()
    for path in (path for path, identity in _original_blob_ids(repository, head).items() if identity not in shared):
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
    kept = list(keep)
    for _ in range(_RACES):
        local = _head(repository)
        head = (_head(repository, onto) if onto else local) or _create_root(repository)
        tree = write_tree(repository, head.tree, {_next_file(repository, head): _lines(records)})
        commit = commit_tree(repository, tree, [head.commit, *kept], f"{message}\n\n{SKIP_CI}\n").commit
        expected = {refs.LEDGER: local.commit if local else None}
        if refs.move_state(repository, {**(moves or {}), refs.LEDGER: commit}, expected):
            return
    raise RepositoryError(f"{refs.LEDGER} keeps moving. Wait for the other sgpo command to end, then try again.")


def rewrite_ledger(
    repository: Repository,
    since: str,
    change: Callable[[list[dict[str, Any]]], list[dict[str, Any]]],
    note: Mapping[str, Any],
    keep: Iterable[str],
) -> None:
    """Replace the ledger's commits after `since` with one. `change` gives each file's new records; `note` is added."""
    old, start = repository.snapshot(f"refs/heads/{refs.LEDGER}"), repository.snapshot(since)
    entries, earlier, replaced = (
        repository.entries(old.tree),
        repository.entries(start.tree),
        _replaced(repository, old),
    )
    patch = {_next_file(repository, old): _lines([note])}
    for path, identity in _original_blob_ids(repository, old).items():
        records = [] if path in earlier else list(map(json.loads, repository.blob(entries[path].id).splitlines()))
        if records and (changed := change(records)) != records:
            patch[path] = _lines(changed)
            replaced[write_blob(repository, patch[path])] = identity
    tree = write_tree(repository, old.tree, {**patch, _REPLACED: json.dumps(replaced).encode()})
    new = commit_tree(repository, tree, [start.commit, *keep], f"Take private history out\n\n{SKIP_CI}\n")
    if not refs.move_state(repository, {refs.LEDGER: new.commit}, {refs.LEDGER: old.commit}):
        raise RepositoryError(f"{refs.LEDGER} moved. Wait for the other sgpo command to end, then try again.")


def _lines(records: Iterable[Mapping[str, Any]]) -> bytes:
    return "".join(json.dumps(record, separators=(",", ":"), allow_nan=False) + "\n" for record in records).encode()


def _next_file(repository: Repository, head: Snapshot) -> str:
    number = len(_record_files(repository, head))
    return f"records/{number // 100:06}/{number:08}.jsonl"


def _replaced(repository: Repository, head: Snapshot) -> dict[str, str]:
    return dict(json.loads(repository.read(head.tree, _REPLACED) or b"{}"))


def _original_blob_ids(repository: Repository, head: Snapshot) -> dict[str, str]:
    """The blob id that each file of records had when it was first written, before any rewrite."""
    entries, replaced = repository.entries(head.tree), _replaced(repository, head)
    return {path: replaced.get(entries[path].id, entries[path].id) for path in _record_files(repository, head)}


def _create_root(repository: Repository) -> Snapshot:
    """Make the ledger's first commit.

    It has no parent, so the ledger's first-parent history never runs into the user's.
    """
    tree = write_tree(repository, None, {_MARKER: json.dumps({"format": FORMAT}).encode() + b"\n"})
    return commit_tree(repository, tree, [], f"{FIRST_LEDGER_SUBJECT}\n\n{SKIP_CI}\n")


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
