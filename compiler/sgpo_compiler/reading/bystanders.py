"""What is in a repository without being its product: fixtures, benchmarks, and the files of its coding assistants."""

from __future__ import annotations

import re

from ..assistants import FOLDERS
from ..project import Project

_FIXTURES = r"_*(?:fixtures?|mocks|snapshots)_*|test_?data|e2e"
_FIXTURE = re.compile(rf"(?:^|/)(?:{_FIXTURES})/")
_ANYWHERE = re.compile(
    rf"(?:^|/)(?:\.(?:{FOLDERS}|github|specify)|{_FIXTURES})/|\.(?:test|spec|e2e|eval|bench)\.[cm]?[jt]sx?$"
)
_OWN_NAME = re.compile(r"(?<=/)(?:skills|agents|rules)/.*")
_OUTSIDE_OF_PACKAGES = re.compile(r"(?:^|/)(?:bench(?:marks?)?|evals?|evaluations?|\w+[_-]tests|tests[_-]\w+)/")
_EXAMPLES = re.compile(r"(?:^|/)(?:examples?|samples?|cookbooks?|tutorials?|demos?)/")


def bystander(project: Project, path: str) -> str | None:
    """The folder or file that sets a path apart from the product, unless `harness.paths` leads into it."""
    return _place(project, _ANYWHERE.search(path)) or _outside_of_packages(project, _OUTSIDE_OF_PACKAGES, path)


def is_fixture(project: Project, path: str) -> bool:
    """Whether a coding agent's file is test data. A skill or a rule may itself be called `e2e` or `evals`."""
    path = _OWN_NAME.sub("", path)
    return bool(_place(project, _FIXTURE.search(path)) or _outside_of_packages(project, _OUTSIDE_OF_PACKAGES, path))


def is_example(project: Project, path: str) -> bool:
    return _outside_of_packages(project, _EXAMPLES, path) is not None


def _outside_of_packages(project: Project, pattern: re.Pattern[str], path: str) -> str | None:
    """Within a product's own source, a folder of such a name is a feature."""
    found = pattern.search(path)
    above = path[: found.start()] if found else ""
    inside = "src" in above.split("/") or project.has(f"{above}/__init__.py")
    return None if inside else _place(project, found)


def _place(project: Project, found: re.Match[str] | None) -> str | None:
    if found is None:
        return None
    place = found.string[: found.end()]
    return None if project.settings.names(found.string, below=place) else place
