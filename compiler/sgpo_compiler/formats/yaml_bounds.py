"""Refusing YAML whose aliases expand to gigabytes, or without end, before any value is built."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

_MOST_BYTES = 256 * 2**20
_NODE_BYTES = 64
"""About what a value takes in memory, beside its text."""


def yaml_excess(roots: Iterable[Any]) -> str | None:
    """Why these composed documents cannot be loaded, if their aliases make them too large."""
    sizes: dict[Any, int | None] = {}

    def size(node: Any) -> int:
        if node not in sizes:
            sizes[node] = None
            if node.id == "scalar":
                sizes[node] = _NODE_BYTES + len(node.value)
            else:
                parts = [part for pair in node.value for part in pair] if node.id == "mapping" else node.value
                sizes[node] = _NODE_BYTES + sum(map(size, parts))
        return sizes[node] or _MOST_BYTES  # None: it holds itself.

    if sum(size(root) for root in roots if root is not None) > _MOST_BYTES:
        return f"its aliases expand to more than {_MOST_BYTES // 2**20} MiB"
    return None
