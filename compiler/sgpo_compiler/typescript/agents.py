"""The agents of one framework in one snapshot."""

from __future__ import annotations

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from ..declaration import Claim, Declaration, Part, Route
from ..instruction import Instruction
from ..objects import ObjectDeclaration
from ..project import Project, Span
from .bindings import binding, imported
from .follow import Follower, NotFollowed
from .framework import Framework
from .places import address_of
from .program import Program
from .search import belongs_to_package
from .source import FUNCTIONS, Ref, source_of
from .tools import ToolDefinition, tools_in

_FIXED = "sgpo does not change routes in TypeScript."
_HANDLERS = ("GET", "POST", "PUT", "PATCH", "default", "handler")
_MOST_HOPS = 3


@dataclass(frozen=True, eq=False)
class AgentCall:
    """The call that declares an agent."""

    key: str
    call: Ref
    options: dict[str, Ref]
    is_object: bool
    """It makes an agent that can be run later. Otherwise it calls the model at once."""


class Reading:
    def __init__(self, project: Project, dialect: str, framework: Framework, paths: Collection[str]) -> None:
        self._project, self._dialect, self._framework = project, dialect, framework
        self.program = project.shared(Program)
        self._importers = paths
        self._paths = [path for path in paths if project.settings.searches(path)]
        self.sites: dict[Span, AgentCall] = {}
        self._variants: defaultdict[AgentCall, list[AgentCall]] = defaultdict(list)
        """Calls in one function with one instruction, as for each of two providers, are one agent."""
        firsts: dict[object, AgentCall] = {}
        for call, key in _keyed(self._calls((*framework.constructors, *framework.calls), self._paths), dialect):
            options = self.program.members(call.arguments[0]) if call.arguments else {}
            site = AgentCall(key, call, options, self._export(call) in framework.constructors)
            given = self._instruction_of(site)
            if site.is_object or "tools" in options or given:
                function = next((outer for outer in call.ancestors() if outer.type in FUNCTIONS), None)
                alike = given and not site.is_object and function and (function.span, self._origin(given))
                self.sites[call.span] = first = firsts.setdefault(alike or site, site)
                self._variants[first].append(site)
        for path in self._paths:
            if (error := source_of(project, path).error()) and not any(span.file == path for span in self.sites):
                project.skip(path, f"It does not parse: {error}.")

    def declarations(self) -> Iterator[Declaration]:
        keys = self._framework.guard_keys
        checks = [(site, site.options[key]) for site in self.sites.values() for key in keys if key in site.options]
        guards = {other for site, check in checks for other in self.run_by(check) if other is not site}
        for site, name in self._names.items():
            yield self._declaration(site, name, guard=site in guards)

    def objects(self) -> Iterator[ObjectDeclaration]:
        found: dict[Span, ToolDefinition] = {}
        users: defaultdict[Span, list[str]] = defaultdict(list)
        for site, held in self._tools.items():
            for tool in (tool for tool in held if tool.description or "execute" in tool.options):
                found.setdefault(tool.definition.span, tool)
                users[tool.definition.span].append(site.key)
        for call in self._calls(self._framework.tool_makers, self._paths):
            found.setdefault(call.span, ToolDefinition.at(self.program, call))
        for ref, key in _keyed((found[span].definition for span in sorted(found)), "tool"):
            yield found[ref.span].declaration(self.program, key, users[ref.span])

    def site_of(self, ref: Ref) -> AgentCall | None:
        """The agent that an expression stands for, or is a route to. A clone is the same agent."""
        for _ in range(_MOST_HOPS + 1):
            ref = self.program.result(ref)
            if ref.method and ref.method[1] in ("clone", "asTool"):
                ref = ref.method[0]
            elif ref.arguments and self._export(ref) in self._framework.route_wrappers:
                ref = ref.arguments[0]
            else:
                break
        site = self.sites.get(ref.span)
        return site if site and site.is_object else None

    def _calls(self, exports: Collection[str], paths: Iterable[str]) -> Iterator[Ref]:
        for path in paths:
            source = source_of(self._project, path)
            # An export may be imported under another name.
            words = {export.rpartition(".")[2] for export in exports}
            words |= set(re.findall(rf"\b(?:{'|'.join(words)})(?:\s+as\s+|\s*:\s*)([\w$]+)", source.text))
            names = source.matching(rf"(?<![\w$])(?:{'|'.join(map(re.escape, words))})(?=\s*[<(])")
            calls = (name.nearest_call for name in names)
            yield from (call for call in dict.fromkeys(calls) if call and self._export(call) in exports)

    def _export(self, call: Ref) -> str:
        """What is called, if it is the framework's."""
        module, name = (call.callee and imported(call.callee)) or ("", "")
        return name if belongs_to_package(module, self._framework.package) else ""

    @cached_property
    def _names(self) -> dict[AgentCall, str]:
        """Each agent's name. An agent without a name takes its variable's, and a call its function's."""
        names, nearest = {}, {}
        for site in self.sites.values():
            place, path = address_of(site.call), site.call.source.path
            given = (self.program.text(site.options.get(key)) for key in self._framework.name_keys if site.is_object)
            words = [word for word in place.names if not word.endswith("()")]
            word = "".join(words[:1] if site.is_object else (place.function or ())[:1])
            folder, file = posixpath.split(posixpath.splitext(path)[0])
            stem = posixpath.basename(folder) or file if file in ("route", "index", "+server") else file
            names[site] = next(filter(None, given), stem if word in ("", *_HANDLERS) else word)
            nearest[site] = "" if site.is_object else "".join((place.function or ())[1:][-1:])
        count = Counter((site.call.source.path, name) for site, name in names.items())
        return {
            site: f"{name}.{nearest[site]}" if nearest[site] and count[site.call.source.path, name] > 1 else name
            for site, name in names.items()
        }

    def _origin(self, given: Ref) -> Span:
        """Where an expression's value is written, or where the parameter is that brings it."""
        value = self.program.value(given)
        return (("identifier" in value.type and binding(value)) or value).span

    def _instruction_of(self, site: AgentCall) -> Ref | None:
        given = (site.options.get(key) for key in self._framework.instruction_keys)
        messages = (item for key in ("messages", "prompt") for item in self.program.elements(site.options.get(key)))
        system = (item for item in messages if self.program.text(self.program.members(item).get("role")) == "system")
        return next(filter(None, given), None) or next(system, None)

    @cached_property
    def _instructions(self) -> dict[AgentCall, Instruction | str]:
        return {site: self._instruction(site) for site in self.sites.values()}

    @cached_property
    def _spans(self) -> dict[AgentCall, list[Span]]:
        """Each agent's call and text, either of which may lie inside another agent's call."""
        texts = {site: () if isinstance(text, str) else text.pieces for site, text in self._instructions.items()}
        calls = {site: [one.call.span for one in variants] for site, variants in self._variants.items()}
        return {site: [*calls[site], *(piece.span for piece in pieces)] for site, pieces in texts.items()}

    def _instruction(self, site: AgentCall) -> Instruction | str:
        """The text, or why there is none."""
        framework = self._framework
        if later := next((use for key in framework.instruction_keys for use in self._assigned(site, key)), None):
            return f"Its instruction is overwritten at {later.where}, so an edit would do nothing. Set it once."
        if (given := self._instruction_of(site)) is None:
            return f"It has no instruction. Pass `{framework.instruction_keys[-1]}` a string."
        try:
            return Instruction(tuple(Follower(self.program, framework.prompt_helpers).follow(given)))
        except NotFollowed as cause:
            return str(cause)

    def _declaration(self, site: AgentCall, name: str, *, guard: bool) -> Declaration:
        path, text = site.call.source.path, self._instructions[site]
        instruction = text if isinstance(text, Instruction) else None
        variants = self._variants[site]
        model = [ref for one in variants if "model" in one.options for ref in self._model(one.options["model"], set())]
        others = (span for other in self.sites.values() if other is not site for span in self._spans[other])
        claims = [Claim(Part.DECLARATION, one.call.span) for one in variants]
        claims += [Claim(Part.NESTED, span) for span in others if any(one.call.span.holds(span) for one in variants)]
        claims += [Claim(Part.MODEL, ref.span) for ref in model]
        claims += [Claim(Part.INSTRUCTION, piece.span) for piece in (instruction.pieces if instruction else ())]
        return Declaration(
            key=site.key,
            name=name,
            file=path,
            dialect=self._dialect,
            group=posixpath.dirname(path),
            claims=tuple(claims),
            instruction=instruction,
            reason=text if isinstance(text, str) else None,
            description=self.program.text(site.options.get(self._framework.description_key)) or "",
            routes=tuple(self._routes(site)),
            tools=tuple(tool.name for tool in self._tools[site]),
            model=" ".join(ref.code for ref in model),
            guard=guard,
        )

    def _model(self, given: Ref, seen: set[Span]) -> Iterator[Ref]:
        """The names and strings that a model is made of, through constants and the provider's own options."""
        ref = self.program.result(given)
        if ref.span in seen:
            return
        seen.add(ref.span)
        if ref.callee:
            parts = [*(ref.method or (ref.callee,))[:1], *ref.arguments]
        elif ref.type == "object":
            parts = list(self.program.members(ref).values())
        else:
            parts = ref.children if ref.type in ("array", "ternary_expression", "binary_expression") else []
        if not parts and ref.type not in (*FUNCTIONS, "program"):
            yield ref
        for part in parts:
            yield from self._model(part, seen)

    @cached_property
    def _tools(self) -> dict[AgentCall, list[ToolDefinition]]:
        return {site: list(tools_in(self.program, site.options.get("tools"))) for site in self.sites.values()}

    def _routes(self, site: AgentCall) -> Iterator[Route]:
        program, key = self.program, self._framework.route_key
        assigned = list(self._assigned(site, key)) if key else []
        lists = [*filter(None, [site.options.get(key)]), *assigned]
        items = [item for given in lists for item in (*program.elements(given), *program.members(given).values())]
        for member in self._members(site, key) if key else ():
            call = member.parent and member.parent.parent
            items += call.arguments if call and call.method and call.method[1] in ("push", "unshift") else []
        found = [(item, self.site_of(item)) for item in items]
        for tool in self._tools[site]:
            direct = self.site_of(tool.definition)
            run = self.run_by(tool.options["execute"]) if "execute" in tool.options else ()
            found += [(tool.definition, other) for other in ([direct] if direct else run) if other is not site]
        for other, ref in {other: ref for ref, other in found}.items():
            if other:
                yield Route(self._names[other], other.key, ref.span, fixed=_FIXED)

    def _members(self, site: AgentCall, name: str) -> Iterator[Ref]:
        """Each `agent.name`, where the agent is this one."""
        return (member.wrapped for member, owner in self._accesses[name] if owner is site)

    @cached_property
    def _accesses(self) -> defaultdict[str, list[tuple[Ref, AgentCall | None]]]:
        found: defaultdict[str, list[tuple[Ref, AgentCall | None]]] = defaultdict(list)
        names = "|".join(filter(None, (self._framework.route_key, *self._framework.instruction_keys)))
        for path in self._paths:
            for member in source_of(self._project, path).matching(rf"\.(?:{names})\b"):
                if member.type == "member_expression" and (holder := member.field("object")):
                    found[member.word("property")].append((member, self.site_of(holder)))
        return found

    def _assigned(self, site: AgentCall, name: str) -> Iterator[Ref]:
        """The values that code later gives to one of the agent's options."""
        for member in self._members(site, name):
            parent = member.parent
            if parent and parent.type == "assignment_expression" and parent.field("left") == member:
                yield from filter(None, [parent.field("right")])

    def run_by(self, code: Ref) -> list[AgentCall]:
        """The agents that some code runs, itself or through a few other definitions."""
        found: dict[AgentCall, None] = {}
        seen, pending = set(), [self.program.value(code)]
        for _ in range(_MOST_HOPS):
            refs = [ref for definition in pending for ref in definition.walk()]
            pending = []
            for ref in refs:
                value = self.program.value(ref) if ref.type == "identifier" else ref
                if site := (self.sites.get(value.span) or self._looked_up(value)) if value.callee else None:
                    found[site] = None
                elif value != ref and value.span not in seen and value.type not in ("program", "new_expression"):
                    seen.add(value.span)
                    pending.append(value)
        return list(found)

    def _looked_up(self, call: Ref) -> AgentCall | None:
        """The agent of a call such as `mastra.getAgent("writer")`."""
        if not (call.method and call.method[1] == self._framework.registry[1] and call.arguments):
            return None
        name = self.program.text(call.arguments[0])
        return next((site for _, key, site in self.registered if key == name), None)

    @cached_property
    def registered(self) -> list[tuple[Ref, str, AgentCall | None]]:
        """Each registry with each of its agents, and the name that it knows it by."""
        registries = self._calls(self._framework.registry[:1], self._importers) if self._framework.registry[0] else ()
        return [
            (registry, name, self.site_of(agent))
            for registry in registries
            if registry.arguments and (agents := self.program.members(registry.arguments[0]).get("agents"))
            for name, agent in self.program.members(agents).items()
        ]


def _keyed(refs: Iterable[Ref], kind: str) -> Iterator[tuple[Ref, str]]:
    """Each with a key that is the same in other snapshots."""
    seen: Counter[str] = Counter()
    for ref in refs:
        seen[key := f"{ref.source.path}::{kind}::{'.'.join(address_of(ref).address)}"] += 1
        yield ref, f"{key}#{seen[key]}"
