"""Stable names and seeds, derived from values."""

from __future__ import annotations

import hashlib
import json
import random


def digest(*parts: object) -> str:
    """The same for equal JSON values on any machine."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, separators=(",", ":")).encode()).hexdigest()[:32]


def derive_seed(*parts: object) -> int:
    """A seed that fits the signed 32-bit integer that many model servers require."""
    return int(digest(*parts)[:8], 16) >> 1


def derive_random(*parts: object) -> random.Random:
    """A generator of its own for each decision, so that none depends on how many draws came before it."""
    return random.Random(digest(*parts))
