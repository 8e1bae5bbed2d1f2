"""settings: another value of the same type for one setting."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pydantic import StrictBool, StrictFloat, StrictInt, ValidatorFunctionWrapHandler, field_validator

from ..editing.draft import Draft
from ..editing.excerpts import Excerpts
from ..errors import EditRefused, Violation
from ..objects import ObjectDeclaration
from .base import Content, Text
from .object_edit import ObjectEdit


class SettingContent(Content):
    value: StrictBool | StrictInt | StrictFloat | Text | list[Text]

    @field_validator("value", mode="wrap")
    @classmethod
    def _one_message(cls, value: object, handler: ValidatorFunctionWrapHandler) -> object:
        try:
            return handler(value)
        except ValueError:
            raise ValueError("use a number, true, false, a string or a list of strings") from None


class Setting(ObjectEdit[SettingContent]):
    name = "settings"
    kinds = ("setting",)
    content = SettingContent
    whole_text = True
    can_save = True
    summary = "Change the setting {name}"
    purpose = "Gives a setting another value."
    ask = "Give the value, of the same type as now."
    example = '{"value": 8}'

    def describe(self, targets: Sequence[str], content: Mapping[str, Any]) -> str:
        if isinstance(content.get("value"), int | float):
            return f"Set {targets[0].rpartition(':')[2]} to {json.dumps(content['value'])}"
        return super().describe(targets, content)

    def apply(self, draft: Draft, targets: tuple[str, ...], content: SettingContent) -> None:
        setting = draft.object(targets[0], self.kinds)
        if violations := list(_misfits(targets[0], setting, content.value)):
            raise EditRefused(violations)
        draft.write(setting.key, json.dumps(content.value))

    def faults(
        self, excerpts: Excerpts, name: str, old: ObjectDeclaration, new: ObjectDeclaration
    ) -> Iterator[Violation]:
        # The head's choices, since another step of the edit may attach the tool that the value names.
        return _misfits(name, old, json.loads(new.text), new)


def _misfits(
    name: str, old: ObjectDeclaration, value: object, new: ObjectDeclaration | None = None
) -> Iterator[Violation]:
    values = (new or old).values
    if values and (wanted := values.objection(value)):
        yield Violation("operation", f"{name} must be {wanted}, and the edit makes it {json.dumps(value)[:80]}.")
    elif value == json.loads(old.text):
        yield Violation("no-change", f"{name} already is {old.text}.")
