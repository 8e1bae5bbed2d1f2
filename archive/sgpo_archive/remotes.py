"""Fetching from a remote and pushing to it, never over a commit that has not been seen."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from sgpo_archive import refs
from sgpo_archive.ci import commit_skipping_ci
from sgpo_archive.command import Git, GitResult
from sgpo_archive.errors import PushRefused, RemoteError, RepositoryError
from sgpo_archive.lock import clear_stale_locks
from sgpo_archive.repository import Repository, Snapshot

_RACE = re.compile(r"stale info|fetch first|non-fast-forward|cannot lock ref|incorrect old value")


def remote_url(repository: Repository, name: str) -> str:
    url = repository.git.answer("config", f"remote.{name}.url")
    if not url:
        raise RepositoryError(f"There is no remote named {name!r}. Add it: git remote add {name} URL")
    return url


@dataclass(frozen=True)
class Remote:
    repository: Repository
    name: str
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    """For git, to carry credentials."""
    hooks: bool = True
    """Whether a push runs the user's hooks."""

    def fetched(self, branch: str) -> Snapshot | None:
        """The remote's branch, as of the last fetch or push."""
        return self.repository.find(f"refs/remotes/{self.name}/{branch}")

    def default_branch(self) -> str | None:
        found = re.match(
            r"ref: refs/heads/(\S+)", self._run("ls-remote", "--symref", self.name, "HEAD").stdout.decode()
        )
        return found[1] if found else None

    def has_branch(self, branch: str) -> bool:
        listing = self._run("ls-remote", "--heads", self.name, f"refs/heads/{branch}").stdout
        return os.fsencode(f"refs/heads/{branch}") in listing.split()

    def fetch(self, *branches: str) -> None:
        """Bring these branches and all `sgpo/*` ones. A shallow clone gets its history too, which merging needs."""
        specs = [f"+refs/heads/{name}:refs/remotes/{self.name}/{name}" for name in ("sgpo/*", *branches)]
        flags = ("--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head")
        if self.repository.is_shallow():
            head = self.repository.find("HEAD")
            self._run("fetch", *flags, "--unshallow", self.name, *([head.commit] if head else []), required=False)
        if self.repository.is_shallow():
            self._run("fetch", *flags, "--unshallow", self.name)
        self._run("fetch", *flags, "--prune", self.name, *specs)

    def fetch_commit(self, ref: str) -> None:
        """Fetch a ref that is not a branch, if the remote has it, without giving it a local name."""
        self._run("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", self.name, ref, required=False)

    def push(self, wanted: Mapping[str, str | None]) -> bool:
        """Move the remote's branches, all or none; None deletes one.

        Returns False if any has moved since it was last seen.
        """
        seen = self.seen()
        moves = {name: commit for name, commit in wanted.items() if seen.get(name) != commit}
        if not moves:
            return True
        leases = [f"--force-with-lease=refs/heads/{name}:{seen.get(name, '')}" for name in moves]
        specs = [f"{commit or ''}:refs/heads/{name}" for name, commit in moves.items()]
        flags = ("--atomic", "--porcelain", "--no-follow-tags", "--recurse-submodules=no")
        finished = self._run("push", *flags, *leases, self.name, *specs, required=False)
        if finished.status:
            if _RACE.search(finished.stdout.decode(errors="replace") + finished.stderr):
                return False
            raise self._push_failure(finished)
        # Git does this itself only for branches that the remote's refspec covers, which in CI is often main alone.
        tracking = {f"refs/remotes/{self.name}/{name}": commit for name, commit in moves.items()}
        lines = [f"update {ref} {commit}\n" if commit else f"delete {ref}\n" for ref, commit in tracking.items()]
        if (finished := refs.transact(self.repository, lines)).status:
            raise RepositoryError(f"What was pushed to {self.name} could not be noted here: {finished.stderr}")
        return True

    def push_state(self, branches: Mapping[str, str]) -> bool:
        """Push the ledger, the incumbent and the elites, without starting the user's CI."""
        seen = self.seen()
        stale: dict[str, str | None] = {name: None for name in seen if refs.is_state(name)}
        return self.push(
            stale | {name: commit_skipping_ci(self.repository, id, seen.get(name)) for name, id in branches.items()}
        )

    def seen(self) -> dict[str, str]:
        """The remote's `sgpo/*` branches, as of the last fetch or push."""
        return refs.refs_below(self.repository, f"refs/remotes/{self.name}/", "sgpo/")

    def _run(self, *arguments: str, required: bool = True) -> GitResult:
        clear_stale_locks(self.repository)
        git = Git(self.repository.root, hooks=self.hooks and arguments[0] == "push")
        finished = git.attempt(*arguments, env={"GIT_TERMINAL_PROMPT": "0", **self.env})
        if finished.status and required:
            raise self._failure(arguments[0], finished)
        return finished

    def _failure(self, verb: str, finished: GitResult) -> RemoteError:
        return RemoteError(f"`git {verb}` to {self.name} failed: {_without_credentials(finished.stderr)}")

    def _push_failure(self, finished: GitResult) -> RepositoryError:
        printed = finished.stdout.decode(errors="replace")
        if rejections := [line for line in printed.split("\n") if line.startswith("!\t")]:
            rejections.sort(key=lambda line: "atomic" in line)  # The branch that caused it comes first.
            said = _without_credentials("\n".join([finished.stderr, *rejections[:3]]))
            return PushRefused(f"{self.name} refused the push: {said}")
        # Where it cannot connect, git dies with 128 before it has asked the hook.
        if finished.status == 1 and Git(self.repository.root, self.hooks).hook("pre-push"):
            said = _without_credentials(f"{printed.strip()}\n{finished.stderr}")
            return RepositoryError(
                f"Your pre-push hook refused the push to {self.name}: {said}\n"
                "Nothing was sent and nothing is lost. Mend what it names, then give the same command again."
            )
        return self._failure("push", finished)


def _without_credentials(said: str) -> str:
    return re.sub(r"://[^/@\s]*@", "://", said.strip())
