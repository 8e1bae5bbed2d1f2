"""Asking the rubric's model, within the rubric's share of the tokens."""

from __future__ import annotations

from collections.abc import Callable
from typing import Annotated, Any

from pydantic import Field, ValidationError, WrapValidator

from sgpo.model.capabilities import FIRST_ROOM
from sgpo.model.replies import Shape
from sgpo.rubric.pacing import TokenShare, estimate_tokens
from sgpo.runtime import Runtime

SMALLEST_TRACE = 400


class RubricAsker:
    def __init__(self, runtime: Runtime, share: TokenShare) -> None:
        name = runtime.project.config.rubric.model
        self._asker = runtime.asker("rubric", name)
        self.share = share
        self.model = runtime.model(name).config
        self.room = self.model.max_prompt_characters
        """The characters that the last prompt was allowed. They shrink when the model's context proves smaller."""
        self.reply_tokens = self.model.max_output_tokens or FIRST_ROOM

    def ask(
        self,
        prompt: Callable[[int], str],
        shape: type[Shape],
        reply_tokens: int,
        seed: object,
        temperature: float | None = None,
    ) -> Shape:
        """Ask as `Asker.ask` does, but raise OverShare before an attempt that does not fit the share."""

        def approved(room: int) -> str:
            self.room = room
            text = prompt(room)
            self.share.approve(estimate_tokens(text, shape, reply_tokens))
            return text

        return self._asker.ask(approved, shape, seed, temperature)


def none_if_invalid(kind: Any) -> Any:
    """A reply field that is None where it is missing or invalid, so that the other fields are still read."""

    def or_none(value: object, validate: Callable[[object], object]) -> object:
        try:
            return validate(value.strip().lower() if isinstance(value, str) else value)
        except ValidationError:
            return None

    return Annotated[kind, WrapValidator(or_none), Field(default=None)]
