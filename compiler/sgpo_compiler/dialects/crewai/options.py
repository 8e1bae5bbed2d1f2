"""What an `Agent` or a `Task` is given: by keyword or, failing that, by the YAML entry in its `config`."""

from __future__ import annotations

import ast
import posixpath
from dataclasses import dataclass, replace
from functools import cached_property

from ...declaration import Claim, Part
from ...formats.yaml_entries import YamlEntry, syntax_error
from ...formats.yaml_text import scalar_piece
from ...instruction import Piece
from ...python.analysis.constants import constant, file_named
from ...python.analysis.program import Program, assigned_value
from ...python.analysis.ref import Ref
from ...python.prompts.follow import Follower, NotFollowed, document_keys
from .interpolation import show_inputs

_DEFAULT_FILES = {"agents_config": "config/agents.yaml", "tasks_config": "config/tasks.yaml"}


@dataclass(frozen=True, eq=False)
class Options:
    """The arguments of one `Agent` or `Task`, merged with its YAML entry."""

    program: Program
    call: Ref
    arguments: dict[str, Ref]

    @cached_property
    def config(self) -> YamlEntry | None:
        entry = yaml_entry_of(self.program, self.arguments.get("config"))
        if entry and (error := syntax_error(entry.project, entry.path)):
            entry.project.skip(entry.path, f"It does not parse: {error}")
        return entry if entry and entry.children else None

    def entry(self, key: str) -> YamlEntry | None:
        """The YAML value that takes effect for `key`, if one does."""
        if key in self.arguments:
            found = yaml_entry_of(self.program, self.arguments[key])
        else:
            found = self.config / key if self.config else None
        return found if found and found.node is not None else None

    def text(self, key: str, part: Part) -> tuple[list[Piece], list[Claim]]:
        """The pieces of a text and the claims of `part` to them. Raises `NotFollowed`."""
        entry = self.entry(key)
        if entry and (piece := scalar_piece(entry.project, entry.path, entry.keys)):
            return [show_inputs(piece)], [Claim(part, piece.span)]
        if key not in self.arguments:
            place = f"{self.config.path}, under {self.config.keys[-1]}" if self.config and self.config.keys else ""
            raise NotFollowed(
                f"It has no {key} of its own in {place}. Write one there."
                if place
                else f"sgpo finds no YAML entry for its config ({self.call.where}). Check the file's path and the key."
            )
        follower = Follower(self.program)
        pieces = [show_inputs(piece) if piece.write else piece for piece in follower.instruction(self.arguments[key])]
        return pieces, [replace(c, part=part) if c.part == Part.INSTRUCTION else c for c in follower.claims]

    def shown(self, key: str) -> str:
        try:
            return "".join(piece.text for piece in self.text(key, Part.DECLARATION)[0]).strip()
        except NotFollowed:
            return ""


def is_decorated(program: Program, definition: Ref, name: str) -> bool:
    origins = (program.origin(definition.at(node)) for node in getattr(definition.node, "decorator_list", ()))
    return any(origin.startswith("crewai.") and origin.endswith(f".{name}") for origin in origins)


def crew_class(program: Program, ref: Ref) -> Ref | None:
    """The `@CrewBase` class around `ref`."""
    classes = (ref.at(outer) for outer in ref.module.ancestors(ref.node) if isinstance(outer, ast.ClassDef))
    return next((owner for owner in classes if is_decorated(program, owner, "CrewBase")), None)


def method_around(program: Program, ref: Ref, decorator: str) -> Ref | None:
    scope = ref.at(ref.module.scope(ref.node))
    return scope if is_decorated(program, scope, decorator) else None


def yaml_entry_of(program: Program, ref: Ref | None, depth: int = 0) -> YamlEntry | None:
    """The YAML value that an expression such as `self.agents_config["writer"]` stands for."""
    if ref is None or depth > 8:
        return None
    match ref.node:
        case ast.Attribute(value=ast.Name(id="self"), attr=name) if name in _DEFAULT_FILES and crew_class(program, ref):
            if entry := config_file(program, ref, name):
                return entry
        case (
            ast.Subscript(value=holder, slice=key)
            | ast.Call(func=ast.Attribute(value=holder, attr="get"), args=[key, *_])
        ):
            outer, named = yaml_entry_of(program, ref.at(holder), depth + 1), constant(program, ref.at(key))
            return outer / named if outer and named else None
        case ast.Name() if found := yaml_entry_of(program, program.assigned(ref), depth + 1):
            return found
    path, keys = document_keys(program, ref) or ("", [])
    return YamlEntry(program.project, path, tuple(keys)) if program.project.has(path) else None


def config_file(program: Program, inside: Ref, attribute: str) -> YamlEntry | None:
    """The YAML file behind `agents_config` or `tasks_config`.

    `@CrewBase` replaces a path, relative to the file of the class, with what that file holds.
    """
    owner = crew_class(program, inside)
    if owner is None:
        return None
    bindings = owner.module.members(owner.node, attribute)
    given = assigned_value(owner.at(bindings[-1])) if bindings else None
    relative = constant(program, given) if bindings else _DEFAULT_FILES[attribute]
    path = posixpath.normpath(posixpath.join(posixpath.dirname(owner.path), relative or ""))
    if relative and relative.startswith("/"):
        path = file_named(program, given) or ""
    return YamlEntry(program.project, path) if program.project.has(path) else None
