"""add-skill: a new skill for a coding agent, in the folder that it reads skills from."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator, Mapping
from itertools import count
from typing import ClassVar

from ..assistants import ROOT_FILES, SKILL, is_assistants
from ..declaration import Part
from ..editing.changes import Changes
from ..editing.draft import Draft
from ..errors import Violation, refusal
from ..files import SYMLINK
from ..formats.front_matter import quote
from ..names import normalize_name
from ..project import decode, encode
from ..reading.harness import Harness
from .base import Content, Offer, Operation, Order, Prose
from .skill import LONGEST_DESCRIPTION, refuse_front_matter


class AddSkillContent(Content):
    description: Prose
    body: Prose


class AddSkill(Operation[AddSkillContent]):
    name = "add-skill"
    scopes: ClassVar[Mapping[int, str]] = {1: "structure"}
    coordinate = "resources"
    parts: ClassVar[frozenset[Part]] = frozenset()
    content = AddSkillContent
    names_target = True
    summary = "Add the skill {first}"
    purpose = (
        "Adds a skill, which the agent reads when its description fits the task. It is one SKILL.md in a new folder, "
        "with only `name` and `description` in its front matter."
    )
    ask = "Give a description that says when to use the skill, and its body without front matter."
    example = '{"description": "Use when adding a migration.", "body": "Write the migration, then run it twice."}'

    def offers(self, harness: Harness) -> Iterator[Offer]:
        names = ("new-skill" if n == 1 else f"new-skill-{n}" for n in count(1))
        name = next(name for name in names if not _is_taken(harness, name))
        if _path(harness, name):
            yield (name,), {}

    def apply(self, draft: Draft, targets: tuple[str, ...], content: AddSkillContent) -> None:
        name = _spelled(targets[0])
        if _is_taken(draft.harness, name):
            raise refusal("name-taken", f"There already is a skill or an agent named {name}. Choose another name.")
        if (path := _path(draft.harness, name)) is None:
            cause = "the harness is no coding agent's, or its folder is taken, protected or outside harness.paths"
            raise refusal("not-editable", f"There is no place for the skill {name}: {cause}.")
        refuse_front_matter(content.body)
        matter = f"---\nname: {quote(name)}\ndescription: {quote(' '.join(content.description.split()))}\n---\n"
        draft.apply({path: encode(f"{matter}\n{content.body.strip()}\n")})

    def requested(self, changes: Changes, request: Order) -> Iterator[str]:
        name = _spelled(request.targets[0])
        yield next((changes.label[key] for key in changes.added if changes.head.agents[key].name == name), name)

    def misfits(self, changes: Changes, request: Order) -> Iterator[Violation]:
        path = _path(changes.base, name := _spelled(request.targets[0]))
        made = next((changes.head.agents[key] for key in changes.added if changes.head.agents[key].file == path), None)
        if made is None:
            yield Violation("operation", f"add-skill must write the skill {name} to {path or 'a folder of skills'}.")
        elif not 0 < len(made.description) <= LONGEST_DESCRIPTION:
            yield Violation("operation", f"{name} needs a description of at most {LONGEST_DESCRIPTION} characters.")
        elif any(made.extras()) or made.tools:
            yield Violation("extra-target", f"The front matter of {name} may hold only its name and description.")


def skills_folder(harness: Harness) -> str | None:
    """Where a new skill goes, behind any link. None unless the harness is a coding agent's."""
    files, folder = [agent.file for agent in harness.agents.values()], harness.settings.skills_folder
    if folder is None and any(file in ROOT_FILES for file in files):
        homes = (posixpath.dirname(posixpath.dirname(file)) for file in files if file.endswith(f"/{SKILL}"))
        usual = ".agents/skills" if "AGENTS.md" in files or "GEMINI.md" in files else ".claude/skills"
        folder = next(filter(is_assistants, homes), usual)
    if folder is None:
        return None
    place, project = "", harness.project
    for name in folder.split("/"):
        path = posixpath.join(place, name)
        linked = path in project.files.entries and project.files.entries[path].mode == SYMLINK
        place = posixpath.normpath(posixpath.join(place, decode(project.files.read(path)))) if linked else path
    return None if place.startswith(("/", "..")) or place in project.files.entries else place


def _path(harness: Harness, name: str) -> str | None:
    if (folder := skills_folder(harness)) is None:
        return None
    path, settings, entries = f"{folder}/{name}/{SKILL}", harness.settings, harness.project.files.entries
    free = path not in entries and posixpath.dirname(path) not in entries
    return path if free and settings.searches(path) and not settings.protects_file(path) else None


def _spelled(name: str) -> str:
    """The format allows small letters, digits and hyphens."""
    return normalize_name(name.removeprefix("skill:")).replace("_", "-")


def _is_taken(harness: Harness, name: str) -> bool:
    return any(_spelled(agent.name) == name for agent in harness.agents.values())
