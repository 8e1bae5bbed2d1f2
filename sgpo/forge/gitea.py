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


def _title(description: Description) -> str:
    return f"WIP: {description.title}" if description.draft else description.title
