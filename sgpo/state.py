"""Main and the ledger, locked and up to date: what every command that changes either starts from."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property

from sgpo.errors import InputError, OutageError
from sgpo.forge.access import open_forge, open_remote
from sgpo.forge.api import Forge
from sgpo.history.journal import Journal, workspace_journal
from sgpo.progress import Progress
from sgpo.project import Directory, Project, Workspace
from sgpo.standing.vetoes import veto
from sgpo_archive import Remote, RemoteError, RepositoryError, Snapshot, locked, refs

_RACES = 3


class State:
    """With `pulls`, main is the forge's main. With `push`, the state is fetched first and pushed after every write."""

    def __init__(self, workspace: Workspace, progress: Progress, *, push: bool, pulls: bool) -> None:
        self.workspace = workspace
        self.repository = workspace.repository
        self.progress = progress
        self.pulls = pulls
        self._push = push or pulls
        self._git = workspace.settings.git

    @cached_property
    def forge(self) -> Forge:
        return open_forge(self.workspace)

    @cached_property
    def remote(self) -> Remote:
        return open_remote(self.workspace, self._git.remote)

    @cached_property
    def _state_remote(self) -> Remote:
        return open_remote(self.workspace, self._git.state_remote)

    def main(self) -> tuple[str, Snapshot]:
        """Where main stands now. For a pull request it is fetched first."""
        if not self.pulls:
            return self.workspace.main()
        name = self._main_there
        self.remote.fetch(name)
        return name, self.repository.snapshot(f"refs/remotes/{self.remote.name}/{name}")

    @cached_property
    def _main_there(self) -> str:
        usual = refs.default_branch(self.repository, self._git.remote)
        named = self._git.main or self.remote.default_branch() or usual
        if named is None:
            raise InputError(f"{self.remote.name} has no main branch yet. Push yours to it first.")
        return named

    def project(self) -> Project:
        return Project.on_main(self.workspace, self.main())

    @cached_property
    def journal(self) -> Journal:
        if self._push:
            self._state_remote.fetch()
        elif Remote(self.repository, self._git.state_remote).fetched(refs.LEDGER):
            self.deepen()
        journal = workspace_journal(self.workspace)
        journal.adopt()
        if self._push:
            journal.after_write = self.publish
        return journal

    def veto(self, edits: Iterable[str], reason: str, main: Snapshot) -> None:
        veto(self.journal, edits, self.workspace.secrets().hide(reason), main, self.progress)

    def deepen(self) -> None:
        """Fetch the history that a shallow clone lacks. Without it, a merge or a revert would see files as added."""
        if self.repository.is_shallow():
            self.progress.note("This clone is shallow, so its history is being fetched.")
            try:
                self._state_remote.fetch()
            except RepositoryError as error:
                raise InputError(
                    f"This clone is shallow, and its history could not be fetched: {error}\n"
                    "Run `git fetch --unshallow`, or check out with fetch-depth 0."
                ) from None

    def publish(self) -> None:
        """Push the state, if it is shared. Another job's gate or veto is joined in; its search is an error."""
        for _ in range(_RACES if self._push else 0):
            self.journal.adopt()  # Something else may have fetched, and the lease covers only what nothing has seen.
            if self._state_remote.push_state():
                return
            self._state_remote.fetch()
        if self._push:
            raise InputError(f"The state on {self._git.state_remote} keeps moving. Let the other job end, then retry.")


@contextmanager
def holding(
    directory: Directory, purpose: str, progress: Progress | None, *, push: bool = False, pulls: bool = False
) -> Iterator[State]:
    state = State(Workspace.at(directory), progress or Progress(), push=push, pulls=pulls)
    refs.ensure_state_can_move(state.repository)
    if pulls:
        _ = state.forge  # A missing token should be said before a search is paid for.
    with locked(state.repository, purpose):
        try:
            yield state
        except RemoteError as error:
            raise OutageError(
                f"{error}\nCheck the network, and that the token may write to the repository (`contents: write` in a "
                "workflow). Nothing is lost here: the same command, or `sgpo pr`, finishes the job."
            ) from None
