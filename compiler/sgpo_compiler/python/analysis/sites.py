"""Finding the calls that make agents, and which agent an expression stands for."""

from __future__ import annotations

import ast
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from ..framework import Framework
from .constants import constant
from .module import DEFINITIONS, bound_name
from .program import Program, dict_entries, with_bound_arguments
from .ref import Ref
from .sources import stem


@dataclass(eq=False)
class AgentSite:
    """The place in the code where one agent is made."""

    call: Ref
    """The call that makes it: the constructor, or a factory that is told the agent's name."""
    arguments: dict[str, Ref]
    """What the constructor gets, by keyword. "**" holds arguments that cannot be seen."""
    constructor: ast.AST
    """The call of the constructor, which the agents of one factory share."""
    name: str = ""
    key: str = field(default="", repr=False)
    origin: str = ""
    """The framework's constructor that makes it in the end, through any factory or subclass."""

    @cached_property
    def target(self) -> Ref | None:
        """What the agent is assigned to, if the statement does nothing else."""
        match self.call.parent.node:
            case ast.Assign(targets=[target]) | ast.AnnAssign(target=target):
                return self.call.at(target)
        return None

    @cached_property
    def variable(self) -> str | None:
        """The name that means this agent and nothing else in its scope."""
        target = self.target
        if target is None or not isinstance(target.node, ast.Name) or not self.call.statement.lines:
            return None
        scope = target.module.scope(target.node)
        alone = target.module.members(scope, target.node.id) == [target.node]
        return target.node.id if alone and not isinstance(scope, ast.ClassDef) else None

    @property
    def direct(self) -> bool:
        """Whether `call` is the constructor, so that arguments can be added to it."""
        return self.call.node is self.constructor

    @property
    def is_global(self) -> bool:
        return self.call.statement.parent.node is self.call.module.tree


class AgentSites:
    """Finds every agent of one framework."""

    def __init__(self, program: Program, framework: Framework) -> None:
        self.program, self.framework = program, framework
        self._by_place: dict[tuple[str, ast.AST], AgentSite] = {}
        self._names = {dotted.rpartition(".")[2] for dotted in framework.constructors}
        self.all = [site for root in self._roots() for site in self._in(root)]
        seen: Counter[str] = Counter()
        for site in self.all:
            module, target = site.call.module, site.target
            scopes = [outer.name for outer in module.ancestors(site.call.node) if isinstance(outer, DEFINITIONS)]
            label = target.source.rpartition(".")[2] if target else ""
            named = constant(program, site.arguments.get(framework.name_key or ""))
            site.name = named or label or next((s for s in scopes if s != "__init__"), stem(site.call.path))
            key = f"{site.call.path}::{'.'.join([*reversed(scopes), label])}::{site.name}"
            seen[key] += 1
            site.key = f"{key}::{seen[key]}"
            self._by_place[site.call.place] = site

    def _roots(self) -> list[Ref]:
        """The files that may declare agents: they import the framework, its constructor or a subclass of that."""
        sources, constructors = self.program.sources, self.framework.constructors
        names = self._names
        words = names | {dotted.partition(".")[0] for dotted in constructors}
        roots: dict[str, Ref] = {}
        sources.report_unparsed(self.framework.package)
        while True:
            used = rf"(?m)(?:{'|'.join(map(re.escape, sorted(names)))})\b[ \t]*(?:[(\[),]|as\b|#|\r?$)"
            found = sources.importing(words, holding=names, matching=used)
            for path in filter(self.program.project.settings.searches, found):
                if root := sources.module(path):
                    roots[path] = root
            classes = (root.at(node) for root in roots.values() for node in root.module.tree.body)
            derived = {bound_name(ref.node) or "" for ref in classes if self._is_subclass(ref)} - names
            if not derived:
                return [roots[path] for path in sorted(roots)]
            names |= derived
            words |= derived

    def _is_subclass(self, ref: Ref | None, depth: int = 0) -> bool:
        if ref is None or not isinstance(ref.node, ast.ClassDef) or depth > 8:
            return False
        bases = [ref.at(base.value if isinstance(base, ast.Subscript) else base) for base in ref.node.bases]
        return any(
            self.program.origin(base) in self.framework.constructors
            or self._is_subclass(self.program.expression(base), depth + 1)
            for base in bases
        )

    def _in(self, root: Ref) -> Iterator[AgentSite]:
        for node in root.module.calls:
            call = root.at(node)
            # A plain name may be an alias, whereas an attribute is called what it is.
            plausible = not isinstance(node.func, ast.Attribute) or node.func.attr in (*self._names, "__init__")
            if plausible and self._constructs(call):
                for site in self._instances(call) or [AgentSite(call, self._arguments(call), node)]:
                    site.origin = self._origin(call)
                    yield site

    def _origin(self, call: Ref) -> str:
        assert isinstance(call.node, ast.Call)
        made = call.at(call.node.func)
        if getattr(made.node, "attr", "") == "__init__":
            made = call.at(next(o for o in call.module.ancestors(call.node) if isinstance(o, ast.ClassDef)))
        classes = [made]
        for current in classes:
            if (origin := self.program.origin(current)) in self.framework.constructors:
                return origin
            found = self.program.expression(
                current.at(current.node.value) if isinstance(current.node, ast.Subscript) else current
            )
            if found and isinstance(found.node, ast.ClassDef) and len(classes) < 64:
                classes += map(found.at, found.node.bases)
        return ""

    def _constructs(self, call: Ref) -> bool:
        match call.node:
            case ast.Call(func=ast.Attribute(value=ast.Call(func=ast.Name(id="super")), attr="__init__")):
                owner = next((o for o in call.module.ancestors(call.node) if isinstance(o, ast.ClassDef)), None)
                return owner is not None and self._is_subclass(call.at(owner)) and self._names_agent(call)
            case ast.Call(func=func) if self.program.callee(call) not in self.framework.constructors:
                made = self.program.expression(call.at(func.value if isinstance(func, ast.Subscript) else func))
                return made is not None and self._is_subclass(made) and self._super_call(made) is None
        return True

    def _names_agent(self, call: Ref) -> bool:
        """False for an `__init__` that merely passes on what it is given."""
        return any(key in self._arguments(call) for key in (self.framework.name_key, *self.framework.instruction_keys))

    def _super_call(self, owner: Ref) -> Ref | None:
        calls = (owner.at(node) for node in ast.walk(owner.node) if isinstance(node, ast.Call))
        inits = (call for call in calls if getattr(getattr(call.node, "func", None), "attr", "") == "__init__")
        return next((call for call in inits if self._constructs(call)), None)

    def _arguments(self, call: Ref) -> dict[str, Ref]:
        assert isinstance(call.node, ast.Call)
        arguments = {}
        positional = self.framework.positional_of.get(self.program.callee(call), self.framework.positional)
        for position, node in enumerate(call.node.args):
            known = position < len(positional) and not isinstance(node, ast.Starred)
            arguments[positional[position] if known else "**"] = call.at(node)
        for passed in call.node.keywords:
            spread = None if passed.arg else self.program.expression(call.at(passed.value))
            if spread and isinstance(spread.node, ast.Dict) and len(dict_entries(spread)) == len(spread.node.keys):
                arguments |= {str(key): value for key, value in dict_entries(spread).items()}
            else:
                arguments[passed.arg or "**"] = call.at(passed.value)
        return {self.framework.renamed.get(key, key): value for key, value in arguments.items()}

    def _instances(self, call: Ref) -> list[AgentSite]:
        """One agent for each use of a factory or subclass that takes the name or the instruction as a parameter."""
        function = call.at(call.module.scope(call.node))
        if not isinstance(function.node, ast.FunctionDef | ast.AsyncFunctionDef):
            return []
        arguments = self._arguments(call)
        passed = (arguments.get(key or "") for key in (self.framework.name_key, *self.framework.instruction_keys))
        meanings = (self.program.definition(ref) for ref in passed if ref)
        if not any(isinstance(found, Ref) and isinstance(found.node, ast.arg) for found in meanings):
            return []
        maker = function.parent if function.node.name == "__init__" else function
        uses = (use for use in self.program.references(maker) if getattr(use.parent.node, "func", None) is use.node)
        calls = [use.parent for use in uses if self.program.project.settings.searches(use.path)]
        return [
            AgentSite(outer, self._arguments(with_bound_arguments(function, outer).at(call.node)), call.node)
            for outer in calls
            if maker is not function or getattr(self.program.result(outer), "node", None) is call.node
        ]

    def holds_agent(self, ref: Ref) -> bool:
        span = ref.span
        return any(site.call.path == ref.path and span.holds(site.call.span) for site in self.all)

    def of(self, ref: Ref | None, depth: int = 0) -> AgentSite | None:
        """The agent that an expression stands for, through variables, imports, factories and copies."""
        found = self.program.expression(ref) if depth < 8 else None
        if found and found.place in self._by_place:
            return self._by_place[found.place]
        if found is None or not isinstance(found.node, ast.Call):
            return None
        func = found.node.func
        if isinstance(func, ast.Attribute) and func.attr in self.framework.copy_methods:
            return self.of(found.at(func.value), depth + 1)
        made = self.program.expression(found.at(func))
        inner = self._super_call(made) if made and self._is_subclass(made) else self.program.returned(found)
        return self.of(inner, depth + 1)
