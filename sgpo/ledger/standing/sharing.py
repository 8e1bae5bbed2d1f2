"""Fetching and pushing the `sgpo/*` branches, without publishing any of the user's private commits."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence

from sgpo.errors import InputError
from sgpo.ledger.journal import Journal
from sgpo.ledger.progress import Progress
from sgpo.ledger.standing.rewriting import LedgerRewrite
from sgpo.ledger.standing.unpublished import Unpublished, find_unpublished
from sgpo.text import counted, one_line
from sgpo_archive import Commit, PushRefused, Remote, RemoteError, Snapshot, commits, refs

_RACES = 3
_SHOWN = 3


class SharedState:
    """The `sgpo/*` branches on a remote.

    `remotes` are those whose `branch` is the published main. The first one holds the state.

    `quiet` is that first one with a token whose pushes start no workflow, if there is such a token.
    """

    def __init__(self, remotes: Sequence[Remote], quiet: Remote | None, branch: str, progress: Progress) -> None:
        self._remotes, self._remote, self._quiet = remotes, remotes[0], quiet
        self._repository, self._branch, self._progress = self._remote.repository, branch, progress
        self._with_main: list[Remote] = []
        self._warned: set[str] = set()
        self._ledger_only = False

    def fetch(self) -> None:
        self._with_main = [remote for remote in self._remotes if remote.has_branch(self._branch)]
        for remote in self._remotes:
            remote.fetch(*([self._branch] if remote in self._with_main else []))
        if not self._with_main:
            raise InputError(
                f"{self._remotes[-1].name} has no branch {self._branch}, and sgpo's branches would publish all of "
                f"yours. Push {self._branch} first."
            )

    def prepare(self, journal: Journal, mains: Collection[str]) -> None:
        """Take private history out of the ledger, and raise if `mains` have private commits.

        Called before anything is spent.
        """
        if private := self._remove_private_history(journal, mains):
            raise InputError(
                f"{self._describe_private(private)}\nsgpo's branches are built on {self._branch}, and would publish "
                f"that. Push {self._branch} first, or if that must not be published, reset it. Or leave out --push."
            )

    def publish(self, journal: Journal, mains: Collection[str]) -> None:
        """Push the state, retrying if another job pushed first.

        That job's gate or veto is merged in, and its search is an error.
        """
        for _ in range(_RACES):
            journal.adopt()  # Something else may have fetched, and the lease covers only what nothing has seen.
            if private := self._remove_private_history(journal, mains):
                self._warn(
                    f"{self._describe_private(private)}\nSo sgpo's branches are not pushed. A later --push sends them."
                )
                return
            if self._push(journal):
                return
            self.fetch()
        raise InputError(f"The state on {self._remote.name} keeps moving. Let the other job end, then retry.")

    def require_public(self, journal: Journal, revision: str) -> None:
        """Refuse a commit that is built on unpushed commits of the local main, or on those purged from the remote's."""
        repository, local, there = self._repository, self._local_main(), f"{self._with_main[-1].name}/{self._branch}"
        named = None if revision in journal.candidates else repository.find(revision)
        if named is None or (local and repository.is_ancestor(named.commit, local[0])):
            return  # To name a commit of main is to ask for that commit and all before it.
        mains = [*local, *(repository.git.answer("rev-list", "--walk-reflogs", f"refs/remotes/{there}") or "").split()]
        own = commits(repository, [named.commit], [main.commit for main in self._public()])
        if private := [commit for commit in self._unpublished(journal, mains).private_in(mains) if commit.id in own]:
            raise InputError(
                f"{self._describe_private(private, revision)}\nThat is or was part of {self._branch}, and its "
                f"pull request would publish it. Push {self._branch} first, or rebase {revision} onto {there} "
                "without it."
            )

    def _remove_private_history(self, journal: Journal, mains: Collection[str]) -> list[Commit]:
        """Take private history out of the ledger. Returns the private commits that this command cannot do without."""
        local = self._local_main()
        found = self._unpublished(journal, [*mains, *local])
        if private := found.private_in(mains):
            return private
        if not found.ledger & found.tainted:
            return []
        rewrite = LedgerRewrite(journal, found, self._public()[-1])
        needed = found.private_in([journal.standing.base.commit]) if journal.standing and rewrite.lost else []
        if unpushed := [commit for commit in found.private_in(local) if commit in needed]:
            raise InputError(
                f"{self._describe_private(unpushed)}\nThe edit {rewrite.lost[0].id} depends on that. "
                f"Push {self._branch} first, or drop the edit with `sgpo reject {rewrite.lost[0].id} --reason …`."
            )
        for edit in rewrite.lost:
            self._progress.warn(f"Dropped {edit.id} ({edit.summary}): it depends on commits that are not published.")
        rewrite.apply()
        self._progress.note(
            f"The ledger reached commits that the remote's {self._branch} lacks. It has been moved off them."
        )
        return []

    def _push(self, journal: Journal) -> bool:
        """Push the state branches, or only the ledger if the remote refuses one.

        The ledger is enough to restore the others. Returns False if the remote has moved.
        """
        branches = journal.branches()
        if not self._ledger_only:
            try:
                return self._push_without_ci(lambda remote: remote.push_state(branches))
            except PushRefused as error:
                refusal = error
        pushed = self._push_without_ci(
            lambda remote: remote.push({refs.LEDGER: branches[refs.LEDGER]} if branches else {})
        )
        if not self._ledger_only:
            self._warn(f"{refusal}\nOnly {refs.LEDGER} is pushed, which loses nothing. {remote_error_advice(refusal)}")
        self._ledger_only = True
        return pushed

    def _push_without_ci(self, push: Callable[[Remote], bool]) -> bool:
        """Push with the token that starts no workflow if that works, and else with the usual one."""
        if self._quiet:
            try:
                return push(self._quiet)
            except RemoteError:
                self._quiet = None  # The job's token may be one that only reads.
        return push(self._remote)

    def _unpublished(self, journal: Journal, mains: Collection[str]) -> Unpublished:
        shared = [commit for remote in self._remotes for commit in remote.seen().values()]
        return find_unpublished(journal, mains, [main.commit for main in self._public()], shared)

    def _public(self) -> list[Snapshot]:
        return [main for remote in self._with_main if (main := remote.fetched(self._branch))]

    def _local_main(self) -> list[str]:
        main = self._repository.find(f"refs/heads/{self._branch}")
        return [main.commit] if main else []

    def _describe_private(self, private: Sequence[Commit], holder: str | None = None) -> str:
        lines = [f"  {commit.id[:8]} {one_line(commit.authorship[2], 80)}" for commit in private[:_SHOWN]]
        where = f"{self._with_main[-1].name}/{self._branch}"
        holder = holder or f"Your {self._branch}"
        return "\n".join([f"{holder} has {counted(len(private), 'commit')} that {where} lacks:", *lines])

    def _warn(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self._progress.warn(text)


def remote_error_advice(error: RemoteError) -> str:
    """What to do about a fetch or a push that failed."""
    if needs_workflow_permission(error):
        return (
            "A branch has other workflow files than main has now, and this token may not change workflows. "
            "A new try starts from today's main; or give SGPO_FORGE_TOKEN the `workflows` permission."
        )
    if isinstance(error, PushRefused):
        return "A rule that covers all branches must exempt `sgpo/**/*`: `sgpo/**` misses the deeper ones."
    return "Check the network, and that the token may write to the repository (`contents: write` in a workflow)."


def needs_workflow_permission(error: RemoteError) -> bool:
    return isinstance(error, PushRefused) and "update workflow" in str(error)
