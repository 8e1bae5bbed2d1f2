"""Gitea, where a draft is a pull request whose title says so."""

from __future__ import annotations

from typing import Any

from sgpo.forge.api import Description, Forge, PullRequest


class Gitea(Forge):
    permissions = "The token needs the scopes `write:repository` and `write:issue`, and its user needs write access."

    def _create(self, branch: str, base: str, description: Description) -> Any:
        return self._post(branch, base, title=_title(description), body=description.body)

    def update(self, pull: PullRequest, description: Description) -> None:
        self._patch(pull.number, title=_title(description), body=description.body)

    def closed_by_bot(self, number: int) -> bool:
        events = self._list_if_readable(f"{self._path}/issues/{number}/timeline")
        closers = [event.get("user") for event in events if event and event.get("type") == "close"]
        return bool(closers) and _is_actions(closers[-1])

    def _line_comments(self, number: int) -> list[Any]:
        reviews = (review["id"] for review in self._reviews(number) if review.get("comments_count"))
        return [
            each
            for id in reviews
            for each in self._list_if_readable(f"{self._path}/pulls/{number}/reviews/{id}/comments")
        ]

    def _is_insider(self, remark: Any) -> bool:
        return not _is_actions(remark.get("user"))


def _is_actions(user: Any) -> bool:
    return bool(user) and user.get("login") == "gitea-actions"


def _title(description: Description) -> str:
    return f"WIP: {description.title}" if description.draft else description.title
