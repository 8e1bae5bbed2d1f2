"""The six coordinates of a harness. Every editable object belongs to one."""

from __future__ import annotations

from typing import Literal, get_args

Coordinate = Literal["resources", "instruction", "action", "observation", "context", "completion"]
COORDINATES: tuple[Coordinate, ...] = get_args(Coordinate)
