"""Finding deep agents and their subagents, which are plain dicts more often than calls."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from dataclasses import replace

from ...project import PerFile
from ...python.analysis.constants import constant
from ...python.analysis.program import Program, dict_entries
from ...python.analysis.ref import Ref
from ...python.analysis.sites import AgentSite, AgentSites
from ...python.framework import LANGCHAIN_TOOLS, Framework
from .stored import StoredSubagent, stored_entries

_MAKERS = frozenset(
    f"deepagents.{module}{name}"
    for module in ("", "graph.")
    for name in ("create_deep_agent", "async_create_deep_agent")
)
_SPECS = frozenset(
    f"deepagents.{module}{name}"
    for module in ("", "middleware.", "middleware.subagents.", "middleware.async_subagents.", "sub_agent.", "types.")
    for name in ("SubAgent", "CompiledSubAgent", "CustomSubAgent", "AsyncSubAgent")
)
FRAMEWORK = Framework(
    constructors=_MAKERS | _SPECS,
    instruction_keys=("system_prompt", "instructions", "prompt"),
    description_key="description",
    output_key="response_format",
    model_keys=("model", "model_settings", "url", "graph_id"),
    tool_style=replace(
        LANGCHAIN_TOOLS, built_in=("ls", "read_file", "write_file", "edit_file", "glob", "grep", "write_todos", "task")
    ),
    route_key="subagents",
)
GRAPH_KEYS = ("runnable", "graph", "graph_id")
"""A subagent with one of these is built elsewhere, instruction and all."""
_KEYS = {
    *("name", "description", "system_prompt", "prompt", "tools", "response_format", "middleware", "interrupt_on"),
    *("skills", "permissions", "mode", "headers", *FRAMEWORK.model_keys, *GRAPH_KEYS),
}
_WRAPPERS = {"SystemMessage": "content", "ToolStrategy": "schema", "ProviderStrategy": "schema"}
_SPEC_KEY = re.compile(r"""["'](?:system_prompt|prompt|runnable|graph_id)["']\s*:|\bdict\(\s*name=""")
_may_hold_spec = PerFile(lambda text: "description" in text and bool(_SPEC_KEY.search(text)), 100_000)


class DeepSites(AgentSites):
    def __init__(self, program: Program) -> None:
        super().__init__(program, FRAMEWORK)
        for site in self.all:
            match site.call.statement.node:
                case ast.Assign(targets=[ast.Name(id=name)], value=ast.Call(func=ast.Attribute(value=site.call.node))):
                    # As in `agent = create_deep_agent(...).with_config(...)`.
                    site.name = constant(program, site.arguments.get("name")) or name
        self.stored: dict[AgentSite, StoredSubagent] = {}
        self.all = [instance for site in self.all for instance in list(self._looped(site)) or [site]]

    def _looped(self, site: AgentSite) -> Iterator[AgentSite]:
        prompt = site.arguments.get("system_prompt") or site.arguments.get("prompt")
        for number, entry in enumerate(stored_entries(self.program, prompt) if prompt else ()):
            instance = replace(site, name=entry.name, key=f"{site.key}::{number}")
            self.stored[instance] = entry
            self._by_place[site.call.place] = instance
            yield instance

    def is_main(self, site: AgentSite) -> bool:
        """Whether it is made by `create_deep_agent`. Only such an agent has subagents."""
        return "subagents" in site.arguments or "description" not in site.arguments

    def _roots(self) -> list[Ref]:
        roots = {root.path: root for root in super()._roots()}
        project = self.program.project
        # A file of subagents imports nothing from the framework.
        for path in project.paths(".py") if roots else ():
            if _may_hold_spec(project, path) and project.settings.searches(path):
                roots |= {path: root} if (root := self.program.sources.module(path)) else {}
        return [roots[path] for path in sorted(roots)]

    def _in(self, root: Ref) -> Iterator[AgentSite]:
        found = list(super()._in(root))
        statements = (root.module.parent[alias] for alias in root.module.aliases)
        imported = any("deepagents" in ast.unparse(statement) for statement in statements)
        for spec in map(root.at, filter(_is_dict, root.module.parent)):
            arguments = self._arguments(spec)
            if not {"name", "description"} <= arguments.keys():
                continue
            familiar = "system_prompt" in arguments or arguments.keys() - {"**"} <= _KEYS
            current = bool(arguments.keys() & {"system_prompt", "runnable", "graph_id"})
            older = bool(arguments.keys() & {"prompt", "graph"}) and "agent" in (root.path + root.module.text).lower()
            if (current and imported) or (familiar and (current or older)):
                named = imported or constant(self.program, arguments["name"])
                found += self._instances(spec) or ([AgentSite(spec, arguments, spec.node)] if named else [])
        own = (site for site in found if not self._wrapped_agent(site.arguments))
        yield from sorted(own, key=lambda site: site.call.span)

    def _arguments(self, call: Ref) -> dict[str, Ref]:
        arguments = self._entries(call, 0) if isinstance(call.node, ast.Dict) else super()._arguments(call)
        passed = getattr(call.node, "args", [])
        if passed and not any(isinstance(node, ast.Starred) for node in passed):
            # The first releases took (tools, instructions, model, subagents).
            first = self.program.expression(call.at(passed[0]))
            listed = isinstance(first.node if first else None, ast.List) or "tool" in call.at(passed[0]).source.lower()
            order = ("tools", "instructions", "model", "subagents") if listed else ("model", "tools")
            arguments.pop("**", None)
            arguments = dict(zip(order, map(call.at, passed), strict=False)) | arguments
        return {key: self._unwrapped(value) for key, value in arguments.items()}

    def _entries(self, spec: Ref, depth: int) -> dict[str, Ref]:
        assert isinstance(spec.node, ast.Dict)
        arguments: dict[str, Ref] = {}
        for key, value in zip(spec.node.keys, spec.node.values, strict=True):
            spread = None if key or depth > 4 else self.program.expression(spec.at(value))
            if spread and isinstance(spread.node, ast.Dict):
                arguments |= self._entries(spread, depth + 1)
            else:
                arguments[str(key.value) if isinstance(key, ast.Constant) else "**"] = spec.at(value)
        return arguments

    def _unwrapped(self, value: Ref) -> Ref:
        callee = self.program.callee(value)
        keyword = _WRAPPERS.get(callee.rpartition(".")[2]) if callee.startswith("langchain") else None
        return (value.argument(keyword, 0) if keyword else None) or value

    def _wrapped_agent(self, arguments: dict[str, Ref]) -> Ref | None:
        """The deep agent that a compiled subagent merely gives a name to."""
        graph = arguments.get("runnable") or arguments.get("graph")
        made = self.program.result(graph)
        return graph if made and self.program.callee(made) in _MAKERS else None

    def of(self, ref: Ref | None, depth: int = 0) -> AgentSite | None:
        site, spec = super().of(ref, depth), self.program.result(ref)
        if site or spec is None or depth > 8:
            return site
        if self.program.callee(spec) in _SPECS:
            return self.of(self._wrapped_agent(self._arguments(spec)), depth + 1)
        return self.of(self._wrapped_agent({str(key): value for key, value in dict_entries(spec).items()}), depth + 1)


def _is_dict(node: ast.AST) -> bool:
    match node:
        case ast.Dict(keys=[_, _, *_]) | ast.Call(func=ast.Name(id="dict"), args=[], keywords=[_, _, *_]):
            return True
    return False
