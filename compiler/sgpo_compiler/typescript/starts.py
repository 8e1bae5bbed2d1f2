"""How another module can start an agent, as far as the source tells."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from ..project import Project
from .agents import AgentCall, Reading
from .bindings import names_in_scope, sole_return
from .program import Program, exports
from .source import FUNCTIONS, Ref, source_of

_RUNS = ("run", "generate", "stream", "listen", "question")


@dataclass(frozen=True)
class Parameter:
    name: str
    type: str
    """Its annotation, if it has one."""


@dataclass(frozen=True)
class Start:
    """An export through which an agent can be run."""

    file: str
    export: str
    is_agent: bool
    """The export is the agent, makes it or holds it. Otherwise it is a function that runs the agent."""
    is_made: bool = False
    registered_as: str | None = None
    parameters: tuple[Parameter, ...] = ()
    """Those of a function that have no default."""
    is_unpacked: bool = False
    """The parameters are the keys of one object."""
    is_script: bool = False
    """Importing the file already runs something."""


def start_of(reading: Reading, key: str) -> Start | None:
    site = next(site for site in reading.sites.values() if site.key == key)
    return next(_starts(reading, site), None)


def _starts(reading: Reading, site: AgentCall) -> Iterator[Start]:
    program, module = reading.program, site.call.source.root
    # An agent that is taken from its registry has the storage and the other agents that its tools ask for.
    for registry, known_as, agent in reading.registered:
        home = registry.source.root
        for name, ref in exports(home).items() if agent is site else ():
            if program.value(ref).span == registry.span and not _is_script(reading, home):
                yield Start(home.source.path, name, True, registered_as=known_as)
    path, script = module.source.path, _is_script(reading, module)
    values = {name: program.value(ref) for name, ref in exports(module).items()}
    for name, value in values.items():
        is_made = value.type in FUNCTIONS
        if reading.site_of(value) is site and not (is_made and _required(value)):
            yield Start(path, name, True, is_made=is_made, is_script=script)
    functions = {name: value for name, value in values.items() if value.type in FUNCTIONS}
    for name, function in sorted(functions.items(), key=lambda item: len(_required(item[1])) != 1):
        returned = sole_return(function)
        if site in reading.run_by(function) and not (returned and reading.site_of(returned)):
            yield _function(path, name, function, script)


def exported_functions(project: Project, path: str) -> dict[str, Start]:
    module = source_of(project, path).root
    values = {name: project.shared(Program).value(ref) for name, ref in exports(module).items()}
    return {name: _function(path, name, value, False) for name, value in values.items() if value.type in FUNCTIONS}


def _function(path: str, name: str, function: Ref, is_script: bool) -> Start:
    required = _required(function)
    unpacked = len(required) == 1 and (required[0].field("pattern") or function).type == "object_pattern"
    parameters = _keys(required[0]) if unpacked else tuple(map(_parameter, required))
    return Start(path, name, False, parameters=parameters, is_unpacked=unpacked, is_script=is_script)


def _required(function: Ref) -> list[Ref]:
    listed = function.field("parameters")
    if listed is None:
        return list(filter(None, [function.field("parameter")]))
    return [item for item in listed.children if item.type == "required_parameter" and not item.field("value")]


def _parameter(ref: Ref) -> Parameter:
    return Parameter(ref.word("pattern") or ref.code, ref.word("type").removeprefix(":").strip())


def _keys(parameter: Ref) -> tuple[Parameter, ...]:
    """The keys that an object pattern takes, but for those with a default or that its type marks as optional."""
    pattern, annotation = parameter.field("pattern"), parameter.word("type")
    items = (item for item in (pattern.children if pattern else ()) if item.type != "object_assignment_pattern")
    names = (item.word("key") or item.code for item in items if item.type != "rest_pattern")
    return tuple(Parameter(name, "") for name in names if f"{name}?:" not in annotation)


def _is_script(reading: Reading, module: Ref) -> bool:
    """Whether the top level calls a model, runs an agent or calls a `main`, other than under a condition."""
    skipped = FUNCTIONS | {"if_statement", "class_body"}
    for call in (ref for ref in module.walk(skipping=skipped) if ref.type == "call_expression" and ref.callee):
        site, name = reading.sites.get(call.span), call.method[1] if call.method else call.word("function")
        if (site and not site.is_object) or name in _RUNS:
            return True
        is_statement = not any(outer.type == "variable_declarator" for outer in call.ancestors())
        if (
            is_statement
            and not call.method
            and name in names_in_scope(module)
            and reading.run_by(names_in_scope(module)[name])
        ):
            return True
    return False
