"""Making a name available in a file, and taking out the imports that an edit leaves unused."""

from __future__ import annotations

import ast
import builtins
import posixpath
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from ...project import Span, Splice
from . import syntax
from .module import Module, bound_name
from .program import Package, Program
from .ref import Ref
from .sites import AgentSite
from .sources import Sources, folders_above, module_path, stem
from .statements import above, below, deletions

_RUNS = ("run", "run_sync", "main", "input", "kickoff", "invoke")


@dataclass(frozen=True)
class Spelling:
    """How to write something at one place, and the import that this needs. Only `splices` loads libcst."""

    text: str
    splices: Callable[[], list[Splice]] = list
    imported: tuple[str, str] | None = None
    """The module and the name that `splices` imports."""


def free_name(module: Module, *wanted: str) -> str:
    """The first of `wanted` that the file does not use, or else the last with a number."""
    candidates = [*wanted, *(f"{wanted[-1]}_{number}" for number in range(2, len(module.names) + 3))]
    return next(name for name in candidates if name not in module.names and not hasattr(builtins, name))


def spell_agent(program: Program, site: AgentSite, at: Ref, *, following: bool = False) -> Spelling | None:
    """How to refer to the agent at `at`, or right below it if `following`.

    None if that code would not load.
    """
    return spell_defined(program, site.target, at, following=following) if site.variable and site.target else None


def spell_defined(program: Program, target: Ref, at: Ref, *, following: bool = False) -> Spelling | None:
    """Like `spell_agent`, for any variable or function."""
    name, module = bound_name(target.node) or "", at.module
    offset = module.end(at.node) if following else module.start(at.node)
    if at.path == target.path:
        visible = module.bindings(name, at.node) == [target.node] and module.certain(target.node, at.node)
        return Spelling(name) if visible and module.end(target.statement.node) <= offset else None
    if target.statement.parent.node is not target.module.tree:
        return None
    for alias in sorted(module.aliases, key=lambda alias: alias.asname is not None):
        local = bound_name(alias) or ""
        if (
            module.start(alias) > offset
            or module.bindings(local, at.node) != [alias]
            or not module.certain(alias, at.node)
        ):
            continue
        found = program.definition(at.at(alias))
        if isinstance(found, Ref) and found.place == target.place:
            return Spelling(local)
        if isinstance(found, Package) and found.location == module_path(target.path):
            return Spelling(f"{local}.{name}")
    sources = program.sources
    packages = filter(None, map(sources.file_of, set(folders_above(target.path)) - set(folders_above(at.path))))
    if _runs_on_import(target.module) or any(at.path in sources.loaded_by(path) for path in (target.path, *packages)):
        return None
    dotted = _dotted_name(sources, at, target.path)
    if dotted is None or not _imports_above(at):
        return None
    local = free_name(module, name, f"{stem(target.path)}_{name}")
    return Spelling(local, lambda: [_import(at, dotted, name, local)], (dotted, name))


def spell_installed(program: Program, origin: str, at: Ref, aliases: Collection[str] = ()) -> Spelling:
    """How to refer to a name of an installed package at `at`. `aliases` are its other dotted names."""
    module, (package, _, name) = at.module, origin.rpartition(".")
    for alias in (alias for statement in _imports_above(at) for alias in statement.names):
        if program.definition(at.at(alias)) in (origin, *aliases):
            return Spelling(bound_name(alias) or name)
    local = free_name(module, name)
    return Spelling(local, lambda: [_import(at, package, name, local)])


def swapped(alias: Ref, spelled: Spelling) -> list[Splice]:
    """Replace an unused import with the one that `spelled` needs. The reverse swap restores the file."""
    statement = alias.parent.node
    if spelled.imported and isinstance(statement, ast.ImportFrom):
        dotted, name = spelled.imported
        local = None if spelled.text == name else spelled.text
        if "." * statement.level + (statement.module or "") == dotted:
            return [(alias.span, f"{name} as {local}" if local else name)]
        if len(statement.names) == 1:
            return [(alias.parent.span, syntax.from_import(dotted, name, local))]
    shortened, statements = dropped([alias])
    return [*spelled.splices(), *shortened, *deletions(statements)]


def _imports_above(at: Ref) -> list[ast.Import | ast.ImportFrom]:
    module = at.module
    imports = (node for node in module.tree.body if isinstance(node, ast.Import | ast.ImportFrom))
    return [node for node in imports if module.end(node) <= module.start(at.node) and module.lines(node)]


def _import(at: Ref, dotted: str, name: str, local: str) -> Splice:
    imports = _imports_above(at)
    alias = None if local == name else local
    for node in imports:
        if (
            isinstance(node, ast.ImportFrom)
            and "." * node.level + (node.module or "") == dotted
            and node.names[0].name != "*"
        ):
            return syntax.with_item(at.at(node), f"{name} as {alias}" if alias else name)
    line = syntax.from_import(dotted, name, alias)
    if not imports:
        top = next(node for node in (at.node, *at.module.ancestors(at.node)) if node in at.module.tree.body)
        return above(at.at(top), [line])
    absolute = [node for node in imports if not getattr(node, "level", 0)]
    return below(at.at((imports if dotted.startswith(".") else absolute or imports)[-1]), line)


def import_statements(at: Ref, lines: Sequence[str]) -> list[Splice]:
    """Add import statements among those above the top-level statement `at`."""
    imports = _imports_above(at)
    absolute = [node for node in imports if not getattr(node, "level", 0)] or imports
    text = at.module.newline.join(lines)
    return [below(at.at(absolute[-1]), text) if imports else above(at, [text])] if lines else []


def _runs_on_import(module: Module) -> bool:
    return not module.called_on_import.isdisjoint(_RUNS)


def _dotted_name(sources: Sources, at: Ref, path: str) -> str | None:
    """The name under which the file of `at` can import `path`, going by how imports are written around it."""
    location, folder = module_path(path), posixpath.dirname(at.path)
    own = _own_roots(sources, at)
    roots = own or _roots_of_importers(sources, at.path)
    plain = next(above for above in folders_above(at.path) if not above or not sources.is_package(above))
    root = roots[0] if roots else None if sources.is_package(folder) and "__name__" not in at.module.uses else plain
    common = posixpath.commonpath([folder, posixpath.dirname(path)])
    inside_package = root is not None and not own and common.startswith(root) and common != root
    if root is None or inside_package:
        if not common and not sources.is_package(""):
            return location.replace("/", ".") if _is_dotted(location) else None
        rest = location[len(common) :].strip("/")
        levels = 1 + len([part for part in folder[len(common) :].split("/") if part])
        return "." * levels + rest.replace("/", ".") if not rest or _is_dotted(rest) else None
    rest = location[len(root) :].strip("/")
    return rest.replace("/", ".") if root in folders_above(path) and _is_dotted(rest) else None


def _is_dotted(location: str) -> bool:
    return all(part.isidentifier() for part in location.split("/"))


def _own_roots(sources: Sources, at: Ref) -> list[str | None]:
    aliases = map(at.at, at.module.aliases)
    return [root for alias in aliases for file, root in _root(sources, alias) if file != at.path]


def _roots_of_importers(sources: Sources, path: str) -> list[str | None]:
    importers = filter(None, map(sources.module, sources.importing([stem(path)])))
    aliases = (root.at(alias) for root in importers if root.path != path for alias in root.module.aliases)
    return [root for alias in aliases for file, root in _root(sources, alias) if file == path]


def _root(sources: Sources, alias: Ref) -> Iterator[tuple[str, str | None]]:
    """The file that an import gets its name from, and the folder that must be on the path. None: it is relative."""
    statement, name = alias.parent.node, getattr(alias.node, "name", "")
    location = sources.imported_from(alias)
    if location is None:
        return
    member = sources.file_of(posixpath.join(location, name))
    file = member or sources.file_of(location)
    root = sources.module(file) if file else None
    if not isinstance(statement, ast.ImportFrom):
        dotted = name
    elif statement.level:
        yield file or "", None
        return
    else:
        bindings = root.module.members(root.node, name) if root else []
        if not member and all(isinstance(node, ast.alias) for node in bindings):
            return  # The name may well come from an installed package that is called the same.
        dotted = statement.module or ""
    if file and location.endswith(dotted.replace(".", "/")):
        yield file, location[: -len(dotted)].rstrip("/")


def uses_of(alias: Ref) -> list[Ref]:
    module, name = alias.module, bound_name(alias.node) or ""
    return [alias.at(use) for use in module.uses.get(name, ()) if alias.node in module.bindings(name, use)]


def exports(root: Ref) -> Ref | None:
    """The value of `__all__`, if it is a list of strings."""
    for node in root.module.tree.body:
        match node:
            case ast.Assign(targets=[ast.Name(id="__all__")], value=ast.List(elts=names) | ast.Tuple(elts=names)):
                if all(isinstance(name, ast.Constant) for name in names):
                    return root.at(node.value)
    return None


def is_exported(ref: Ref) -> bool:
    listed = exports(ref)
    return listed is not None and any(
        getattr(item.node, "value", "") == bound_name(ref.node) for item in syntax.items_of(listed)
    )


def orphaned(program: Program, root: Ref, gone: Sequence[Span]) -> Iterator[Ref]:
    """The imports of a file whose every use is in `gone`, and that no other file takes from it."""
    for alias in map(root.at, root.module.aliases):
        uses, name = uses_of(alias), bound_name(alias.node) or ""
        if not uses or not all(any(span.holds(use.span) for span in gone) for use in uses):
            continue
        takers = filter(None, map(program.sources.module, program.sources.importing([stem(root.path)], holding=[name])))
        taken = any(
            other.name == name and program.sources.imported_from(taker.at(other)) == module_path(root.path)
            for taker in takers
            for other in taker.module.aliases
            if taker.path != root.path and program.definition(taker.at(other)) != program.origin(uses[0])
        )
        if not taken and not is_exported(alias) and can_drop(alias):
            yield alias


def can_drop(alias: Ref) -> bool:
    statement = alias.parent
    alone = len(syntax.items_of(statement)) == 1
    return not alone or (
        statement.lines is not None
        and (len(alias.module.block(statement.node)) > 1 or statement.parent.node is alias.module.tree)
    )


def dropped(aliases: Iterable[Ref]) -> tuple[list[Splice], list[Ref]]:
    """Remove imported names.

    Returns the splices that shorten statements, and the statements that must go entirely.
    """
    by_statement: dict[Ref, list[ast.AST]] = {}
    for alias in aliases:
        by_statement.setdefault(alias.parent, []).append(alias.node)
    splices, statements = [], []
    for statement, nodes in by_statement.items():
        lines = statement.lines
        source = statement.module.text[lines.start : lines.end] if lines else ""
        if len(nodes) < len(syntax.items_of(statement)):
            splices.append(syntax.without_items(statement, nodes, keep_comments=True))
        elif lines and "#" in source:
            splices.append((lines, "".join(line[line.index("#") :] for line in source.splitlines(True) if "#" in line)))
        else:
            statements.append(statement)
    return splices, statements
