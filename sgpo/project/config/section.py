"""What all tables of the config share."""

from __future__ import annotations

import re
import shlex
from typing import Annotated

from pathspec import GitIgnoreSpec
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo, field_validator


def listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


Text = Annotated[str, Field(min_length=1)]
Texts = Annotated[tuple[Text, ...], BeforeValidator(listed)]


def checked_pattern(text: str) -> str:
    try:
        GitIgnoreSpec.from_lines([text])
    except (ValueError, re.error):
        raise ValueError(
            f"{text!r} is not a gitignore-style pattern. Write folders with /, as in agents/*.md"
        ) from None
    return text


Patterns = Annotated[tuple[Annotated[Text, AfterValidator(checked_pattern)], ...], BeforeValidator(listed)]


def _words(value: object) -> object:
    return shlex.split(value) if isinstance(value, str) else value


Arguments = Annotated[tuple[str, ...], BeforeValidator(_words)]
"""A list, or one line that is split as a shell would."""


def _reference(value: str) -> str:
    if not re.fullmatch(r"[^:\s][^:]*:[^\W\d][\w.]*", value):
        raise ValueError(f'{value!r} must name a module and an object in it, as in "evals.run:run"')
    return value


Reference = Annotated[str, AfterValidator(_reference)]
Count = Annotated[int, Field(ge=1)]
Amount = Annotated[float, Field(gt=0)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _true_is_no_number(cls, value: object, field: ValidationInfo) -> object:
        if isinstance(value, bool) and cls.model_fields[field.field_name or ""].annotation not in (bool, bool | None):
            raise ValueError(f"{str(value).lower()} is not allowed here. Give it a value, or remove the key")
        return value
