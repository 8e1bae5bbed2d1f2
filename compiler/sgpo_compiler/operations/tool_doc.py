"""tool-doc: a new description for a tool."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..editing.draft import Draft
from ..editing.excerpts import Excerpts
from ..errors import Violation
from ..objects import ObjectDeclaration
from .base import Content, Prose
from .object_edit import ObjectEdit, prose_faults

_SECTION = re.compile(r"^(?:(?:Args|Arguments|Parameters|Params):\s*$|Parameters\n-{3}|:param\b)", re.M)
_ARGS = re.compile(r"^Args:[ \t]*\n((?P<indent>[ \t]+).*(?:\n(?P=indent).*)*)", re.M)


class ToolDocContent(Content):
    description: Prose


class ToolDoc(ObjectEdit[ToolDocContent]):
    name = "tool-doc"
    kinds = ("tool",)
    content = ToolDocContent
    whole_text = True
    can_save = True
    summary = "Describe the tool {name} anew"
    purpose = "Gives a tool a new description, by which the model chooses it and fills in its arguments."
    ask = (
        'Give the whole description. Where it is a Python docstring, an "Args:" section after a blank line, with one '
        'indented "name: text" line for each parameter, describes those.'
    )
    example = '{"description": "Looks up an order by its number."}'

    def matters(self, found: ObjectDeclaration) -> bool:
        return bool(found.agents)

    def apply(self, draft: Draft, targets: tuple[str, ...], content: ToolDocContent) -> None:
        tool, text = draft.object(targets[0], self.kinds), content.description.strip().expandtabs()
        # Frameworks describe the parameters from this section, and some refuse a tool that lacks it.
        if (section := _SECTION.search(tool.text)) and not _SECTION.search(text):
            text = f"{text}\n\n{tool.text[section.start() :]}"
        draft.set_prose(tool.key, text)

    def faults(
        self, excerpts: Excerpts, name: str, old: ObjectDeclaration, new: ObjectDeclaration
    ) -> Iterator[Violation]:
        found = list(prose_faults(name, old, new))
        if not found and old.frame != new.frame:
            found = [Violation("placeholder", f"The code that fills the description of {name} changed. Restore it.")]
        yield from found
        # LangChain refuses to load a tool whose docstring it parses and that describes any other.
        unknown = _described(new.text) - _described(old.text) - set(new.parameters or ())
        if unknown and new.parameters is not None:
            yield Violation("reference", f"{name} has no parameter {min(unknown)}. Drop it from Args.")


def _described(text: str) -> set[str]:
    section = _ARGS.search(text)
    return set(re.findall(rf"^{section['indent']}(\w+)(?: \(.*\))?:", section[1], re.M)) if section else set()
