"""Which files of a workspace verify a task, so that the agent may neither see nor change them."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Collection, Sequence

from pathspec import GitIgnoreSpec

_TEST = re.compile(
    r"(?:^|/)(?:tests?|__tests__|spec|testdata)/"
    r"|(?:^|/)(?:test_[^/]*\.(?:py|sh|rb)|tests?\.(?:py|sh|[cm]?js)|conftest\.py"
    r"|[^/]*_(?:test|spec)\.(?:py|go|rb|sh)|[^/]*\.(?:test|spec)\.[cm]?[jt]sx?)$"
)
_CHECKER = re.compile(r"(?:^|[/_.-])(?:tests?|check(?:s|er)?|verif[a-z]*|grader?|expected|golden)(?:[/_.-]|$)", re.I)
_SCRIPT = re.compile(r"\.(?:py|sh|bash|[cm]?[jt]s|rb|pl|php)$")
_ONE_SCRIPT = re.compile(r"\s*(?:\S*(?:python[\d.]*|sh|node|ruby|perl|php)\s+(?:-\S+\s+)*)?([\w./-]+)[^|;&<>$`]*")
_HOOKS = re.compile(r"(?:^|/)(?:conftest\.py|\.?pytest\.(?:ini|toml)|(?:site|user)customize\.py)$")
_RUNNERS = {
    r"pytest": ("pyproject.toml", "setup.cfg", "tox.ini", "pytest.py", "pytest/", "_pytest/"),
    r"unittest": ("unittest.py", "unittest/"),
    r"make": ("Makefile", "makefile", "GNUmakefile"),
    r"npm|npx|yarn|pnpm|jest|vitest": ("package.json", ".npmrc", "jest.config.", "vitest.config."),
}
"""For each test runner, how the paths start by which it could be made to pass anything."""


def is_test(path: str) -> bool:
    return bool(_TEST.search(path))


def verifying_files(paths: Collection[str], verify: str, request: str, patterns: Sequence[str] | None) -> set[str]:
    """Those that `patterns` match, or else the tests and the checking scripts that the command names.

    A command also names what the agent is to write or mend, as in `python calc.py | grep 42`, and that must stay.
    """
    if patterns is not None:
        return set(GitIgnoreSpec.from_lines(patterns).match_files(paths))
    words = {posixpath.normpath(word) for word in re.findall(r"[\w./-]+", verify)}
    words |= {f"{module.replace('.', '/')}.py" for module in re.findall(r"-m\s+([\w.]+)", verify)}
    checkers = {word for word in words if _CHECKER.search(word)}
    script = (alone := _ONE_SCRIPT.fullmatch(verify)) and posixpath.normpath(alone[1])
    if script and script in paths and any(_SCRIPT.search(p) and p != script and not is_test(p) for p in paths):
        checkers |= set() if posixpath.basename(script) in request else {script}
    folders = tuple(f"{word}/" for word in checkers)
    return {path for path in paths if is_test(path) or path in checkers or path.startswith(folders)}


def steers_tests(path: str, verify: str, request: str) -> bool:
    """Whether a file tells the test runner what to do, and the task does not ask for it. It is put back as it was."""
    starts = tuple(start for name, own in _RUNNERS.items() if re.search(rf"\b(?:{name})\b", verify) for start in own)
    return (bool(_HOOKS.search(path)) or path.startswith(starts)) and posixpath.basename(path) not in request
