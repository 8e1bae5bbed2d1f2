"""The strings that a dotted key names in a YAML, JSON or TOML file."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

from ...formats import toml_text, yaml_text
from ...instruction import Piece
from ...literals import LazyInstruction, Literal, LiteralKind
from ...project import Project
from .texts import templated_piece

EXTENSIONS = (".yaml", ".yml", ".json", ".toml")
Keys = tuple[str | int, ...]


def strings(project: Project, path: str, key: str) -> Iterator[tuple[Keys, str, Piece]]:
    """Each string's keys, what the wildcards stood for, and its text."""
    is_toml = path.endswith(".toml")
    root = toml_text.load(project.text(path)) if is_toml else yaml_text.compose(project.text(path))
    if isinstance(root, str):
        project.skip(path, f"It does not parse: {root}")
        return
    found: list[tuple[Keys, tuple[str, ...], Any]] = [((), (), root)]
    for wanted in key.split("."):
        found = [
            ((*keys, name), (*labels, _label(name, child)) if wanted == "*" else labels, child)
            for keys, labels, node in found
            for name, child in _children(node).items()
            if wanted in ("*", str(name))
        ]
    for keys, labels, _ in found:
        if piece := (toml_text.string_piece if is_toml else yaml_text.scalar_piece)(project, path, keys):
            yield keys, ".".join(labels), piece


def literals(project: Project, path: str) -> Iterator[Literal]:
    """Every string of a document that parses."""
    is_toml = path.endswith(".toml")
    root = toml_text.load(project.text(path)) if is_toml else yaml_text.compose(project.text(path))

    def read(keys: Keys) -> Piece | None:
        piece = (toml_text.string_piece if is_toml else yaml_text.scalar_piece)(project, path, keys)
        return piece and templated_piece(project, piece)

    pending: list[tuple[Keys, Any, str]] = [] if isinstance(root, str) else [((), root, "")]
    while pending:
        keys, node, role = pending.pop()
        if isinstance(text := getattr(node, "value", node), str):
            names = tuple(key for key in reversed(keys) if isinstance(key, str))
            shape = LiteralKind.MESSAGE if role else LiteralKind.ENTRY
            yield Literal(tuple(map(str, keys)), shape, LazyInstruction(text, partial(read, keys)), names, role)
        children = _children(node)
        role = str(getattr(children.get("role"), "value", children.get("role", "")))
        pending += [((*keys, key), child, role * (key == "content")) for key, child in reversed(children.items())]


def _children(node: Any) -> dict[str | int, Any]:
    """The items of a list or mapping, whether it is a plain TOML value or a YAML node."""
    if getattr(node, "id", None) == "mapping":
        return {name.value: value for name, value in node.value if isinstance(name.value, str)}
    items = node.value if getattr(node, "id", None) == "sequence" else node
    return dict(enumerate(items)) if isinstance(items, list) else items if isinstance(items, dict) else {}


def _label(key: str | int, node: Any) -> str:
    """What to call a value: its key, or for an item of a list its `name` or `id`."""
    children = _children(node) if isinstance(key, int) else {}
    names = (getattr(children[own], "value", children[own]) for own in ("name", "id") if own in children)
    return next((name for name in names if isinstance(name, str)), str(key))
