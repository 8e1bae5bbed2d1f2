"""The base class for forges: the pull request API that GitHub and Gitea share."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar
from urllib.parse import urlencode

from sgpo.forge.transport import ForgeError, Transport
from sgpo.ledger.records import Frozen
from sgpo.ledger.scrubbing import Hide
from sgpo.text import one_line

MARKER = "<!-- sgpo -->"
"""Opens every comment of sgpo's own."""
_LONGEST_LINE = 100


class PullRequest(Frozen):
    number: int
    url: str
    open: bool
    merged: bool
    merge_commit: str | None
    head: str
    draft: bool
    node: str


class Description(Frozen):
    """A pull request's title and body, and whether it is a draft."""

    title: str
    body: str
    draft: bool = False


class Forge(ABC):
    """The pull requests of one repository."""

    permissions: ClassVar[str]

    def __init__(self, root: str, repo: str, token: str, hide: Hide = str) -> None:
        self._transport = Transport(root, token, self.permissions, hide)
        self._repo = repo
        self._path = f"/repos/{repo}"

    @abstractmethod
    def _create(self, branch: str, base: str, description: Description) -> Any:
        """Open a pull request, and return the forge's JSON answer."""

    @abstractmethod
    def update(self, pull: PullRequest, description: Description) -> None:
        """Replace the title and the body, and make it a draft or ready."""

    @abstractmethod
    def closed_by_bot(self, number: int) -> bool:
        """Whether it was a program that last closed a pull request, such as one that clears stale ones away."""

    @abstractmethod
    def _line_comments(self, number: int) -> list[Any]:
        """The reviews' comments on lines of the diff."""

    @abstractmethod
    def _is_insider(self, remark: Any) -> bool:
        """Whether a comment is from a person of the project, and so may be shown to the proposer."""

    def get(self, number: int) -> PullRequest:
        return _pull_request(self._transport.call("GET", f"{self._path}/pulls/{number}"))

    def find(self, branch: str) -> PullRequest | None:
        """The latest pull request from a branch of this repository. Gitea ignores the filter, so it is applied here."""
        query = {"state": "all", "head": f"{self._repo.partition('/')[0]}:{branch}", "per_page": 100}
        for data in self._transport.pages(f"{self._path}/pulls?{urlencode(query)}"):
            source = (data["head"].get("repo") or {}).get("full_name", self._repo)
            if branch in (data["head"].get("ref"), data["head"].get("label")) and source.lower() == self._repo.lower():
                return _pull_request(data)
        return None

    def open(self, branch: str, base: str, description: Description) -> PullRequest | None:
        """Open a pull request, or update the one that this branch has. None if `base` already has all of it."""
        try:
            return _pull_request(self._create(branch, base, description))
        except ForgeError as error:
            if error.code == 422 and "no commits between" in error.said.lower():
                return None
            existing = self.find(branch) if error.code == 409 or "already exists" in error.said else None
            if existing is None:
                raise
        self.update(existing, description)
        return existing

    def close(self, number: int, why: str) -> None:
        self._transport.call("POST", f"{self._path}/issues/{number}/comments", {"body": f"{MARKER}\n{why}"})
        self._patch(number, state="closed")

    def remarks(self, number: int) -> list[str]:
        """The comments and reviews that the project's people wrote, oldest first."""
        found = list(self._transport.pages(f"{self._path}/issues/{number}/comments?per_page=100"))
        return [remark["body"].strip() for remark in self._by_people([*found, *self._reviews(number)])]

    def line_remarks(self, number: int) -> list[str]:
        """Their comments on lines of the diff, each with its file and its line, oldest first."""
        remarks = []
        for remark in self._by_people(self._line_comments(number)):
            hunk = "" if remark.get("subject_type") == "file" else remark.get("diff_hunk") or ""
            line = one_line(hunk.rstrip("\n").rpartition("\n")[2], _LONGEST_LINE)
            place = f'{remark.get("path")}, at "{line}"' if line else remark.get("path")
            remarks.append(f"On {place}: {remark['body'].strip()}")
        return remarks

    def wants_signatures(self, branch: str) -> bool:
        """Whether a branch takes only signed commits, where `signed_commit` can help."""
        return False

    def signed_commit(self, tree: str, parents: Sequence[str], message: str) -> str | None:
        """Have the forge make and sign a commit of a tree that it has. None if it does not sign."""
        return None

    def _reviews(self, number: int) -> list[Any]:
        reviews = self._list_if_readable(f"{self._path}/pulls/{number}/reviews?per_page=100")
        return [review for review in reviews if review.get("state") != "PENDING"]

    def _by_people(self, remarks: Iterable[Any]) -> list[Any]:
        written = (remark for remark in remarks if (remark.get("body") or "").strip())
        kept = [remark for remark in written if not remark["body"].startswith(MARKER) and self._is_insider(remark)]
        return sorted(kept, key=lambda remark: remark.get("created_at") or remark.get("submitted_at") or "")

    def _list_if_readable(self, path: str) -> list[Any]:
        """Fetch a list, which is empty if it is missing or closed to this token. An outage is raised."""
        try:
            return list(self._transport.pages(path))
        except ForgeError as error:
            if not error.is_denial:
                raise
            return []

    def upsert_comment(self, number: int, body: str) -> None:
        """Write sgpo's one comment on a pull request, or bring it up to date."""
        text = {"body": f"{MARKER}\n{body}"}
        for comment in self._transport.pages(f"{self._path}/issues/{number}/comments?per_page=100"):
            if (comment.get("body") or "").startswith(MARKER):
                try:
                    self._transport.call("PATCH", f"{self._path}/issues/comments/{comment['id']}", text)
                    return
                except ForgeError as error:
                    if error.code not in (403, 404):  # These mean that it is someone else's, or gone.
                        raise
        self._transport.call("POST", f"{self._path}/issues/{number}/comments", text)

    def _patch(self, number: int, **fields: str) -> None:
        self._transport.call("PATCH", f"{self._path}/pulls/{number}", fields)

    def _post(self, branch: str, base: str, **fields: object) -> Any:
        return self._transport.call("POST", f"{self._path}/pulls", {"head": branch, "base": base, **fields})


def _pull_request(data: Any) -> PullRequest:
    try:
        return PullRequest(
            number=data["number"],
            url=data["html_url"],
            open=data.get("state", "open") == "open",
            merged=bool(data.get("merged") or data.get("merged_at")),
            merge_commit=data.get("merge_commit_sha"),
            head=(data.get("head") or {}).get("sha") or "",
            draft=bool(data.get("draft")),
            node=data.get("node_id") or "",
        )
    except (LookupError, TypeError, ValueError):
        raise ForgeError(0, "sent something that is not a pull request.", "Check forge.kind and forge.url.") from None
