"""Finding hooks and settings: from each agent, and each call that runs one, through what is passed to them."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from ...coordinates import Coordinate
from ...objects import ObjectDeclaration
from ..analysis.functions import Function
from ..analysis.module import bound_name
from ..analysis.program import dict_entries
from ..analysis.ref import Ref
from ..analysis.sites import AgentSite
from ..analysis.sources import stem
from ..analysis.trails import unpacked_value, value_chain
from .hooks import discovered_hook
from .knobs import Knob, Knobs
from .tools import ToolIndex

Placement = Coordinate | Callable[[Function], Coordinate]
"""A hook's coordinate, or how to tell it from the function."""


@dataclass(frozen=True)
class Controls:
    """Where a framework takes functions and values. Classes and decorators go by the last part of their name."""

    packages: tuple[str, ...]
    carriers: frozenset[str]
    """Keywords whose values may hold hooks and settings."""
    runs: frozenset[str]
    """Methods that run an agent, which is their receiver or else their first argument."""
    keywords: Mapping[str, Coordinate] = field(default_factory=dict)
    """Keywords that take a function, or several."""
    wrappers: Mapping[str, Placement] = field(default_factory=dict)
    """Decorators and classes that make a hook of a function."""
    bases: tuple[str, ...] = ()
    """How the names of the classes end whose subclasses hold hooks."""
    methods: Mapping[str, Placement] = field(default_factory=dict)
    """The methods of subclasses of `bases` that the framework calls."""
    knobs: Mapping[str, Knob] = field(default_factory=dict)
    """By keyword, or by `Class.keyword`."""


class ControlFinder:
    """Finds the hooks and settings of one framework's agents."""

    def __init__(self, tools: ToolIndex, controls: Controls) -> None:
        self.tools, self.controls = tools, controls
        self.reading, self.program = tools.reading, tools.program
        self._hooks: dict[str, ObjectDeclaration] = {}
        self._knobs = Knobs(tools)
        self._seen: set[object] = set()
        self.calls: list[tuple[AgentSite, Ref]] = []
        """The framework's calls that each agent reaches."""
        for site, lists in self.reading.lists.items():
            listed = self.reading.framework.list_keys
            self._arguments({key: ref for key, ref in site.arguments.items() if key not in listed}, "", site, own=True)
            for element in (*(link.element for link in lists.links), *(element for _, element in lists.others)):
                self._walk(element, None, site, own=True)
            self._later(site)
        if self.reading.site:
            self._runs()
            self._unreached()

    def objects(self) -> list[ObjectDeclaration]:
        return [*self._hooks.values(), *self._knobs.objects()]

    def _name(self, dotted: str) -> str:
        """The last part of a name of the framework's, or ""."""
        return dotted.rpartition(".")[2] if dotted.partition(".")[0] in self.controls.packages else ""

    def _later(self, site: AgentSite) -> None:
        """Hooks that the agent's file sets on it, or on one of its tools, once they are made."""
        module, held = site.call.module, [found.tool for _, _, found in self.tools.held[site]]
        for key in (*self.controls.keywords, *self.controls.carriers):
            for attribute in module.attributes.get(key, ()):
                match module.parent[attribute], module.parent[module.parent[attribute]]:
                    case (ast.Assign(value=value) | ast.AugAssign(value=value), _) if value is not attribute:
                        pass
                    case ast.Attribute(attr="append" | "extend" | "insert"), ast.Call(args=[*_, value]):
                        pass
                    case _:
                        continue
                owner = site.call.at(attribute.value)
                if self.reading.sites.of(owner) is site or self.tools.definition(owner).tool in held:
                    self._arguments({key: owner.at(value)}, "", site, own=True)

    def _arguments(self, arguments: Mapping[str, Ref], callee: str, site: AgentSite | None, *, own: bool) -> None:
        controls = self.controls
        for key, value in arguments.items():
            knob = controls.knobs.get(f"{callee}.{key}") or controls.knobs.get(key)
            inner = key in controls.keywords or key in controls.carriers
            if knob and (not inner or isinstance(getattr(self.program.expression(value), "node", 0), ast.Constant)):
                self._knobs.add(value, key, knob, site, own=own)
            elif inner:
                self._walk(value, controls.keywords.get(key), site, own=own)

    def _walk(self, ref: Ref, place: Placement | None, site: AgentSite | None, *, own: bool) -> None:
        steps = value_chain(self.program, ref)
        for step in steps:
            if isinstance(step.node, ast.Name) and ("grown", step.place, site) not in self._seen:
                self._seen.add(("grown", step.place, site))
                self._grown(step, place, site, own=own)
        ref = steps[-1]
        found = self.program.result(ref)
        if found is None:
            if place and (origin := self.program.origin(ref)):
                self._fixed(ref, origin.rpartition(".")[2], place, site, f"It is {origin}, outside this repository.")
            elif isinstance(ref.node, ast.Name) and (ref.place, site) not in self._seen:
                # Which value it has depends on the run, so each of them may take effect.
                self._seen.add((ref.place, site))
                bindings = map(ref.at, ref.module.bindings(ref.node.id, ref.node))
                for assigned in filter(None, map(unpacked_value, bindings)):
                    self._walk(assigned, place, site, own=own)
            return
        if (found.place, site) in self._seen:
            return
        self._seen.add((found.place, site))
        inner: list[ast.expr] = []
        match found.node:
            case ast.List(elts=inner) | ast.Tuple(elts=inner):
                pass
            case ast.Dict() | ast.Call() if (keyed := self._keyed(found)) is not None:
                self._arguments(keyed, "", site, own=own)
                # A dict of functions, as of error handlers by kind.
                for value in keyed.values() if place else ():
                    self._walk(value, place, site, own=own)
            case ast.Call(args=[function, *_]) if self.program.callee(found) == "functools.partial":
                inner = [function]
            case ast.Starred(value=value):
                inner = [value]
            case ast.BinOp(left=left, right=right) | ast.IfExp(body=left, orelse=right):
                inner = [left, right]
            case ast.Lambda() if place:
                self._fixed(found, "lambda", place, site, f"It is a lambda ({found.where}). Make it a function.")
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                self._function(found, place, site, own=own)
            case ast.Call():
                self._call(found, site, own=own)
        for node in inner:
            self._walk(found.at(node), place, site, own=own)

    def _grown(self, ref: Ref, place: Placement | None, site: AgentSite | None, *, own: bool) -> None:
        """What is added to a named list."""
        module, name = ref.module, getattr(ref.node, "id", "")
        for binding in module.bindings(name, ref.node):
            if isinstance(statement := module.parent[binding], ast.AugAssign):
                self._walk(ref.at(statement.value), place, site, own=own)
        for use in module.uses.get(name, ()):
            match module.parent[module.parent[use]]:
                case ast.Call(func=ast.Attribute(attr="append" | "extend" | "insert") as method, args=[*_, added]):
                    same = module.bindings(name, use) == module.bindings(name, ref.node)
                    if method.value is use and same and added is not ref.node:
                        self._walk(ref.at(added), place, site, own=own)

    def _keyed(self, ref: Ref) -> dict[str, Ref] | None:
        """The entries of a dict, if it is one."""
        if isinstance(ref.node, ast.Dict):
            return {str(key): value for key, value in dict_entries(ref).items()}
        return _keywords(ref) if self.program.callee(ref) == "builtins.dict" else None

    def _passed(self, call: Ref) -> dict[str, Ref]:
        """A call's keywords, with those that it unpacks from a dict."""
        unpacked = (call.at(passed.value) for passed in getattr(call.node, "keywords", ()) if passed.arg is None)
        dicts = (self._keyed(value_chain(self.program, ref)[-1]) or {} for ref in unpacked)
        return {key: value for keyed in dicts for key, value in keyed.items()} | _keywords(call)

    def _wrapper(self, function: Ref) -> Placement | None:
        decorators = map(function.at, getattr(function.node, "decorator_list", ()))
        names = (self._name(self.program.callee(ref) or self.program.origin(ref)) for ref in decorators)
        return next(filter(None, map(self.controls.wrappers.get, names)), None)

    def _function(self, function: Ref, place: Placement | None, site: AgentSite | None, *, own: bool) -> None:
        assert isinstance(function.node, Function)
        if place := self._wrapper(function) or place:
            self._add(self._hook(function, place), site)
        for decorator in function.node.decorator_list:
            if isinstance(decorator, ast.Call):
                self._call(function.at(decorator), site, own=own)

    def _call(self, call: Ref, site: AgentSite | None, *, own: bool) -> None:
        assert isinstance(call.node, ast.Call)
        name, func = self._name(self.program.callee(call)), call.node.func
        if self.reading.sites.of(call):
            return
        if name in self.controls.wrappers:
            if function := call.argument("guardrail_function", 0) or call.argument("func"):
                self._walk(function, self.controls.wrappers[name], site, own=own)
        elif name or getattr(func, "attr", "") in self.reading.framework.route_methods:
            self.calls += [(site, call)] if site else []
            self._arguments(self._passed(call), name, site, own=own)
        elif made := self.program.expression(call.at(func.value if isinstance(func, ast.Subscript) else func)):
            for method, place in self._methods(made):
                self._function(method, place, site, own=own)

    def _methods(self, made: Ref) -> list[tuple[Ref, Placement]]:
        classes, derived = [made], False
        methods: dict[str, Ref] = {}
        for current in classes:
            if not isinstance(current.node, ast.ClassDef) or len(classes) > 32:
                continue
            methods = {n.name: current.at(n) for n in current.node.body if isinstance(n, Function)} | methods
            bases = [current.at(base.value if isinstance(base, ast.Subscript) else base) for base in current.node.bases]
            derived |= any(self._name(self.program.origin(base)).endswith(self.controls.bases) for base in bases)
            classes += filter(None, map(self.program.expression, bases))
        places = self.controls.methods
        return [(method, places[name]) for name, method in methods.items() if derived and name in places]

    def _hook(self, function: Ref, place: Placement) -> ObjectDeclaration:
        assert isinstance(function.node, Function)
        return discovered_hook(self.program, function, place(function.node) if callable(place) else place)

    def _fixed(self, ref: Ref, name: str, place: Placement, site: AgentSite | None, reason: str) -> None:
        key = f"hook::{ref.path}::{ast.unparse(ref.node)}"
        coordinate = "action" if callable(place) else place
        self._add(ObjectDeclaration("hook", key, name, coordinate, ref.span, ref.source, reason=reason), site)

    def _add(self, found: ObjectDeclaration, site: AgentSite | None) -> None:
        first = self._hooks.get(found.key, found)
        self._hooks[found.key] = replace(first, agents=(*first.agents, *([site.key] if site else [])))

    def _roots(self, words: set[str], needles: list[str]) -> Iterator[Ref]:
        sources, settings = self.program.sources, self.reading.project.settings
        paths = sources.importing({*words, *self.controls.packages}, holding=needles)
        wanted = (path for path in paths if not settings.is_test(path) and not settings.is_vendored(path))
        return filter(None, map(sources.module, wanted))

    def _runs(self) -> None:
        controls, sites = self.controls, self.reading.sites
        words = {word for site in sites.all for word in (site.variable or "", stem(site.call.path))}
        needles = [key.rpartition(".")[2] for key in (*controls.knobs, *controls.keywords, *controls.carriers)]
        for root in self._roots(words, needles):
            for node in root.module.calls:
                if not isinstance(node.func, ast.Attribute) or node.func.attr not in controls.runs:
                    continue
                call = root.at(node)
                static = bool(self._name(self.program.callee(call)))
                site = self._runner(call.argument("starting_agent", 0) if static else call.at(node.func.value))
                if site or (static and self.reading.project.settings.searches(root.path)):
                    config = None if static else call.argument("config", int(node.func.attr != "with_config"))
                    self._arguments(self._passed(call) | ({"config": config} if config else {}), "", site, own=False)

    def _runner(self, ref: Ref | None) -> AgentSite | None:
        match (found := self.program.result(ref)) and found.node:
            case ast.Call(func=ast.Attribute(value=inner, attr="with_config")) if found:
                return self._runner(found.at(inner))
        return self.reading.sites.of(ref)

    def _unreached(self) -> None:
        """Hooks that are plainly the framework's, though the source does not show which agent gets them."""
        controls, settings = self.controls, self.reading.project.settings
        marks = re.compile("|".join((*controls.wrappers, *controls.bases)))
        for root in self._roots(set(), [*controls.wrappers, *controls.bases]):
            for ref in map(root.at, root.module.tree.body if settings.searches(root.path) else ()):
                heads = (*getattr(ref.node, "decorator_list", ()), *getattr(ref.node, "bases", ()))
                if not bound_name(ref.node) or not any(marks.search(ast.unparse(head)) for head in heads):
                    continue
                place = self._wrapper(ref)
                for function, placement in [(ref, place)] if place else self._methods(ref):
                    found = self._hook(function, placement)
                    if found.key not in self._hooks:
                        used = any(not isinstance(use.node, ast.alias) for use in self.program.references(ref))
                        self._add(found if used else replace(found, reason="Nothing uses it."), None)


def _keywords(call: Ref) -> dict[str, Ref]:
    return {passed.arg: call.at(passed.value) for passed in getattr(call.node, "keywords", ()) if passed.arg}
