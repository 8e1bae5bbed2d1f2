"""Main and the ledger, locked and up to date: what every command that changes either starts from."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import fields, replace
from functools import cached_property

from sgpo.budget import Limits
from sgpo.errors import InputError, OutageError
from sgpo.forge.access import open_forge, open_remote, open_remote_without_ci
from sgpo.forge.api import Forge
from sgpo.ledger.journal import Journal, workspace_journal
from sgpo.ledger.progress import Progress
from sgpo.ledger.standing.sharing import SharedState, remote_error_advice
from sgpo.ledger.standing.unpublished import with_tree_trailer
from sgpo.ledger.standing.vetoes import veto
from sgpo.project.config import Config
from sgpo.project.project import Directory, Project, Workspace
from sgpo_archive import Remote, RemoteError, RepositoryError, Snapshot, commit_for_user, locked, refs

_TRIGGERS = ("GITHUB_EVENT_NAME", "CI_PIPELINE_SOURCE", "BUILDKITE_SOURCE", "BUILD_REASON")
"""Where GitHub and Gitea, GitLab, Buildkite and Azure Pipelines say what started a job."""


class State:
    """With `pulls`, main is the forge's main. With `push`, the state is fetched first and pushed after every write."""

    def __init__(self, workspace: Workspace, progress: Progress, *, push: bool, pulls: bool) -> None:
        self.workspace = workspace
        self.repository = workspace.repository
        self.progress = progress
        self.pulls = pulls
        self._push = push or pulls
        self._git = workspace.settings.git
        self.hooks = self._git.hooks
        self.objective: str | None = None
        """In place of `search.objective`."""
        self.require = "gain"
        """What a delivery has to show."""
        self._mains: set[str] = set()
        """Every commit of main that this command has worked on."""

    @cached_property
    def forge(self) -> Forge:
        return open_forge(self.workspace)

    @cached_property
    def remote(self) -> Remote:
        return open_remote(self.workspace, self._git.remote)

    @cached_property
    def _state_remote(self) -> Remote:
        return open_remote(self.workspace, self._git.state_remote)

    @cached_property
    def sharing(self) -> SharedState:
        names = self.repository.git.text("remote").split("\n")
        apart = self._git.remote != self._git.state_remote and self._git.remote in names
        remotes = [self._state_remote, *([self.remote] if apart else [])]
        branch = self._main_there if self.pulls else self.workspace.main()[0]
        sharing = SharedState(
            remotes, open_remote_without_ci(self.workspace, self._git.state_remote), branch, self.progress
        )
        sharing.fetch()
        return sharing

    def main(self) -> tuple[str, Snapshot]:
        """Where main stands now. For a pull request it is fetched first."""
        name, main = self._main_now()
        self._mains.add(main.commit)
        return name, main

    def _main_now(self) -> tuple[str, Snapshot]:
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
        """For a command that replays."""
        project = Project.on_main(self.workspace, self.main()).aiming_at(self.objective)
        _require_budget_on_schedule(project)
        return replace(project, edited_prompts=lambda: self.journal.edited_prompts)

    def commit(self, branch: str, main: Snapshot, tree: str, message: str, *, own: bool = True) -> Snapshot:
        """A commit for the local main. One that is `own` has nothing of the user's, so the ledger may publish it."""
        message = with_tree_trailer(self.journal.hide(message), tree) if own else self.journal.hide(message)
        return commit_for_user(self.repository, tree, [main.commit], message, branch=branch, hooks=self.hooks)

    @cached_property
    def journal(self) -> Journal:
        sharing = self.sharing if self._push else None
        if not sharing and Remote(self.repository, self._git.state_remote).fetched(refs.LEDGER):
            self.deepen()
        journal = workspace_journal(self.workspace)
        journal.adopt()
        if sharing:
            sharing.prepare(journal, self._mains or [self.main()[1].commit])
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
        """Push the state, if it is shared."""
        if self._push:
            self.sharing.publish(self.journal, self._mains)


def _require_budget_on_schedule(project: Project) -> None:
    scheduled = any(os.environ.get(name, "").lower() == "schedule" for name in _TRIGGERS)
    if scheduled and not has_budget(project.config):
        raise project.source.error(
            "a scheduled run needs a budget, and nothing was spent. Under [search], set max_rollouts, max_tokens, "
            "max_cost or max_minutes."
        )


def has_budget(config: Config) -> bool:
    return any(getattr(config.search, limit.name) is not None for limit in fields(Limits))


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
                f"{error}\n{remote_error_advice(error)} Nothing is lost here: "
                "the same command, or `sgpo pr`, finishes the job."
            ) from None
