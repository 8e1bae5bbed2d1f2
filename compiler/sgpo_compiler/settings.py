"""What the user decides: where the harness is, what may not change and how large an edit may be."""

from __future__ import annotations

import posixpath
import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from pathspec import GitIgnoreSpec

from .coordinates import Coordinate

OBJECT_PREFIXES = ("agent:", "tool:", "skill:", "memory:", "hook:", "setting:")
"""How an entry of `protected` starts that names an object and no file."""
_SCRIPT_TESTS = (f"*.{kind}.{suffix}" for kind in ("test", "spec") for suffix in ("[jt]s", "[jt]sx", "[cm][jt]s"))
_TESTS = ("tests/", "test/", "__tests__/", "test_*.py", "*_test.py", "conftest.py", *_SCRIPT_TESTS)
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
# GitHub Copilot keeps its agents and skills beside the CI files. They are harness, and judge nothing.
_COPILOT = re.compile(
    r"(?:^|/)\.github/(?:(?:agents|chatmodes|instructions|prompts|skills)/.+|copilot-instructions)\.md$"
)


TemplateSyntax = Literal["auto", "plain", "format", "jinja", "mustache", "dollar"]


@dataclass(frozen=True)
class Prompts:
    """Files, or strings in them, that are instructions."""

    globs: tuple[str, ...]
    folders: tuple[str, ...] = ("",)
    """Where the globs start. Of files with one name, that of the first folder takes effect."""
    extensions: tuple[str, ...] = ()
    """The variants of one file, the one that takes effect first."""
    precedence: Literal["folder", "extension"] = "folder"
    key: str | None = None
    """The dotted path to a string in code, YAML, JSON or TOML. `*` stands for every key or item."""
    name: str | None = None
    """May hold `{stem}`, `{folder}` and `{key}`."""
    syntax: TemplateSyntax = "auto"


@dataclass(frozen=True)
class Constructor:
    """A class or function that makes an agent, and which of its parameters mean what."""

    callables: tuple[str, ...]
    instruction: tuple[str, ...]
    name: str = "name"
    description: str | None = None
    routes: str | None = None
    tools: str = "tools"
    input_type: str | None = None
    output_type: str | None = None
    model: tuple[str, ...] = ("model",)
    positional: tuple[str, ...] = ()
    """The order of the parameters, where the snapshot does not hold the definition."""
    syntax: TemplateSyntax = "auto"


@dataclass(frozen=True)
class Hook:
    """A function or method that is an editable object."""

    files: tuple[str, ...]
    """Where its module may be. The first that exists holds it."""
    function: str
    """`name`, or `Class.name`."""
    coordinate: Coordinate
    name: str | None = None
    agents: tuple[str, ...] = ()


@dataclass(frozen=True)
class Scorer:
    """The function that scores a rollout. No object that it depends on may change."""

    files: tuple[str, ...]
    """Where its module may be. The first that exists holds it."""
    function: str


@dataclass(frozen=True)
class Settings:
    paths: tuple[str, ...] = ()
    protected: tuple[str, ...] = ()
    max_changed_lines: int = 120
    max_added_characters: int = 6000
    prompts: tuple[Prompts, ...] = ()
    constructors: tuple[Constructor, ...] = ()
    hooks: tuple[Hook, ...] = ()
    scorer: Scorer | None = None
    max_instruction_characters: int | None = None
    keep: tuple[str, ...] = ()
    """Passages that no edit may remove or reword."""
    guards: tuple[str, ...] = ()
    """Agents that are guards, beside those that show it."""
    editable_guards: tuple[str, ...] = ()
    guesses: frozenset[str] | None = None
    """The keys of the undeclared prompts to list, whatever their text. None: all that look like prompts."""
    former_guesses: frozenset[str] = frozenset()
    """The keys of undeclared prompts that were edited, and so count even if they no longer look like prompts."""
    skills_folder: str | None = None
    """Set where a coding agent is what runs the harness: the folder from which it reads skills."""
    fixtures: tuple[str, ...] = ()
    """Folders that tasks work in, each with a final slash. Nothing in them is harness, and no edit may touch them."""

    def searches(self, path: str) -> bool:
        """Whether agents declared in `path` are part of the harness."""
        roots = [posixpath.normpath(root) for root in self.paths] or ["."]
        inside = any(root in (".", path) or path.startswith(root + "/") for root in roots)
        return inside and not path.startswith(self.fixtures) and not _spec(_TESTS + _VENDORED).match_file(path)

    def names(self, path: str, *, below: str) -> bool:
        """Whether an entry of `paths` holds `path` and lies at or below the given folder or file."""
        roots = (f"{posixpath.normpath(root)}/" for root in self.paths)
        return any(root.startswith(below) and f"{path}/".startswith(root) for root in roots)

    def is_vendored(self, path: str) -> bool:
        return _spec(_VENDORED).match_file(path)

    def is_test(self, path: str) -> bool:
        return _spec(_TESTS).match_file(path)

    def protects_file(self, path: str) -> bool:
        # Two specs, so that a user's "!pattern" cannot lift the built-in protection.
        own = tuple(pattern for pattern in self.protected if not pattern.startswith(OBJECT_PREFIXES))
        built_in = _TESTS if _COPILOT.search(path) else _JUDGES
        return path.startswith(self.fixtures) or _spec(built_in).match_file(path) or _spec(own).match_file(path)

    def protects_agent(self, name: str, file: str) -> bool:
        as_skill = file.endswith("SKILL.md") and self.protects_object("skill", name, file)
        return as_skill or self.protects_object("agent", name, file)

    def protects_object(self, kind: str, name: str, file: str) -> bool:
        named = {pattern.partition(":")[2].strip() for pattern in self.protected if pattern.startswith(f"{kind}:")}
        # `tool:Bash` also covers `Bash(git:*)`.
        plain = name.partition("(")[0] if kind == "tool" else name
        return bool({name, plain} & named) or any(re.sub(r"#\d+$", "", entry) == f"{name}@{file}" for entry in named)


DEFAULT_SETTINGS = Settings()


@lru_cache(maxsize=64)
def _spec(patterns: tuple[str, ...]) -> GitIgnoreSpec:
    return GitIgnoreSpec.from_lines(patterns)
