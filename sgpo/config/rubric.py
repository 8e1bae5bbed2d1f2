"""The [rubric] table: how the criteria that steer the diagnosis are kept."""

from __future__ import annotations

from typing import Literal

from sgpo.config.section import Section

Mode = Literal["adaptive", "fixed", "pool", "off"]


class RubricConfig(Section):
    mode: Mode | None = None
