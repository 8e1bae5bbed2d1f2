"""Fetching from a remote and pushing to it, never over a commit that has not been seen."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from sgpo_archive import refs
from sgpo_archive.command import Finished
from sgpo_archive.errors import RemoteError, RepositoryError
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

    def fetched(self, branch: str) -> Snapshot | None:
        """A branch as it was last seen there."""
        return self.repository.find(f"refs/remotes/{self.name}/{branch}")

    def default_branch(self) -> str | None:
        found = re.match(
            r"ref: refs/heads/(\S+)", self._run("ls-remote", "--symref", self.name, "HEAD").stdout.decode()
        )
        return found[1] if found else None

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
        """Bring what a ref outside the branches points to, if it is there, and give it no local name."""
        self._run("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", self.name, ref, required=False)

    def push(self, wanted: Mapping[str, str | None]) -> bool:
        """Move branches there, all or none; None deletes one. False if any has moved since it was last seen."""
        seen = self._seen()
        moves = {name: commit for name, commit in wanted.items() if seen.get(name) != commit}
        if not moves:
            return True
        leases = [f"--force-with-lease=refs/heads/{name}:{seen.get(name, '')}" for name in moves]
        specs = [f"{commit or ''}:refs/heads/{name}" for name, commit in moves.items()]
        flags = ("--atomic", "--porcelain", "--no-follow-tags", "--no-signed", "--recurse-submodules=no")
        finished = self._run("push", *flags, *leases, self.name, *specs, required=False)
        if finished.status:
            if _RACE.search(finished.stdout.decode(errors="replace") + finished.stderr):
                return False
            raise self._failure("push", finished)
        # Git does this itself only for branches that the remote's refspec covers, which in CI is often main alone.
        tracking = {f"refs/remotes/{self.name}/{name}": commit for name, commit in moves.items()}
        lines = [f"update {ref} {commit}\n" if commit else f"delete {ref}\n" for ref, commit in tracking.items()]
        if (finished := refs.transact(self.repository, lines)).status:
            raise RepositoryError(f"What was pushed to {self.name} could not be noted here: {finished.stderr}")
        return True

    def push_state(self) -> bool:
        """Make the ledger, the incumbent and the elites there what they are here."""
        local = refs.branches(self.repository, "sgpo/")
        return self.push({name: local.get(name) for name in {*local, *self._seen()} if refs.is_state(name)})

    def _seen(self) -> dict[str, str]:
        return refs.listed(self.repository, f"refs/remotes/{self.name}/", "sgpo/")

    def _run(self, *arguments: str, required: bool = True) -> Finished:
        clear_stale_locks(self.repository)
        finished = self.repository.git.attempt(*arguments, env={"GIT_TERMINAL_PROMPT": "0", **self.env})
        if finished.status and required:
            raise self._failure(arguments[0], finished)
        return finished

    def _failure(self, verb: str, finished: Finished) -> RemoteError:
        rejections = [line for line in finished.stdout.decode(errors="replace").split("\n") if line.startswith("!")]
        said = re.sub(r"://[^/@\s]*@", "://", "\n".join([finished.stderr, *rejections[:3]]).strip())
        return RemoteError(f"`git {verb}` to {self.name} failed: {said}")
