"""The [harness] table: where the harness is and what may not change."""

from __future__ import annotations

from sgpo.config.section import Section, Texts


class HarnessConfig(Section):
    paths: Texts = ()
    protected: Texts = ()
