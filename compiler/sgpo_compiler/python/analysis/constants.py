"""Strings and file paths that can be worked out without running anything."""

from __future__ import annotations

import ast
import posixpath

from .program import Program
from .ref import Ref
from .sources import folders_above

_ROOT = "/<root>/"
"""Stands for wherever the snapshot is checked out, which `__file__` would reveal."""
_JOINS = {"pathlib.Path", "pathlib.PurePath", "os.path.join"}
_SAME = {"builtins.str", "os.fspath", "os.path.abspath", "os.path.realpath", "os.path.normpath"}


def constant(program: Program, ref: Ref | None, depth: int = 0) -> str | None:
    """The value of a string or path expression."""
    if ref is None or depth > 16:
        return None
    if isinstance(ref.node, ast.Name) and ref.node.id == "__file__":
        return _ROOT + ref.path
    if isinstance(ref.node, ast.Attribute) and ref.node.attr == "parent":
        inner = constant(program, ref.at(ref.node.value), depth + 1)
        return None if inner is None else posixpath.dirname(inner)
    if isinstance(ref.node, ast.Name | ast.Attribute):
        return constant(program, program.assigned(ref), depth + 1)
    found = program.expression(ref)
    if found is None:
        return None

    def values(*nodes: ast.AST) -> list[str]:
        known = [constant(program, found.at(node), depth + 1) for node in nodes]
        return [] if None in known else [value or "" for value in known]

    match found.node:
        case ast.Constant(value=str(text)):
            return text
        case ast.JoinedStr(values=nodes) if parts := values(*nodes):
            return "".join(parts)
        case ast.FormattedValue(value=node, conversion=-1, format_spec=None) if parts := values(node):
            return parts[0]
        case ast.BinOp(left=left, op=ast.Add() | ast.Div() as op, right=right) if parts := values(left, right):
            return "".join(parts) if isinstance(op, ast.Add) else posixpath.join(*parts)
        case ast.Subscript(value=ast.Attribute(value=node, attr="parents"), slice=ast.Constant(value=int(up))):
            return posixpath.normpath(parts[0] + "/.." * (up + 1)) if (parts := values(node)) and up < 32 else None
        case ast.Call(args=[]) if program.callee(found) in ("pathlib.Path.cwd", "os.getcwd"):
            return "."
        case ast.Call(func=ast.Attribute(value=node, attr=method), args=args) if parts := values(node, *args):
            return _path_method(method, parts)
        case ast.Call(args=args):
            callee, parts = program.callee(found), values(*args)
            if parts and callee in _JOINS | _SAME:
                return posixpath.join(*parts)
            if parts and callee == "os.path.dirname":
                return posixpath.dirname(parts[0])
            return constant(program, program.returned(found), depth + 1)
    return None


def _path_method(method: str, parts: list[str]) -> str | None:
    if method in ("resolve", "absolute", "joinpath"):
        return posixpath.join(*parts)
    if method == "with_name":
        return posixpath.join(posixpath.dirname(parts[0]), *parts[1:])
    return posixpath.splitext(parts[0])[0] + parts[-1] if method == "with_suffix" else None


def file_named(program: Program, ref: Ref | None) -> str | None:
    """The path in the snapshot that an expression names. It may be a symlink."""
    value = constant(program, ref)
    if ref is None or value is None:
        return None
    if value.startswith("/"):
        candidates = [posixpath.normpath(value).removeprefix(_ROOT)]
    else:
        # The working directory is unknown. If two of the likely ones have such a file, it could be either.
        candidates = [posixpath.normpath(posixpath.join(folder, value)) for folder in folders_above(ref.path)]
    existing = [path for path in dict.fromkeys(candidates) if path in program.project.files.entries]
    return existing[0] if len(existing) == 1 else None


def possible_paths(program: Program, ref: Ref, root: str | None) -> list[str]:
    """The paths in the snapshot that an expression may name relative to `root`, the likeliest first."""
    value = constant(program, ref)
    if value is None:
        return []
    path = value if value.startswith(_ROOT[:-1]) else posixpath.join(root or "", value.lstrip("/"))
    if path.startswith("/"):
        return [posixpath.normpath(path).removeprefix(_ROOT[:-1]).lstrip("/")]
    places = (posixpath.normpath(posixpath.join(folder, path)) for folder in folders_above(ref.path))
    return ["" if place == "." else place for place in places]


def file_read(program: Program, ref: Ref | None) -> str | None:
    """The file that an expression opens or reads."""
    found = program.result(ref)
    match found.node if found else None:
        case ast.Call() if found and program.callee(found) in ("builtins.open", "io.open"):
            return file_named(program, found.argument("file", 0))
        case ast.Call(func=ast.Attribute(value=path, attr="read_text" | "open")) if found:
            return file_named(program, found.at(path))
        case ast.Call(func=ast.Attribute(value=handle, attr="read"), args=[]) if found:
            return file_read(program, found.at(handle))
    return None
