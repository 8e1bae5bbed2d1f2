"""GitHub."""

from __future__ import annotations

from typing import Any

from sgpo.forge.api import Description, Forge, PullRequest
from sgpo.forge.transport import ForgeError

_NOT_READY = "[Not ready] "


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

    def _set_draft(self, pull: PullRequest, draft: bool) -> bool:
        """Only the GraphQL API can, and not on every plan or with every token."""
        mutation = "convertPullRequestToDraft" if draft else "markPullRequestReadyForReview"
        query = f"mutation($id: ID!) {{ {mutation}(input: {{pullRequestId: $id}}) {{ clientMutationId }} }}"
        url = self._transport.root.removesuffix("/v3") + "/graphql"
        try:
            return "errors" not in self._transport.call("POST", url, {"query": query, "variables": {"id": pull.node}})
        except ForgeError:
            return False
