"""What a name means, across the files of a snapshot and without running any of them."""

from __future__ import annotations

import ast
import builtins
import posixpath
from collections.abc import Iterator
from dataclasses import dataclass, replace

from ...project import Project
from .module import FUNCTIONS, bound_name
from .ref import Frame, Ref
from .sources import Sources, stem

_DEPTH = 24


@dataclass(frozen=True)
class Package:
    """A module or package of the snapshot. `dotted` is what it would be called if it were an installed one."""

    location: str
    dotted: str | None


Meaning = Ref | Package | str | None
"""A node of the snapshot, one of its modules, the dotted name of something installed, or unknown."""


class Program:
    """Resolves names and expressions across a snapshot's Python files."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.sources = Sources(project)

    def definition(self, ref: Ref, depth: int = 0) -> Meaning:
        """What binds a name or attribute, through any imports: a target, a parameter, a function or a class."""
        node = ref.node
        if depth > _DEPTH:
            return None
        if isinstance(node, ast.alias):
            return self._imported(ref, node, depth)
        if isinstance(node, ast.Attribute):
            return self._attribute(ref.at(node.value), node.attr, depth)
        if not isinstance(node, ast.Name):
            return None
        binding = ref.module.binding(node.id, node)
        if isinstance(binding, ast.alias):
            return self._imported(ref.at(binding), binding, depth)
        if binding is not None:
            return ref.at(binding)
        if ref.module.bindings(node.id, node):
            return None
        return f"builtins.{node.id}" if hasattr(builtins, node.id) else self._starred(ref, node.id, depth)

    def value(self, ref: Ref, depth: int = 0) -> Meaning:
        """The expression, function or class that `ref` stands for."""
        node = ref.node
        if depth > _DEPTH:
            return None
        if isinstance(node, ast.Await):
            return self.value(ref.at(node.value), depth + 1)
        if isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Constant):
            holder = self.value(ref.at(node.value), depth + 1)
            if isinstance(holder, Ref) and isinstance(holder.node, ast.Dict):
                entry = dict_entries(holder).get(node.slice.value)
                return self.value(entry, depth + 1) if entry else None
        if not isinstance(node, ast.Name | ast.Attribute):
            return ref
        found = self.definition(ref, depth)
        if not isinstance(found, Ref) or not isinstance(found.node, ast.Name | ast.Attribute | ast.arg):
            return found
        assigned = assigned_value(found)
        return self.value(assigned, depth + 1) if assigned else None

    def assigned(self, ref: Ref) -> Ref | None:
        """One step of `value`: the expression that a name or attribute was given."""
        found = self.definition(ref)
        return assigned_value(found) if isinstance(found, Ref) else None

    def expression(self, ref: Ref | None) -> Ref | None:
        """Like `value`, but None unless the result is a node of the snapshot."""
        found = self.value(ref) if ref else None
        return found if isinstance(found, Ref) else None

    def origin(self, ref: Ref) -> str:
        """The dotted name of the installed thing that `ref` names, type arguments aside, or ""."""
        found = self.value(ref)
        if isinstance(found, Ref) and isinstance(found.node, ast.Subscript):
            found = self.value(found.at(found.node.value))
        return found if isinstance(found, str) else ""

    def callee(self, call: Ref) -> str:
        return self.origin(call.at(call.node.func)) if isinstance(call.node, ast.Call) else ""

    def returned(self, call: Ref) -> Ref | None:
        """What a call returns, if it calls a function of the snapshot with one `return`."""
        function = self.expression(call.at(call.node.func)) if isinstance(call.node, ast.Call) else None
        return (
            sole_return(with_bound_arguments(function, call))
            if function and isinstance(function.node, FUNCTIONS)
            else None
        )

    def result(self, ref: Ref | None) -> Ref | None:
        """Like `expression`, and also follows calls of functions with one `return`."""
        found = self.expression(ref)
        for _ in range(8):
            inner = self.returned(found) if found else None
            if inner is None:
                break
            found = self.expression(inner)
        return found

    def references(self, binding: Ref) -> Iterator[Ref]:
        """Every use and import of a variable, function or class."""
        name = bound_name(binding.node) or ""
        paths = [binding.path]
        if binding.module.scope(binding.node) is binding.module.tree:
            paths += self.sources.importing({name, stem(binding.path), *binding.path.split("/")[-2:-1]}, holding=[name])
        for root in filter(None, map(self.sources.module, dict.fromkeys(paths))):
            module = root.module
            aliases = [alias for alias in module.aliases if alias.name == name]
            local = {name, *(alias.asname for alias in aliases if alias.asname)}
            uses = [use for spelled in sorted(local) for use in module.uses.get(spelled, ())]
            for node in (*aliases, *uses, *module.attributes.get(name, ())):
                found = self.definition(root.at(node))
                if isinstance(found, Ref) and found.place == binding.place:
                    yield root.at(node)
                elif found is None and isinstance(node, ast.Name) and binding.node in module.bindings(name, node):
                    yield root.at(node)  # It may be this binding or another one.

    def is_broken(self, alias: Ref) -> bool:
        """Whether `from module import name` names a module of the snapshot that is gone or lacks the name."""
        statement, name = alias.parent.node, getattr(alias.node, "name", "*")
        if not isinstance(statement, ast.ImportFrom) or name == "*":
            return False
        location = self.sources.imported_from(alias)
        if location is None:
            return 0 < statement.level <= alias.path.count("/") + 1
        file = self.sources.file_of(location)
        root = self.sources.module(file) if file else None
        if root and any(root.module.members(root.node, bound) for bound in (name, "*", "__getattr__")):
            return False
        # An absolute name may be an installed package's, unless the snapshot has a whole module of that name.
        local = bool(statement.level) or (root is not None and file != alias.path and "." in (statement.module or ""))
        local = local or (root is not None and not self._shadows_installed(root, statement.module or ""))
        return local and not self.sources.exists(posixpath.join(location, name))

    def _shadows_installed(self, root: Ref, dotted: str) -> bool:
        """Whether a module has the name of a package that it, or the package it heads, imports from."""
        statements = (root.module.parent[alias] for alias in root.module.aliases)
        imports_own_name = any(isinstance(s, ast.ImportFrom) and not s.level and s.module == dotted for s in statements)
        return imports_own_name or root.path.endswith("__init__.py")

    def _imported(self, ref: Ref, alias: ast.alias, depth: int) -> Meaning:
        statement = ref.parent.node
        if isinstance(statement, ast.ImportFrom):
            dotted = None if statement.level else statement.module
            return self._member(self.sources.imported_from(ref), dotted, alias.name, depth + 1)
        dotted = alias.name if alias.asname else alias.name.partition(".")[0]
        location = self.sources.locate(ref.path, dotted)
        return dotted if location is None else Package(location, dotted)

    def _member(self, location: str | None, dotted: str | None, name: str, depth: int) -> Meaning:
        # A user's own `agents` folder or file is common, so what it lacks is taken to be the installed package's.
        installed = f"{dotted}.{name}" if dotted else None
        if location is None or depth > _DEPTH:
            return installed
        file = self.sources.file_of(location)
        root = self.sources.module(file) if file else None
        bindings = root.module.members(root.node, name) if root else []
        found: Meaning = None
        if root and bindings:
            binding = root.module.choose(bindings, None)
            if not isinstance(binding, ast.alias):
                return root.at(binding) if binding else None
            if self.sources.imported_from(root.at(binding)) != location or binding.name != name:
                found = self._imported(root.at(binding), binding, depth)
        inner = posixpath.join(location, name)
        if found is None and self.sources.exists(inner):
            return Package(inner, installed)
        return found or (self._starred(root, name, depth) if root and not bindings else None) or installed

    def _starred(self, ref: Ref, name: str, depth: int) -> Meaning:
        guess: Meaning = None
        for alias in ref.module.aliases:
            statement = ref.module.parent[alias]
            if alias.name == "*" and isinstance(statement, ast.ImportFrom):
                dotted = None if statement.level else statement.module
                found = self._member(self.sources.imported_from(ref.at(alias)), dotted, name, depth + 6)
                if found and not isinstance(found, str):
                    return found
                guess = guess or found
        return guess

    def _attribute(self, owner: Ref, name: str, depth: int) -> Meaning:
        holder = _class_of_self(owner) or self.value(owner, depth + 1)
        if isinstance(holder, str):
            return f"{holder}.{name}"
        if isinstance(holder, Package):
            return self._member(holder.location, holder.dotted, name, depth + 1)
        made = holder
        if holder is None or not isinstance(holder.node, ast.ClassDef):
            holder = self._class_of_instance(owner, depth + 1)
        if holder is None or not isinstance(holder.node, ast.ClassDef):
            return None
        module = holder.module
        stores = (node for node in module.attributes.get(name, ()) if isinstance(node.ctx, ast.Store))
        own = [
            node for node in stores if (found := _class_of_self(holder.at(node.value))) and found.node is holder.node
        ]
        bindings = [*module.members(holder.node, name), *(node for node in own if not _assigns_none(holder.at(node)))]
        if not bindings:
            bases = (self._attribute(holder.at(base), name, depth + 6) for base in holder.node.bases if depth < _DEPTH)
            # Only a method, since any class in between may set an attribute in ways that cannot be seen.
            return next(
                (found for found in bases if isinstance(found, Ref) and isinstance(found.node, FUNCTIONS)), None
            )
        if len(bindings) != 1:
            return None
        # A class attribute may be a mere default, which an argument or a base class, settings for one, replaces.
        bare = made is not None and isinstance(made.node, ast.Call) and not (made.node.args or made.node.keywords)
        settled = made is holder or (bare and not holder.node.bases)
        return holder.at(bindings[0]) if settled or not isinstance(bindings[0], ast.Name) else None

    def _class_of_instance(self, ref: Ref, depth: int) -> Ref | None:
        """The class that an object was made from, or that the parameter which brings it is annotated with."""
        if depth > _DEPTH:
            return None
        if isinstance(ref.node, ast.Call):
            made = self.value(ref.at(ref.node.func), depth + 1)
            return made if isinstance(made, Ref) else None
        binding = self.definition(ref, depth + 1)
        if not isinstance(binding, Ref) or not isinstance(binding.node, ast.Name | ast.Attribute | ast.arg):
            return None
        if assigned := assigned_value(binding):
            return self._class_of_instance(assigned, depth + 4)
        annotation = getattr(binding.node, "annotation", None)
        named = self.value(binding.at(annotation), depth + 4) if annotation else None
        return named if isinstance(named, Ref) else None


def _assigns_none(target: Ref) -> bool:
    value = assigned_value(target)
    return value is not None and isinstance(value.node, ast.Constant) and value.node.value is None


def _class_of_self(ref: Ref) -> Ref | None:
    if not (isinstance(ref.node, ast.Name) and ref.node.id in ("self", "cls")):
        return None
    return next((ref.at(outer) for outer in ref.module.ancestors(ref.node) if isinstance(outer, ast.ClassDef)), None)


def assigned_value(binding: Ref) -> Ref | None:
    """The expression that a target or parameter is given."""
    parent = binding.parent.node
    if isinstance(parent, ast.Assign | ast.AnnAssign | ast.NamedExpr) and parent.value:
        return binding.at(parent.value)
    if isinstance(parent, ast.withitem):
        return binding.at(parent.context_expr)
    frame = binding.frame
    if not isinstance(binding.node, ast.arg) or not isinstance(parent, ast.arguments):
        return None
    if frame is None or frame.function is not binding.module.parent[parent]:
        return None
    ordered = [*parent.posonlyargs, *parent.args]
    position = ordered.index(binding.node) - frame.bound if binding.node in ordered else -1
    defaults = dict(zip(reversed(ordered), reversed(parent.defaults), strict=False))
    default = defaults.get(binding.node) or dict(zip(parent.kwonlyargs, parent.kw_defaults, strict=True)).get(
        binding.node
    )
    passed = frame.call.argument(binding.node.arg, position if position >= 0 else None)
    return passed or (binding.at(default) if default else None)


def with_bound_arguments(function: Ref, call: Ref) -> Ref:
    """The function, with its parameters bound to the arguments of `call`."""
    first = [arg.arg for arg in function.node.args.args[:1]] if isinstance(function.node, FUNCTIONS) else []
    return replace(function, frame=Frame(function.node, call, first in (["self"], ["cls"])))


def sole_return(function: Ref) -> Ref | None:
    """The expression that a function returns, if it has exactly one `return` outside of `except`."""
    if isinstance(function.node, ast.Lambda):
        return function.at(function.node.body)
    returns = (node for node in ast.walk(function.node) if isinstance(node, ast.Return))
    module = function.module
    own = [node.value for node in returns if module.scope(node) is function.node and not module.is_fallback(node)]
    return function.at(own[0]) if len(own) == 1 and own[0] else None


def dict_entries(mapping: Ref) -> dict[object, Ref]:
    """The values of a dict display, by their constant keys."""
    if not isinstance(mapping.node, ast.Dict):
        return {}
    pairs = zip(mapping.node.keys, mapping.node.values, strict=True)
    return {key.value: mapping.at(value) for key, value in pairs if isinstance(key, ast.Constant)}
