"""The values that a setting may take."""

from __future__ import annotations

import json
import math
from dataclasses import dataclass

_NOUNS = {bool: "true or false", int: "a whole number", float: "a number", str: "a string", list: "a list of strings"}


@dataclass(frozen=True)
class Values:
    type: type
    least: float = 0
    most: float = math.inf
    choices: tuple[str, ...] = ()
    """The only strings that it may be, or hold."""

    def has_type(self, value: object) -> bool:
        if isinstance(value, list):
            return self.type is list and all(isinstance(item, str) for item in value)
        return type(value) is self.type or (self.type is float and type(value) is int)

    def objection(self, value: object) -> str | None:
        """What the value should be, such as "a number", or None if it is allowed."""
        if not self.has_type(value):
            return _NOUNS[self.type]
        if isinstance(value, str | list):
            fits = set(value if isinstance(value, list) else [value]) <= set(self.choices)
            return None if fits else f"{'one' if self.type is str else 'some'} of {json.dumps(self.choices)}"
        if isinstance(value, int | float) and not self.least <= value <= min(self.most, 2**53):
            return f"at least {self.least:g}" if self.most == math.inf else f"from {self.least:g} to {self.most:g}"
        return None


LIMIT = Values(int, least=1)
SWITCH = Values(bool)
