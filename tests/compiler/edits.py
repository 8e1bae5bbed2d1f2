"""Shorthand for making and judging edits of files that are held in memory."""

from collections.abc import Mapping
from textwrap import dedent
from typing import Any

import pytest

from sgpo_compiler import EditRefused, Files, Request, Settings, check_edit, compile_edit, parse_request

DEFAULTS = Settings()


def source(text: str) -> str:
    return dedent(text).lstrip("\n")


def markdown(name: str, body: str = "Work.\nBe brief.\n", **keys: str) -> str:
    lines = "".join(f"{key}: {value}\n" for key, value in keys.items())
    return f"---\nname: {name}\ndescription: The {name} agent\n{lines}---\n{body}"


def request(operation: str, *targets: str, **content: Any) -> Request:
    return parse_request({"operation": operation, "targets": targets, "content": content})


def edited(files: Mapping[str, str], edit: Request, settings: Settings = DEFAULTS) -> dict[str, str]:
    """All files after an edit that compiles and passes the checker."""
    base = Files.of(files)
    head = base.patched(compile_edit(base, edit, settings))
    assert check_edit(base, head, edit, settings).violations == ()
    return {path: head.read(path).decode() for path in head.entries}


def refused(files: Mapping[str, str], edit: Request, settings: Settings = DEFAULTS) -> EditRefused:
    with pytest.raises(EditRefused) as caught:
        compile_edit(Files.of(files), edit, settings)
    return caught.value


def replaced(files: Mapping[str, str], *pairs: tuple[str, str]) -> dict[str, str]:
    """The files after an edit by hand. Each old text must occur exactly once."""
    result = dict(files)
    for old, new in pairs:
        [path] = [path for path, text in result.items() if old in text]
        assert result[path].count(old) == 1
        result[path] = result[path].replace(old, new)
    return result


def kinds(base: Mapping[str, str], head: Mapping[str, str], edit: Request, settings: Settings = DEFAULTS) -> set[str]:
    return {violation.kind for violation in check_edit(Files.of(base), Files.of(head), edit, settings).violations}
