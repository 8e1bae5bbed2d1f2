"""Settings in Python code: the literal that an argument gets its value from."""

from __future__ import annotations

import ast
import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from ...coordinates import Coordinate
from ...objects import ObjectDeclaration
from ...project import Splice
from ...values import LIMIT, Values
from ..analysis.functions import qualified_name
from ..analysis.overwrites import overwrite_of
from ..analysis.ref import Ref
from ..analysis.sites import AgentSite
from ..analysis.trails import value_chain
from .tools import ToolIndex

_MEASURES = {"tokens": LIMIT, "messages": LIMIT, "fraction": Values(float, 0.01, 1)}


@dataclass(frozen=True)
class Knob:
    """Describes one setting that a framework takes."""

    coordinate: Coordinate
    values: Values
    label: str = ""
    """Its name, where the keyword alone says too little."""
    names_tools: bool = False
    """The agent's tools are among the choices."""
    run_wins: bool = False
    """A value that is passed to the run replaces the agent's own."""


@dataclass
class _Setting:
    value: Ref
    label: str
    knob: Knob
    uses: list[Ref] = field(default_factory=list)
    sites: list[AgentSite] = field(default_factory=list)
    own: bool = True
    reason: str | None = None


class Knobs:
    """Collects the settings that are passed to agents."""

    def __init__(self, tools: ToolIndex) -> None:
        self._tools, self._program = tools, tools.program
        self._found: dict[object, _Setting] = {}

    def add(self, passed: Ref, key: str, knob: Knob, site: AgentSite | None, *, own: bool) -> None:
        """Record a setting's argument.

        `own`: it is passed to the agent's constructor, and not to a call that runs the agent.
        """
        steps = value_chain(self._program, passed)
        value, label = steps[-1], knob.label or key
        match value.node:
            case ast.Constant(value=None):
                return
            case ast.Tuple(elts=[ast.Constant(value=str(unit)), amount]) if unit in _MEASURES:
                measured = Knob(knob.coordinate, _MEASURES[unit], f"{label}_{unit}")
                self.add(value.at(amount), key, measured, site, own=own)
                return
            case ast.List(elts=[ast.Tuple(), *_] as measures):
                for measure in measures:
                    self.add(value.at(measure), key, knob, site, own=own)
                return
        setting = self._found.setdefault(value.place, _Setting(value, label, knob))
        setting.uses += steps
        setting.sites += [site] if site and site not in setting.sites else []
        setting.own &= own
        overwrite = next(filter(None, (overwrite_of(self._program, step) for step in steps)), None)
        if setting.label != label:
            setting.reason = f"One constant sets both {setting.label} and {label} ({value.where}). Give each its own."
        elif place := overwrite or (self._later_assignment(site, key, passed) if site and own else None):
            setting.reason = f"It is overwritten at {place.where}, so an edit would do nothing. Set it once."

    def _later_assignment(self, site: AgentSite, key: str, passed: Ref) -> Ref | None:
        """Where code later overwrites the setting, as in `agent.model_settings.tool_choice = ...`."""
        for name in (key, "model_settings") if key not in site.arguments else (key,):
            for node in site.call.module.attributes.get(name, ()):
                owner = node.value.value if isinstance(node.value, ast.Attribute) else node.value
                assigns = isinstance(node.ctx, ast.Store) and not site.call.at(node).statement.span.holds(passed.span)
                if assigns and self._tools.reading.sites.of(site.call.at(owner)) is site:
                    return site.call.at(node)
        return None

    def objects(self) -> Iterator[ObjectDeclaration]:
        seen: Counter[str] = Counter()
        for setting in sorted(self._found.values(), key=lambda setting: setting.value.span):
            value, sites = setting.value, setting.sites
            name = f"{sites[0].name}.{setting.label}" if setting.own and len(sites) == 1 else setting.label
            key = f"setting::{value.path}::{qualified_name(value, setting.label)}::{sites[0].key if sites else ''}"
            seen[key] += 1
            listed = ObjectDeclaration("setting", f"{key}::{seen[key]}", name, setting.knob.coordinate, value.span)
            yield self._valued(replace(listed, agents=tuple(site.key for site in sites)), setting)

    def _valued(self, listed: ObjectDeclaration, setting: _Setting) -> ObjectDeclaration:
        value, values = setting.value, setting.knob.values
        try:
            current = ast.literal_eval(value.node)
        except (ValueError, TypeError):
            current = None
        if not values.has_type(current):
            fix = "Pass one, or a constant."
            return replace(listed, text="null", reason=f"Its value is not a plain literal ({value.where}). {fix}")
        if setting.knob.names_tools and setting.sites:
            called = [[self._tools.called(found) for _, _, found in self._tools.held[site]] for site in setting.sites]
            common = (name for name in called[0] if all(name in names for names in called))
            values = replace(values, choices=(*values.choices, *common))
        reason = setting.reason or self._overridden(setting) or self._read_by_protected_code(setting)
        if values.type in (str, list) and not set(values.choices) - {current if isinstance(current, str) else ""}:
            reason = reason or "sgpo knows no other value for it."
        return replace(
            listed,
            text=json.dumps(current),
            spans=(value.span,),
            write=lambda new: [_written(value, json.loads(new))],
            reason=reason,
            values=values,
        )

    def _overridden(self, setting: _Setting) -> str | None:
        runs = [other for other in self._found.values() if other.label == setting.label and not other.own]
        winners = [next((run for run in runs if site in run.sites), None) for site in setting.sites]
        if setting.knob.run_wins and setting.own and all(winners) and (winner := next(iter(winners), None)):
            return f"The run's {setting.label} replaces it ({winner.value.where}), so an edit would do nothing."
        return None

    def _read_by_protected_code(self, setting: _Setting) -> str | None:
        """Why the setting is locked, if protected code such as the scorer reads its constant too."""
        settings, passed = self._program.project.settings, {use.place for use in setting.uses}
        for binding in map(self._program.definition, setting.uses):
            named = isinstance(binding, Ref) and isinstance(binding.node, ast.Name)
            for use in self._program.references(binding) if isinstance(binding, Ref) and named else ():
                judges = settings.protects_file(use.path) and not settings.is_test(use.path)
                if judges and use.place not in passed and not isinstance(use.node, ast.alias):
                    return f"{use.where}, which is protected, reads it too. Give that code a constant of its own."
        return None


def _written(old: Ref, value: object) -> Splice:
    if isinstance(value, str | list) and "'" not in old.source:
        source = json.dumps(value, ensure_ascii=False)
        return old.span, source if ast.literal_eval(source) == value else repr(value)
    return old.span, repr(value)
