"""Keeping keys and tokens out of everything that sgpo stores or shows."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

FORGE_VARIABLES = (
    "SGPO_FORGE_TOKEN",
    "GITHUB_TOKEN",
    "GH_TOKEN",
    "GITEA_TOKEN",
    "ACTIONS_RUNTIME_TOKEN",
    "ACTIONS_ID_TOKEN_REQUEST_TOKEN",
    "GITHUB_ENV",
    "GITHUB_OUTPUT",
    "GITHUB_PATH",
    "GITHUB_STATE",
    "GITHUB_STEP_SUMMARY",
)
"""Tokens of the forge, and the files through which a program steers its CI job. No rollout or proposer gets them."""
_SECRET_NAME = re.compile(r"(^|_)(API)?(KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?)(_|$)", re.IGNORECASE)
# Shorter values are stand-ins such as "none" or "ollama", and hiding those would garble ordinary output.
_SHORTEST = 8


def is_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


@dataclass(frozen=True, repr=False)
class Secrets:
    values: tuple[str, ...] = ()

    @classmethod
    def of(cls, environment: Mapping[str, str], also: Collection[str] = ()) -> Secrets:
        """The values of the variables whose names say that they are secret, and of those in `also`."""
        found = {value.strip() for name, value in environment.items() if is_secret(name) or name in also}
        return cls(tuple(sorted((value for value in found if len(value) >= _SHORTEST), key=len, reverse=True)))

    def hide(self, text: str) -> str:
        for value in self.values:
            text = text.replace(value, "[secret]")
        return text

    def hide_in(self, value: Any) -> Any:
        """A JSON value with the secrets in its strings hidden."""
        if isinstance(value, dict):
            return {self.hide(key): self.hide_in(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.hide_in(item) for item in value]
        return self.hide(value) if isinstance(value, str) else value
