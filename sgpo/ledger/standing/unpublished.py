"""Finding the user's commits that a push of the ledger would publish, although the remote's main lacks them."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from sgpo.ledger.journal import Journal
from sgpo.ledger.records import Delivered, Pull, RunStarted, Settled
from sgpo_archive import FIRST_LEDGER_SUBJECT, Commit, ancestors, commits, descendants, refs


def with_tree_trailer(message: str, tree: str) -> str:
    """Add the trailer that marks a commit for main as holding only sgpo's edits.

    An amend or a rebase breaks the mark.
    """
    return f"{message}Sgpo-Tree: {tree}\n"


@dataclass(frozen=True)
class Unpublished:
    commits: Mapping[str, Commit]
    """All that the ledger and the given mains have beyond the remote's main, parents first."""
    ledger: set[str]
    """The ledger's own commits among them."""
    private: set[str]
    """The user's among them."""

    def private_in(self, tips: Collection[str]) -> list[Commit]:
        """The private commits that `tips` reach, newest first."""
        reached = ancestors(self.commits, tips) & self.private
        return [commit for commit in reversed(list(self.commits.values())) if commit.id in reached]

    @property
    def tainted(self) -> set[str]:
        """The private commits, and all that reaches one."""
        return descendants(self.commits, self.private)


def find_unpublished(
    journal: Journal, mains: Collection[str], public: Collection[str], shared: Collection[str]
) -> Unpublished:
    """Find the commits that the remotes' mains lack, and which of them are private.

    `mains` are commits of the local main, `public` the remotes' mains, and `shared` their `sgpo/*`
    branches.
    """
    found = commits(journal.repository, [f"refs/heads/{refs.LEDGER}", *mains], public)
    ledger: set[str] = set()
    for commit in found.values():
        if (
            commit.parents[0] in ledger
            if commit.parents
            else commit.by_sgpo and commit.message.startswith(FIRST_LEDGER_SUBJECT)
        ):
            ledger.add(commit.id)
    deliveries = journal.all(Delivered)
    once_main = [
        *mains,
        *(record.standing.base.commit for record in journal.all(RunStarted)),
        *(record.standing.base.commit for record in journal.all(Settled)),
        *(pull.base for pull in journal.all(Pull)),
        *(delivery.commit for delivery in deliveries),
    ]
    private = {id for id in ancestors(found, once_main) if f"\nSgpo-Tree: {found[id].tree}\n" not in found[id].message}
    # People also commit to pull requests. That may stay while the remote has it, unless its merge was purged.
    people = {commit.id for commit in found.values() if not commit.by_sgpo} - ledger
    if people - private:
        purged = ancestors(found, [delivery.head for delivery in deliveries if delivery.commit in private])
        private |= people & (purged | commits(journal.repository, people, [*public, *shared]).keys())
    return Unpublished(found, ledger, private)
