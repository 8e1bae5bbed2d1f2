"""skill: a new body or description for a skill, or a new text for a memory file."""

from __future__ import annotations

from collections.abc import Iterator

from ..dialects.markdown_objects import yaml_error
from ..editing.draft import Draft
from ..editing.excerpts import Excerpts
from ..errors import RequestError, Violation, refusal
from ..formats import front_matter
from ..objects import ObjectDeclaration
from ..project import Project
from .base import Content, Prose
from .object_edit import ObjectEdit, prose_faults

LONGEST_DESCRIPTION = 1024
"""The Agent Skills format's limit. Frameworks cut a longer one."""


class SkillContent(Content):
    body: Prose | None = None
    description: Prose | None = None


class Skill(ObjectEdit[SkillContent]):
    name = "skill"
    kinds = ("skill", "memory")
    content = SkillContent
    whole_text = True
    can_save = True
    summary = "Revise the {kind} {name}"
    purpose = "Gives a skill or a memory file a new text, or a skill a new description."
    ask = "Give the whole new body without front matter, the new description, or both. Null keeps one as it is."
    example = '{"body": "The new text.", "description": "When to use the skill."}'

    def apply(self, draft: Draft, targets: tuple[str, ...], content: SkillContent) -> None:
        found = draft.object(targets[0], self.kinds)
        if content.body is None and content.description is None:
            raise RequestError(f"The content of skill needs a body, a description or both, like {self.example}")
        if content.description and found.describe is None:
            raise RequestError(f"{targets[0]} has no description. Give only content.body.")
        if content.body and found.describe:
            refuse_front_matter(content.body)
        if content.body:
            draft.set_prose(found.key, content.body.strip())
        if content.description:
            draft.set_description(found.key, " ".join(content.description.split()))

    def faults(
        self, excerpts: Excerpts, name: str, old: ObjectDeclaration, new: ObjectDeclaration
    ) -> Iterator[Violation]:
        yield from prose_faults(name, old, new)
        if old.description == new.description:
            return
        if len(new.description) > LONGEST_DESCRIPTION:
            yield Violation("operation", f"The description of {name} is over {LONGEST_DESCRIPTION} characters long.")
        if (cause := _error(excerpts.head.project, new.file)) and not _error(excerpts.base.project, old.file):
            yield Violation("load", f"The front matter of {new.file} no longer parses: {cause}")


def refuse_front_matter(body: str) -> None:
    pasted = front_matter.parse(body.strip() + "\n")
    if pasted and {"name", "description"} & pasted.entries.keys():
        raise refusal("operation", "The body starts with front matter. Give only the text below it.")


def _error(project: Project, path: str) -> str | None:
    matter = front_matter.parse(project.text(path))
    return yaml_error(project, path, matter) if matter else None
