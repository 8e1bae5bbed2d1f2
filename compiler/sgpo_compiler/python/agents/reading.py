"""From the agents' calls to declarations."""

from __future__ import annotations

import ast
import posixpath
from collections.abc import Iterator
from functools import cached_property

from ...declaration import Claim, Contract, Declaration, NewAgent, Part, Side
from ...formats.yaml_entries import YamlEntry
from ...instruction import Instruction, Piece
from ...project import Project
from ..analysis.constants import constant
from ..analysis.headers import code_statements, header_spans
from ..analysis.profiles import Profile, profile_in
from ..analysis.program import Program
from ..analysis.ref import Ref
from ..analysis.sites import AgentSite, AgentSites
from ..analysis.syntax import gaps_of
from ..framework import Framework
from ..prompts.follow import Follower, NotFollowed, document_keys
from .contracts import Record
from .dependencies import code_in, dependencies, fingerprint, name_clashes
from .routes import AgentLists, AttributeWrite, later_writes, read_lists


class Reading:
    """One framework's agents in one snapshot."""

    def __init__(self, project: Project, framework: Framework, sites: AgentSites | None = None) -> None:
        self.project, self.framework = project, framework
        self.sites = sites or AgentSites(project.shared(Program), framework)
        self.program = self.sites.program
        self.site = {site.key: site for site in self.sites.all}
        self._definitions: dict[Ref, list[Ref]] = {}
        self._instructions: dict[AgentSite, tuple[Instruction | None, str | None, list[Claim]]] = {}
        self.later = later_writes(self.sites) if self.site else {}
        self.lists: dict[AgentSite, AgentLists] = {
            site: read_lists(self.sites, site, self.later.get(site, [])) for site in self.sites.all
        }

    def instruction_key(self, site: AgentSite) -> str:
        keys = self.framework.instruction_keys
        return next((key for key in keys if key in site.arguments), keys[0])

    def prompt(self, site: AgentSite) -> Ref | None:
        """The expression or function that gives the agent its instruction."""
        return site.arguments.get(self.instruction_key(site))

    def profile(self, site: AgentSite) -> Profile | None:
        """The list in a data file that picks the agent's tools, if one does."""
        holders = [holder for holder in self.lists[site].holders if holder.key == self.framework.tools_key]
        return profile_in(self.program, holders[0].value, self._entry) if len(holders) == 1 else None

    def _entry(self, ref: Ref) -> YamlEntry | None:
        found = document_keys(self.program, ref)
        return YamlEntry(self.project, found[0], tuple(found[1])) if found and self.project.has(found[0]) else None

    def follower(self) -> Follower:
        return Follower(self.program, self.framework.prompt_helpers)

    def templated(self, site: AgentSite, pieces: list[Piece]) -> list[Piece]:
        """The pieces with the framework's own placeholders shown as `{name}`."""
        template = self.framework.template
        return [template(piece) if template and piece.write else piece for piece in pieces]

    def escaped(self, text: str) -> str:
        """Escape a new agent's instruction, so that the framework takes none of it for a placeholder."""
        return text

    def examples(self, neighbour: AgentSite) -> list[AgentSite]:
        """The agents that a new one beside `neighbour` may be modelled on, the best first."""
        return [neighbour]

    def constructor(self, like: AgentSite) -> Ref | None:
        """The callable that made `like`, if it is the framework's own and so can make a new agent."""
        node = like.call.node
        return like.call.at(node.func) if isinstance(node, ast.Call) and self.program.callee(like.call) else None

    def new_arguments(self, like: AgentSite, agent: NewAgent, arguments: dict[str, str]) -> dict[str, str]:
        """Adjust the source of a new agent's arguments, just before they are written."""
        return arguments

    def records(self, site: AgentSite, side: Side) -> list[Record]:
        key = self.framework.output_key if side == "outputs" else self.framework.input_key
        types = [site.arguments.get(key or ""), *(self._route_inputs.get(site.key, []) if side == "inputs" else [])]
        found = filter(None, (Record.find(self.program, ref) for ref in types))
        return list({record.classes[0].place: record for record in found}.values())

    def definitions(self, ref: Ref | None) -> list[Ref]:
        """The definitions that `ref` relies on, other than agents."""
        if ref and ref not in self._definitions:
            self._definitions[ref] = dependencies(self.program, ref, self.sites.holds_agent)
        return self._definitions[ref] if ref else []

    def owned(self, site: AgentSite) -> Iterator[tuple[Part, Ref]]:
        """The definitions behind the agent's text, types and model. They go when nothing else uses them."""
        framework = self.framework
        keys = (framework.name_key, framework.description_key, framework.output_key, framework.input_key)
        for key in (*keys, *framework.label_keys, *framework.instruction_keys, *framework.model_keys):
            part = Part.MODEL if key in framework.model_keys else Part.DECLARATION
            yield from ((part, found) for found in self.definitions(site.arguments.get(key or "")))
        for holder in self.lists[site].holders:
            if holder.editable and holder.kind == "argument" and not site.call.span.holds(holder.value.span):
                yield Part.DECLARATION, holder.value.statement

    @cached_property
    def _route_inputs(self) -> dict[str, list[Ref]]:
        inputs: dict[str, list[Ref]] = {}
        for link in (link for lists in self.lists.values() for link in lists.links):
            if link.input_type and link.route.target:
                inputs.setdefault(link.route.target, []).append(link.input_type)
        return inputs

    def declaration(self, site: AgentSite, dialect: str) -> Declaration:
        framework, lists = self.framework, self.lists[site]
        instruction, reason, claims = self._followed(site)
        sides: tuple[Side, ...] = ("inputs", "outputs")
        records = {side: self.records(site, side) for side in sides}
        typed = (claim for side in sides for record in records[side] for claim in record.claims())
        models = [ref for key in framework.model_keys if (ref := site.arguments.get(key))]
        models += [holder.value for holder in self.later.get(site, []) if holder.key in framework.model_keys]
        return Declaration(
            key=site.key,
            name=site.name,
            file=site.call.path,
            dialect=dialect,
            group=self._group(site),
            claims=tuple(dict.fromkeys([*self._claims(site), *typed, *claims])),
            instruction=instruction,
            reason=reason,
            description=constant(self.program, site.arguments.get(framework.description_key or "")) or "",
            contracts={side: self._contract(site, side, records[side]) for side in sides},
            routes=tuple(link.route for link in lists.links),
            tools=tuple(_tool_name(ref) for holder, ref in lists.others if holder.key == framework.tools_key),
            model="\n".join(self._model(ref) for ref in models),
            extras=lambda: self._extras(site),
        )

    def _group(self, site: AgentSite) -> str:
        """The agent's group: its file, if that routes among its own agents or runs them, and else its folder."""
        path, module = site.call.path, site.call.module
        own = [other for other in self.sites.all if other.call.path == path]
        routed = any(link.route.target in {other.key for other in own} for o in own for link in self.lists[o].links)
        return path if routed or "__name__" in module.uses else posixpath.dirname(path)

    def _contract(self, site: AgentSite, side: Side, records: list[Record]) -> Contract:
        by_caller = side == "inputs" and (self.framework.input_key or "") not in site.arguments
        contracts = [record.contract() for record in records]
        fields = tuple(field for contract in contracts for field in contract.fields)
        return Contract(fields, contracts[0].site if contracts else None, by_caller)

    def text_of(self, site: AgentSite) -> Instruction | None:
        return self._followed(site)[0]

    def _followed(self, site: AgentSite) -> tuple[Instruction | None, str | None, list[Claim]]:
        if site not in self._instructions:
            self._instructions[site] = self._instruction(site)
        return self._instructions[site]

    def _instruction(self, site: AgentSite) -> tuple[Instruction | None, str | None, list[Claim]]:
        key, prompt = self.instruction_key(site), self.prompt(site)
        if prompt is None:
            hidden = "Its arguments are unpacked at run time." if "**" in site.arguments else "It has no instruction."
            return None, self._overwritten(site, key) or f"{hidden} To make it editable, pass {key}= a string.", []
        follower = self.follower()
        try:
            pieces = follower.instruction(prompt)
        except NotFollowed as error:
            return None, str(error), []
        spans = [piece.span for piece in pieces if piece.write and piece.span.start < piece.span.end]
        if len(set(spans)) < len(spans):
            return None, f"Its instruction uses the same text twice ({site.call.where}). Write it out.", []
        return Instruction(tuple(self.templated(site, pieces))), self._overwritten(site, key), follower.claims

    def _overwritten(self, site: AgentSite, key: str) -> str | None:
        places = [holder.value for holder in self.later.get(site, []) if holder.key == key]
        # A callback gets the agent as a parameter, so the assignment in it names no agent.
        passed = (value for name, value in site.arguments.items() if name not in self.framework.list_keys)
        values = filter(None, map(self.program.expression, passed))
        callbacks = (value.at(node) for value in values for node in getattr(value.node, "elts", [value.node]))
        functions = filter(None, map(self.program.expression, callbacks))
        for function in (
            found for found in functions if isinstance(found.node, ast.FunctionDef | ast.AsyncFunctionDef)
        ):
            stores = (node for node in function.module.attributes.get(key, ()) if isinstance(node.ctx, ast.Store))
            places += [ref for ref in map(function.at, stores) if function.span.holds(ref.span)]
        if not places:
            return None
        return f"Its {key} is overwritten at {places[0].where}, so an edit would do nothing. Set it in one place."

    def _claims(self, site: AgentSite) -> Iterator[Claim]:
        call, lists = site.call, self.lists[site]
        whole = call.statement.lines if site.target else None
        yield Claim(Part.DECLARATION, whole or call.span)
        gaps = gaps_of(call) if isinstance(call.node, ast.Call) else []
        yield from (Claim(Part.SPACING, gap) for gap in gaps if gap.start < gap.end)
        yield from (Claim(part, found.lines or found.span) for part, found in self.owned(site))
        yield from self._headers(site)
        for key in self.framework.model_keys:
            if key in site.arguments:
                yield Claim(Part.MODEL, _with_keyword(site.arguments[key]).span)
        for holder in filter(lambda holder: holder.editable, lists.holders):
            yield from self._list_claims(holder, lists)
        nested = (other.call.span for other in self.sites.all if other is not site and other.call.path == call.path)
        yield from (Claim(Part.NESTED, span) for span in nested if call.span.holds(span))

    def _headers(self, site: AgentSite) -> Iterator[Claim]:
        """Claim the header of each file that holds nothing but this agent."""
        own = {ref.place: ref for ref in (site.call.statement, *(found for _, found in self.owned(site)))}
        own |= {h.statement.place: h.statement for h in self.lists[site].holders if h.statement and h.editable}
        for root in {ref.path: ref.at(ref.module.tree) for ref in own.values()}.values():
            if all(statement.place in own for statement in code_statements(root)):
                yield from (Claim(Part.DECLARATION, span) for span in header_spans(root))

    def _list_claims(self, holder: AttributeWrite, lists: AgentLists) -> Iterator[Claim]:
        place = holder.statement or _with_keyword(holder.value)
        yield Claim(Part.ROUTES, (place.lines if holder.statement else None) or place.span)
        plain = {link.element.node for link in lists.links if not link.route.fixed}
        node = holder.value.node
        elements = node.elts if isinstance(node, ast.List) and holder.kind != "item" else [node]
        outer = holder.value.parent.node
        positions = outer.args[:-1] if holder.kind == "item" and isinstance(outer, ast.Call) else []
        part = Part.TOOLS if holder.key == self.framework.tools_key else Part.DECLARATION
        for element in (*elements, *(index for index in positions if not isinstance(index, ast.Constant))):
            if element not in plain:
                yield Claim(part, holder.value.at(element).span)

    def _extras(self, site: AgentSite) -> Iterator[str]:
        framework, program, call = self.framework, self.program, site.call
        if isinstance(call.node, ast.Call) and not (
            site.direct and isinstance(call.node.func, ast.Name | ast.Attribute) and program.callee(call)
        ):
            yield f"the constructor {ast.unparse(call.node.func)}"
        if site.target:
            yield from name_clashes(site.target) if isinstance(site.target.node, ast.Name) else [site.target.source]
            annotation = getattr(call.parent.node, "annotation", None)
            yield from [ast.unparse(annotation)] if annotation and not isinstance(annotation, ast.Name) else []
        texts = (framework.name_key, framework.description_key, *framework.label_keys, *framework.instruction_keys)
        editable = {holder.key for holder in self.lists[site].holders if holder.editable and holder.kind == "argument"}
        for key, value in site.arguments.items():
            record = Record.find(program, value) if key in (framework.output_key, framework.input_key) else None
            if key in texts or (record and isinstance(value.node, ast.Name)):
                for part in (value, *self.definitions(value)):
                    inner = Record.find(program, part) if isinstance(part.node, ast.ClassDef) else None
                    yield from inner.code() if inner else code_in(program, part, framework.prompt_helpers)
            elif key not in editable and key not in framework.model_keys:
                yield f"{key}={self._fingerprint(value)}"
        for holder in self.lists[site].holders:
            unplain = (c.span for c in self._list_claims(holder, self.lists[site]) if c.part != Part.ROUTES)
            yield from (f"{holder.key}: {self.project.source(span)}" for span in unplain if holder.editable)

    def _model(self, ref: Ref) -> str:
        """A model argument as comparable text.

        A name counts by its value, so that a new agent may spell out what its neighbour imports.
        """
        name = constant(self.program, ref)
        return self._fingerprint(ref) if name is None else repr(name)

    def _fingerprint(self, ref: Ref) -> str:
        return fingerprint(self.program, [ref, *self.definitions(ref)])


def _with_keyword(value: Ref) -> Ref:
    return value.parent if isinstance(value.parent.node, ast.keyword) else value


def _tool_name(ref: Ref) -> str:
    if isinstance(ref.node, ast.FunctionDef | ast.AsyncFunctionDef):
        return ref.node.name
    return ast.unparse(ref.node.func if isinstance(ref.node, ast.Call) else ref.node).rpartition(".")[2]
