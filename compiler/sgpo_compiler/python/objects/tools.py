"""The tools that Python code defines, and where each gets its description."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from ...instruction import Instruction
from ...objects import ObjectDeclaration, Tool
from ...project import Span
from ..agents.reading import Reading
from ..agents.routes import AttributeWrite
from ..analysis.constants import constant
from ..analysis.functions import Function, function_span, key_of, model_choices
from ..analysis.module import bound_name
from ..analysis.profiles import ProfileToolset
from ..analysis.program import assigned_value
from ..analysis.ref import Ref
from ..analysis.sites import AgentSite
from ..framework import ToolStyle
from ..prompts.docstrings import docstring
from ..prompts.follow import Follower, NotFollowed


@dataclass(frozen=True)
class ToolDefinition:
    tool: Tool
    place: Ref
    binding: Ref | None = None
    """The function or variable by which another agent could be given the tool."""
    function: Ref | None = None
    maker: Ref | None = None
    """The framework's decorator or call that makes the tool."""


class ToolIndex:
    """One framework's tools in one snapshot."""

    def __init__(self, reading: Reading, style: ToolStyle) -> None:
        self.reading, self.program, self.style = reading, reading.program, style
        self._keys = reading.framework.tools_key
        self.held: dict[AgentSite, list[tuple[AttributeWrite, Ref, ToolDefinition]]] = {
            site: [(h, element, self.definition(element)) for h, element in lists.others if h.key == self._keys]
            for site, lists in reading.lists.items()
        }
        self.profiles = {site: found for site in self.held if (found := reading.profile(site))}
        for site, profile in self.profiles.items():
            chosen = (profile.registry[name] for name in profile.names if name in profile.registry)
            self.held[site] = [
                (AttributeWrite("tools", "copy", profile.choice), ref, self.definition(ref)) for ref in chosen
            ]

    def profile_toolset(self, site: AgentSite) -> ProfileToolset | None:
        profile = self.profiles.get(site)
        if profile is None:
            return None
        registry = {name: self.definition(ref).tool for name, ref in profile.registry.items()}
        users = sum(other.entry == profile.entry for other in self.profiles.values())
        return ProfileToolset(profile.entry, registry, shared=users > 1)

    @cached_property
    def all(self) -> dict[str, ToolDefinition]:
        used = (found for held in self.held.values() for _, _, found in held)
        listed = (self.definition(ref) for profile in self.profiles.values() for ref in profile.registry.values())
        return {found.tool.key: found for found in (*used, *listed, *(self._decorated() if self.held else ()))}

    def _decorated(self) -> Iterator[ToolDefinition]:
        """Tools that are defined and perhaps not attached."""
        sources, settings = self.program.sources, self.reading.project.settings
        packages = {dotted.partition(".")[0] for dotted in self.style.makers}
        names = "|".join({dotted.rpartition(".")[2] for dotted in self.style.makers})
        paths = sources.importing(packages, matching=rf"[@.=] ?(?:{names})\b|\b(?:{names}) as ")
        for root in filter(None, map(sources.module, filter(settings.searches, paths))):
            for node in root.module.tree.body:
                match node:
                    case ast.FunctionDef() | ast.AsyncFunctionDef() if self._decorator(root.at(node)):
                        yield self.definition(root.at(node))
                    case ast.Assign(targets=[ast.Name() as name], value=made) if self._makes(root.at(made)):
                        yield self._bound(root.at(name))

    def definition(self, element: Ref) -> ToolDefinition:
        named = element if isinstance(element.node, Function) else self.program.definition(element)
        if isinstance(named, Ref) and isinstance(named.node, Function | ast.Name):
            return self._bound(named)
        made = self._made(element)
        if made.function and made.maker:
            return replace(made, tool=self._tool(made.function))
        label = ast.unparse(element.node.func if isinstance(element.node, ast.Call) else element.node)
        key = f"tool::{element.path}::{ast.unparse(element.node)}"
        return replace(made, tool=Tool(key, made.tool.name or label.rpartition(".")[2].strip("'"), element.path))

    def _bound(self, binding: Ref) -> ToolDefinition:
        value = binding if isinstance(binding.node, Function) else assigned_value(binding)
        made = self._made(value) if value else ToolDefinition(Tool("", ""), binding)
        if made.function and made.function.node is not binding.node and made.maker == self._decorator(made.function):
            # Another name for a function, or what a factory returns: the tool is that function.
            return replace(made, tool=self._tool(made.function), binding=binding)
        return replace(made, tool=self._tool(binding), binding=binding, place=binding)

    def _made(self, ref: Ref) -> ToolDefinition:
        found = self.program.result(ref)
        if found and isinstance(found.node, Function):
            return ToolDefinition(Tool("", ""), found, None, found, self._decorator(found))
        if found and self._makes(found):
            given = (found.argument(key, 0) for key in ("func", "function", "coroutine"))
            function = self.program.expression(next(filter(None, given), None))
            name = constant(self.program, found.argument("name")) or ""
            wraps = function is not None and isinstance(function.node, Function)
            return ToolDefinition(Tool("", name), found, None, function if wraps else None, found)
        return ToolDefinition(Tool("", ""), ref)

    def _tool(self, binding: Ref) -> Tool:
        name = bound_name(binding.node) or ""
        return Tool(key_of("tool", binding, name), name, binding.path)

    def _makes(self, call: Ref) -> bool:
        return self.program.callee(call) in self.style.makers

    def _decorator(self, function: Ref) -> Ref | None:
        decorators = map(function.at, getattr(function.node, "decorator_list", ()))
        return next(
            (ref for ref in decorators if self._makes(ref) or self.program.origin(ref) in self.style.makers), None
        )

    def called(self, found: ToolDefinition) -> str:
        """The name that the model calls the tool by."""
        given = (found.maker.argument(key, 0) for key in ("name_override", "name") if found.maker)
        own = bound_name(found.function.node) if found.function else None
        return next(filter(None, (constant(self.program, ref) for ref in given)), own or found.tool.name)

    def objects(self) -> Iterator[ObjectDeclaration]:
        users = defaultdict(list)
        for site, held in self.held.items():
            for _, _, found in held:
                users[found.tool.key].append(site.key)
        for key, found in self.all.items():
            place = found.function or found.place
            extent = function_span(place) if found.function else place.span
            model = model_choices(place.node)
            listed = ObjectDeclaration("tool", key, found.tool.name, "resources", extent, model=model)
            yield self._described(replace(listed, agents=tuple(users[key])), found)

    def _described(self, listed: ObjectDeclaration, found: ToolDefinition) -> ObjectDeclaration:
        maker, keys = found.maker, self.style.description_keys
        given = next(filter(None, map(maker.argument, keys)), None) if maker else None
        if store := self._later_assignment(found):
            return replace(listed, reason=f"Its description is overwritten at {store.where}. Set it once.")
        if given and getattr(given.node, "value", "") is not None:
            return self._followed(listed, given)
        if maker and any(passed.arg is None for passed in getattr(maker.node, "keywords", ())):
            return replace(listed, reason=f"Its arguments are unpacked at run time ({maker.where}).")
        if found.function is None:
            return replace(listed, reason=f"Its description is not in this repository's code ({found.place.where}).")
        switch = maker.argument("use_docstring_info") if maker else None
        if switch and getattr(switch.node, "value", None) is not True:
            return replace(listed, reason=f"Its docstring is not used ({switch.where}). Pass {keys[0]}= a string.")
        if (read := docstring(found.function)) is None:
            return replace(listed, reason=f"Its body is on one line ({found.function.where}). Spread it out.")
        assert isinstance(found.function.node, Function)
        parameters = tuple(part.arg for part in ast.walk(found.function.node.args) if isinstance(part, ast.arg))
        return replace(listed, text=read[0], spans=(read[1],), write=read[2], parameters=parameters)

    def _later_assignment(self, found: ToolDefinition) -> Ref | None:
        """Where code later overwrites the description, as in `lookup.description = ...`.

        A tool that the framework has made no longer reads `__doc__`.
        """
        name = "description" if found.maker else "__doc__"
        for use in self.program.references(found.binding) if found.binding else ():
            match use.parent.node:
                case ast.Attribute(attr=attr, ctx=ast.Store()) if attr == name:
                    if not self.reading.project.settings.is_test(use.path):
                        return use
        return None

    def _followed(self, listed: ObjectDeclaration, given: Ref) -> ObjectDeclaration:
        follower = Follower(self.program)
        try:
            text = Instruction(tuple(follower.instruction(given)))
        except NotFollowed as error:
            return replace(listed, reason=str(error).replace("Its instruction", "Its description"))
        if len(text.pieces) != 1 or len(follower.claims) != 1:
            reason = f"Its description is put together from parts ({given.where}). Make it one string."
            return replace(listed, text=text.text, reason=reason)
        span: Span = follower.claims[0].span
        code = " ".join(sorted(text.slots.values()))
        return replace(listed, text=text.text, spans=(span,), write=text.rewritten, frame=code)
