"""What the user decides: where the harness is, what may not change and how large an edit may be."""

from __future__ import annotations

import posixpath
from dataclasses import dataclass
from functools import lru_cache

from pathspec import GitIgnoreSpec

_AGENT = "agent:"
_TESTS = ("tests/", "test/", "__tests__/", "test_*.py", "*_test.py", "conftest.py", "*.test.[jt]s", "*.spec.[jt]s")
_JUDGES = (
    *_TESTS,
    ".github/",
    ".gitea/",
    ".forgejo/",
    ".gitlab/",
    ".gitlab-ci.yml",
    ".ci/",
    ".circleci/",
    ".buildkite/",
    ".travis.yml",
    ".drone.yml",
    ".woodpecker*",
    "azure-pipelines.yml",
    "bitbucket-pipelines.yml",
    "Jenkinsfile",
    "sgpo.toml",
    "pyproject.toml",
)
_VENDORED = ("node_modules/", "site-packages/", ".venv/", ".git/")


@dataclass(frozen=True)
class Settings:
    paths: tuple[str, ...] = ()
    protected: tuple[str, ...] = ()
    max_changed_lines: int = 120
    max_added_characters: int = 6000

    def searches(self, path: str) -> bool:
        """Whether agents declared in `path` are part of the harness."""
        roots = [posixpath.normpath(root) for root in self.paths] or ["."]
        inside = any(root in (".", path) or path.startswith(root + "/") for root in roots)
        return inside and not _spec(_TESTS + _VENDORED).match_file(path)

    def is_test(self, path: str) -> bool:
        return _spec(_TESTS).match_file(path)

    def protects_file(self, path: str) -> bool:
        # Two specs, so that a user's "!pattern" cannot lift the built-in protection.
        own = tuple(pattern for pattern in self.protected if not pattern.startswith(_AGENT))
        return _spec(_JUDGES).match_file(path) or _spec(own).match_file(path)

    def protects_agent(self, name: str, file: str) -> bool:
        named = {pattern.removeprefix(_AGENT).strip() for pattern in self.protected if pattern.startswith(_AGENT)}
        return name in named or any(entry.partition("#")[0] == f"{name}@{file}" for entry in named)


DEFAULT_SETTINGS = Settings()


@lru_cache(maxsize=64)
def _spec(patterns: tuple[str, ...]) -> GitIgnoreSpec:
    return GitIgnoreSpec.from_lines(patterns)
