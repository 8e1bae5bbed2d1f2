"""Taking an agent out, with the constants, classes, prompt files and imports that only it used."""

from __future__ import annotations

import ast
import posixpath
import re
from collections.abc import Collection, Iterator

from ...declaration import Declaration
from ...files import Patch
from ...project import Span, Splice, decode
from ..analysis import syntax
from ..analysis.headers import has_only_header
from ..analysis.imports import can_drop, dropped, exports, is_exported, orphaned
from ..analysis.module import DEFINITIONS, Module, bound_name, parse
from ..analysis.program import Program
from ..analysis.ref import Ref
from ..analysis.sites import AgentSite
from ..analysis.sources import module_path, stem
from ..analysis.statements import deletions
from .reading import Reading

_CONFIGS = ("sgpo.toml", "pyproject.toml")


def file_using(reading: Reading, site: AgentSite) -> str | None:
    """A file that uses the agent other than to route to or from it."""
    project = reading.project
    routes = [
        link.agent.span for lists in reading.lists.values() for link in lists.links if link.route.target == site.key
    ]
    if site.target is None or site.variable is None:
        return None if any(span.holds(site.call.span) for span in routes) else site.call.path
    allowed = [*routes, *(statement.extent for statement in _own_statements(reading, site))]
    for use in reading.program.references(site.target):
        cleanable = can_drop(use) if isinstance(use.node, ast.alias) else any(span.holds(use.span) for span in allowed)
        if not cleanable or (use.path != site.call.path and project.settings.protects_file(use.path)):
            return use.path
    named = re.compile(rf"\b{re.escape(stem(site.call.path))}:{site.variable}\b")
    return next((path for path in _CONFIGS if project.has(path) and named.search(project.text(path))), None)


def is_removable(reading: Reading, site: AgentSite) -> bool:
    # A factory that lost its last use would be read as an agent with a name that is not known.
    siblings = sum(other.constructor is site.constructor for other in reading.sites.all)
    if site.variable is None or (not site.direct and siblings == 1):
        return False
    inline = any(other is not site and site.call.span.holds(other.call.span) for other in reading.sites.all)
    statements = _own_statements(reading, site)
    emptied = any(empties_block(statement, statements) for statement in statements)
    copied = any(holder.kind == "copy" for holder in reading.lists[site].holders)
    return not inline and not emptied and not copied


def remove_agent(reading: Reading, site: AgentSite, agent: Declaration, others: list[Declaration]) -> Patch:
    """The patch that deletes an agent, with all that only it used."""
    statements = with_unused_definitions(
        reading.program, _own_statements(reading, site), [ref for _, ref in reading.owned(site)]
    )
    gone = [statement.extent for statement in statements]
    patch = dict(delete_statements(reading.program, statements, [], site.target))
    return patch | dict.fromkeys(_prompt_files(reading, agent, others, gone))


def with_unused_definitions(
    program: Program, statements: list[Ref], candidates: list[Ref], absorbed: Collection[Span] = ()
) -> list[Ref]:
    """The statements, and the candidates that nothing else uses. `absorbed` calls make no agent of their own."""
    statements, candidates = list(statements), list({found.place: found for found in candidates}.values())
    while dead := [found for found in candidates if _is_only_used_by(program, found, statements, absorbed)]:
        statements.append(dead[0])
        candidates.remove(dead[0])
    return statements


def delete_statements(
    program: Program, statements: list[Ref], candidates: list[Ref], variable: Ref | None = None
) -> Patch:
    """Delete statements, the candidates and imports that only they used, and every import of `variable`."""
    statements = with_unused_definitions(program, statements, candidates)
    gone = [statement.extent for statement in statements]
    imported = [use for use in program.references(variable) if isinstance(use.node, ast.alias)] if variable else []
    splices: list[Splice] = []
    unused: list[Ref] = []
    for path in dict.fromkeys(ref.path for ref in (*statements, *imported)):
        root = program.sources.module(path)
        assert root is not None
        own = [ref for ref in (variable, *imported) if ref and ref.path == path]
        aliases = [*(ref for ref in own if ref is not variable), *orphaned(program, root, gone)]
        unused += aliases
        kept = (root.at(alias.node) for alias in aliases if not any(span.holds(alias.span) for span in gone))
        shortened, imports = dropped(dict.fromkeys(kept))
        splices += [*shortened, *_unexported(root, own)]
        splices += deletions([*(statement for statement in statements if statement.path == path), *imports])

    patch = dict(program.project.spliced(splices))
    for path, data in list(patch.items()):
        left = None if data is None else parse(decode(data))
        hollow = isinstance(left, Module) and has_only_header(left)
        if hollow and not _is_imported(program, path, unused):
            patch[path] = None
    return patch


def _own_statements(reading: Reading, site: AgentSite) -> list[Ref]:
    later = (holder.statement for holder in reading.lists[site].holders if holder.editable and holder.statement)
    return [site.call.statement, *later]


def empties_block(statement: Ref, statements: list[Ref]) -> bool:
    nodes = {statement.node, *(other.node for other in statements)}
    return statement.parent.node is not statement.module.tree and nodes >= set(statement.module.block(statement.node))


def _is_only_used_by(program: Program, definition: Ref, statements: list[Ref], absorbed: Collection[Span]) -> bool:
    """Whether only `statements` use a definition, so that it can go with them."""
    node, gone = definition.node, [statement.extent for statement in statements]
    if definition.lines is None or program.project.settings.protects_file(definition.path):
        return False
    # An agent of another framework is an object of its own, even if nothing uses it any more.
    made = (
        program.result(definition.at(node.value))
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value
        else None
    )
    if made and made.span not in absorbed and program.callee(made).lower().endswith("agent"):
        return False
    if any(span.holds(definition.span) for span in gone) or empties_block(definition, statements):
        return False
    if isinstance(node, DEFINITIONS):
        # A decorator may have registered it somewhere.
        targets = [] if node.decorator_list and not isinstance(node, ast.ClassDef) else [definition]
    else:
        stores = (part for part in ast.walk(node) if isinstance(getattr(part, "ctx", None), ast.Store))
        targets = [definition.at(part) for part in stores]
    gone.append(definition.span)
    return (
        bool(targets)
        and not isinstance(definition.parent.node, ast.ClassDef)
        and all(
            bound_name(target.node)
            and not is_exported(target)
            and all(_use_is_deleted(program, use, gone) for use in program.references(target))
            for target in targets
        )
    )


def _use_is_deleted(program: Program, use: Ref, gone: list[Span]) -> bool:
    if not isinstance(use.node, ast.alias):
        return any(span.holds(use.span) for span in gone)
    return any(alias.node is use.node for alias in orphaned(program, use.at(use.module.tree), gone))


def _unexported(root: Ref, bindings: list[Ref]) -> Iterator[Splice]:
    listed, names = exports(root), {bound_name(ref.node) for ref in bindings}
    if listed and (items := [i.node for i in syntax.items_of(listed) if getattr(i.node, "value", None) in names]):
        yield syntax.without_items(listed, items, keep_comments=True)


def _is_imported(program: Program, path: str, dropped_aliases: list[Ref]) -> bool:
    sources, going = program.sources, {alias.place for alias in dropped_aliases}
    importers = filter(None, map(sources.module, sources.importing([stem(path)])))
    aliases = (root.at(alias) for root in importers for alias in root.module.aliases if root.path != path)
    return path.endswith("__init__.py") or any(
        location is not None
        and module_path(path) in (location, posixpath.join(location, getattr(alias.node, "name", "")))
        for alias in aliases
        if alias.place not in going
        for location in [sources.imported_from(alias)]
    )


def _prompt_files(reading: Reading, agent: Declaration, others: list[Declaration], gone: list[Span]) -> Iterator[str]:
    """Files that are nothing but this agent's instruction, and that no remaining code names."""
    project = reading.project
    shared = {claim.span.file for other in others for claim in other.claims}
    for piece in agent.instruction.prose if agent.instruction else ():
        path = piece.span.file
        whole = piece.span.end == len(project.text(path)) and piece.span.start <= 1
        if not whole or path in shared or path.endswith(".py") or project.settings.protects_file(path):
            continue
        mentions = (
            Span(source, *match.span())
            for source in project.paths(".py")
            for match in re.finditer(re.escape(posixpath.basename(path)), project.text(source))
        )
        if all(any(span.holds(mention) for span in gone) for mention in mentions):
            yield path
