"""Where coding agents keep their instructions, rules and skills."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator

from .files import SYMLINK
from .project import Project, decode
from .scans import Scan

SKILL = "SKILL.md"
INSTRUCTION_FILES = ("AGENTS.md", "AGENTS.override.md", "CLAUDE.md", "GEMINI.md")
ROOT_FILES = (*INSTRUCTION_FILES, ".claude/CLAUDE.md", ".github/copilot-instructions.md", ".cursorrules")
FOLDERS = "claude|cursor|agents?|codex|gemini|opencode|windsurf|roo|kiro|cline|continue|junie|trae"
_IN_A_FOLDER = re.compile(rf"(?:^|/)\.(?:{FOLDERS}|github/(?:agents|chatmodes|instructions|prompts|skills))/")
_RULE = re.compile(rf"(?:^|/)\.(?:(?:{FOLDERS})/rules|clinerules|github/instructions)/.*\.mdc?$")
_SETTINGS = (".mcp.json", "opencode.json", "opencode.jsonc")
_SKILL_FOLDERS = ("references/", "reference/", "scripts/", "assets/")
_CODE = re.compile(r"(?ms)^ *```.*?^ *```|`[^`\n]*`")
_IMPORT = re.compile(r"(?<![^\s(])@([\w./-]+\.(?:md|mdc|txt))\b")
_DOCUMENT = re.compile(r"(?<![\w./-])[\w./-]+\.(?:md|txt)\b")
_MOST_LINKS = 8

documents = Scan(lambda text: True, ".md", ".mdc", ".txt")


def is_instruction_file(path: str) -> bool:
    return posixpath.basename(path) in INSTRUCTION_FILES or path in ROOT_FILES or bool(_RULE.search(path))


def is_assistants(path: str) -> bool:
    """Whether a coding agent reads this file, link or folder by its name alone."""
    named = posixpath.basename(path) in (SKILL, *_SETTINGS)
    return named or is_instruction_file(path) or bool(_IN_A_FOLDER.search(f"{path}/"))


def followed(project: Project, path: str) -> str | None:
    """The ordinary file that a path is or links to, if the snapshot has one."""
    for _ in range(_MOST_LINKS):
        entry = project.files.entries.get(path)
        if entry is None or entry.mode != SYMLINK:
            break
        path = _beside(path, decode(project.files.read(path)))
    return path if project.has(path) else None


def imports(project: Project, path: str) -> Iterator[str]:
    """The documents that a file pulls in with `@path`. Within code, that is no import."""
    for name in _IMPORT.findall(_CODE.sub("", project.text(path))):
        if found := followed(project, _beside(path, name)):
            yield found


def skill_folders(path: str) -> tuple[str, ...]:
    """Where the files of the skill in `path` are. One at the top of a repository does not own all of that."""
    folder = path.removesuffix(SKILL)
    return (folder,) if folder else _SKILL_FOLDERS


def references(project: Project, skills: list[str]) -> dict[str, str]:
    """Each document that comes with one of these skills, and the skill that it belongs to."""
    owners = {folder: path for path in skills for folder in skill_folders(path)}
    starts, found = tuple(owners), {}
    for path in documents(project) if skills else ():
        if path.startswith(starts):
            found[path] = owners[max((folder for folder in starts if path.startswith(folder)), key=len)]
    if SKILL in skills:
        named = map(posixpath.normpath, _DOCUMENT.findall(project.text(SKILL)))
        found |= {path: SKILL for path in named if project.has(path) and path not in found}
    return {path: skill for path, skill in found.items() if _is_reference(path)}


def _is_reference(path: str) -> bool:
    name = posixpath.basename(path).lower()
    return not (is_instruction_file(path) or name.startswith(("skill.md", "licen", "notice", "requirements")))


def _beside(path: str, name: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(path), name))
