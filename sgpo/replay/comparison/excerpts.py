"""Two long texts, cut so that their difference stays."""

from __future__ import annotations

import re
from itertools import zip_longest

from sgpo.text import shorten

_REST_OF_A_WORD = re.compile(r"\S{0,40}\s+|")
"""Nothing in a text without spaces, which is cut anywhere."""


def excerpts(before: str, after: str, limit: int) -> tuple[str, str]:
    """At most `limit` characters of each text, cut between words, with the first place where they differ."""
    shared = next((n for n, (old, new) in enumerate(zip_longest(before, after)) if old != new), 0)
    if max(len(before), len(after)) > limit and shared > limit // 2:
        start = shared - limit // 4
        lead = _REST_OF_A_WORD.sub("", before[start:shared], count=1)
        before, after = (f"… {lead}{text[shared:]}" for text in (before, after))
    return shorten(before, limit), shorten(after, limit)
