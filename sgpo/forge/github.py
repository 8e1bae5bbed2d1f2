"""GitHub's side of the forge API: drafts, signed commits and who counts as one of the project's people."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any
from urllib.parse import quote

from sgpo.forge.api import Description, Forge, PullRequest
from sgpo.forge.transport import ForgeError

_NOT_READY = "[Not ready] "
_STRANGERS = ("NONE", "FIRST_TIMER", "FIRST_TIME_CONTRIBUTOR", "MANNEQUIN")


class GitHub(Forge):
    permissions = "The token needs `pull-requests: write` and `contents: write`; in a workflow, under `permissions`."

    def _create(self, branch: str, base: str, description: Description) -> Any:
        try:
            return self._post(branch, base, **description.model_dump())
        except ForgeError as error:
            if not (description.draft and error.code == 422 and "draft" in error.said.lower()):
                raise
        return self._post(branch, base, title=_NOT_READY + description.title, body=description.body)

    def update(self, pull: PullRequest, description: Description) -> None:
        shown = pull.draft == description.draft or self._set_draft(pull, description.draft)
        prefix = _NOT_READY if description.draft and not shown else ""
        self._patch(pull.number, title=prefix + description.title, body=description.body)

    def closed_by_bot(self, number: int) -> bool:
        # A token for pull requests alone may read the events, and need not be allowed to read the issue.
        events = self._list_if_readable(f"{self._path}/issues/{number}/events?per_page=100")
        closers = [event.get("actor") for event in events if event.get("event") == "closed"]
        return _is_bot(closers[-1] if closers else self._lookup(f"issues/{number}").get("closed_by"))

    def wants_signatures(self, branch: str) -> bool:
        rules = self._list_if_readable(f"{self._path}/rules/branches/{quote(branch)}?per_page=100")
        if any(rule.get("type") == "required_signatures" for rule in rules):
            return True
        # Only an administrator may read a classic protection. Under one that requires signatures, the tip has one.
        shown = self._lookup(f"branches/{quote(branch)}")
        return bool(shown.get("protected")) and self._signs and _is_verified(shown["commit"].get("commit", {}))

    def signed_commit(self, tree: str, parents: Sequence[str], message: str) -> str | None:
        # GitHub signs for an app, as which a job counts, and only if the request names no author or committer.
        body = {"message": message, "tree": tree, "parents": list(parents)}
        made = self._transport.call("POST", f"{self._path}/git/commits", body) if self._signs else {}
        return made["sha"] if _is_verified(made) and re.fullmatch("[0-9a-f]+", made["sha"]) else None

    @property
    def _signs(self) -> bool:
        return self._transport.token.startswith("ghs_")

    def _line_comments(self, number: int) -> list[Any]:
        return self._list_if_readable(f"{self._path}/pulls/{number}/comments?per_page=100")

    def _is_insider(self, remark: Any) -> bool:
        user = remark.get("user") or {}
        if _is_bot(user):
            return False
        if remark.get("author_association") not in _STRANGERS:
            return True
        # To a job's token, someone whose membership is private looks like a stranger.
        login = user.get("login")
        if login and login not in self._access:
            self._access[login] = self._lookup(f"collaborators/{quote(login, safe='')}/permission")
        access = self._access.get(login or "", {})
        return access.get("permission") in ("admin", "write") or access.get("role_name") == "triage"

    @cached_property
    def _access(self) -> dict[str, Any]:
        return {}

    def _lookup(self, path: str) -> Any:
        """An object of the repository, or an empty one if it is not there for this token."""
        try:
            return self._transport.call("GET", f"{self._path}/{path}")
        except ForgeError as error:
            if not error.is_denial:
                raise
            return {}

    def _set_draft(self, pull: PullRequest, draft: bool) -> bool:
        """Mark a pull request as a draft or as ready, and return whether that worked.

        Only the GraphQL API can, and not on every plan or with every token.
        """
        mutation = "convertPullRequestToDraft" if draft else "markPullRequestReadyForReview"
        query = f"mutation($id: ID!) {{ {mutation}(input: {{pullRequestId: $id}}) {{ clientMutationId }} }}"
        url = self._transport.root.removesuffix("/v3") + "/graphql"
        try:
            return "errors" not in self._transport.call("POST", url, {"query": query, "variables": {"id": pull.node}})
        except ForgeError:
            return False


def _is_bot(user: Any) -> bool:
    return bool(user) and user.get("type") == "Bot"


def _is_verified(commit: Any) -> bool:
    return bool((commit.get("verification") or {}).get("verified"))
