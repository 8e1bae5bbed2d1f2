"""Reading a stretch of history in one step."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from sgpo_archive.repository import Repository
from sgpo_archive.snapshots import EMAIL


@dataclass(frozen=True)
class Commit:
    id: str
    tree: str
    parents: tuple[str, ...]
    email: str
    """The author's."""
    authored: str
    message: str

    @property
    def by_sgpo(self) -> bool:
        """Whether sgpo is its author. An amend or a rebase keeps the author."""
        return self.email == EMAIL

    @property
    def authorship(self) -> tuple[str, str, str]:
        """Its author's email, date and subject, which survive a rebase, an amend or a filter."""
        return self.email, self.authored, self.message.partition("\n")[0]


def commits(repository: Repository, tips: Iterable[str], without: Iterable[str] = ()) -> dict[str, Commit]:
    """The commits that `tips` reach and `without` do not, parents first. Ids that this clone lacks are passed over."""
    wanted = "".join([*(f"{tip}\n" for tip in tips), *(f"^{tip}\n" for tip in without)])
    flags = ("--stdin", "--topo-order", "--reverse", "--format=%x00%H%n%T%n%P%n%ae%n%at%n%B%x00")
    # A replacement would hide from this listing what a push still sends.
    env = {"GIT_NO_REPLACE_OBJECTS": "1"}
    listing = repository.git.run("rev-list", "--ignore-missing", *flags, stdin=wanted.encode(), env=env)
    found = {}
    for entry in listing.decode(errors="replace").split("\0")[1::2]:
        id, tree, parents, email, authored, message = entry.split("\n", 5)
        found[id] = Commit(id, tree, tuple(parents.split()), email, authored, message)
    return found


def ancestors(among: Mapping[str, Commit], tips: Iterable[str]) -> set[str]:
    """Those of `among` that `tips` reach, the tips included."""
    found = set(tips) & among.keys()
    for commit in reversed(list(among.values())):
        if commit.id in found:
            found.update(parent for parent in commit.parents if parent in among)
    return found


def descendants(among: Mapping[str, Commit], roots: Iterable[str]) -> set[str]:
    """Those of `among` that reach one of `roots`, the roots included."""
    found = set(roots) & among.keys()
    for commit in among.values():
        if not found.isdisjoint(commit.parents):
            found.add(commit.id)
    return found
