"""A coding agent's instruction files as agents: AGENTS.md and its kin, rules, and what those link to or import."""

from __future__ import annotations

import posixpath
from collections.abc import Collection

from ..assistants import INSTRUCTION_FILES, ROOT_FILES, documents, followed, imports, is_assistants, is_instruction_file
from ..declaration import Declaration
from ..dialects.prompt_files.texts import file_body, is_text, key_of, prompt_declaration
from ..instruction import Instruction
from ..project import Project
from .bystanders import is_fixture

_GROUP = "\0guidance"


def guidance(project: Project, taken: Collection[str], *, only_named: bool = False) -> list[Declaration]:
    """Each is named by its path. `taken` are the files that some agent has already.

    With `only_named`, they are those that `harness.paths` names themselves or by a coding agent's folder.
    """
    settings = project.settings
    if only_named:
        roots = (posixpath.normpath(root) for root in settings.paths)
        named = tuple(root for root in roots if is_assistants(root))
        starts = [path for path in _instruction_files(project) if path.startswith(named)] if named else []
    else:
        starts = _instruction_files(project)
    own = (path for path in starts if settings.searches(path) and not is_fixture(project, path))
    paths = list(dict.fromkeys(filter(None, (followed(project, path) for path in own))))
    for path in paths:
        paths += [other for other in dict.fromkeys(imports(project, path)) if other not in paths]
    return [_declaration(project, path) for path in paths if path not in taken and _is_readable(project, path)]


def _instruction_files(project: Project) -> list[str]:
    """A scan passes over links, so those are looked for at the top and beside the other files."""
    found = list(filter(is_instruction_file, documents(project)))
    folders = {*map(posixpath.dirname, found), *project.settings.paths}
    beside = (posixpath.normpath(posixpath.join(folder, name)) for folder in folders for name in INSTRUCTION_FILES)
    return sorted({*found, *(path for path in (*ROOT_FILES, *beside) if path in project.files.entries)})


def _is_readable(project: Project, path: str) -> bool:
    if not is_text(project.text(path)):
        project.skip(path, "It is not UTF-8 text, which coding agents expect. Save it as UTF-8.")
    return is_text(project.text(path))


def _declaration(project: Project, path: str) -> Declaration:
    group = _GROUP if "/" in path else ""
    return prompt_declaration(key_of(path, ()), path, group, Instruction((file_body(project, path),)))
