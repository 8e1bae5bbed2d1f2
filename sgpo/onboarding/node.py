"""The replay of a TypeScript or JavaScript agent: its runner, the command for that, and what installs its packages."""

from __future__ import annotations

import posixpath
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from sgpo.errors import InputError
from sgpo.onboarding.templates import render
from sgpo_compiler import Agent, Graph, suggest
from sgpo_compiler.project import Project
from sgpo_compiler.typescript import SUFFIXES
from sgpo_compiler.typescript.dialect import FrameworkDialect
from sgpo_compiler.typescript.modules import folders_above, json_object, settings_in

if TYPE_CHECKING:
    from sgpo_compiler.typescript.starts import Parameter, Start

_INSTALLERS = {
    "package-lock.json": "npm ci",
    "npm-shrinkwrap.json": "npm ci",
    "pnpm-lock.yaml": "pnpm install --frozen-lockfile",
    "yarn.lock": "yarn install --frozen-lockfile",
    "bun.lock": "bun install --frozen-lockfile",
    "bun.lockb": "bun install --frozen-lockfile",
}
_OWN_TSX = ".sgpo-tsx"
"""Apart from the project's packages, which npm would rearrange if another program installed them."""
_LINKED = ("file:", "link:", "workspace:", "portal:")
_BUILDS = ("preinstall", "install", "postinstall")


@dataclass(frozen=True)
class NodeReplay:
    cwd: str
    runner: str
    """The name of its file."""
    source: str
    table: dict[str, Any]
    """The keys of `[replay]`."""
    to_do: tuple[str, ...]


@dataclass(frozen=True)
class Export:
    """A function of a TypeScript or JavaScript file."""

    id: str
    start: Start


def named_export(graph: Graph, given: str) -> Export | None:
    """`given` is `FILE:NAME`. None if the file is of another language."""
    path, _, name = given.rpartition(":")
    path, project = posixpath.normpath(path), graph.harness.project
    if not path.endswith(SUFFIXES):
        return None
    if not project.has(path):
        raise InputError(f"--function {given} names no file here. Give it as FILE:NAME, such as src/app.ts:answer.")
    from sgpo_compiler.typescript.starts import exported_functions

    functions = exported_functions(project, path)
    if name not in functions:
        raise InputError(f"{path} exports no function {name!r}. {suggest(name, functions)}")
    return Export(f"{path}:{name}", functions[name])


def node_replay(graph: Graph, first: object) -> NodeReplay | None:
    """None unless what gets the task is a function in TypeScript, or an agent of one of its frameworks."""
    harness = graph.harness
    if isinstance(first, Export):
        return _replay(harness.project, first.start, first.id, first.start.file, "")
    dialect = harness.dialects[first.dialect] if isinstance(first, Agent) else None
    reading = dialect.reading(harness.project) if isinstance(dialect, FrameworkDialect) else None
    if reading is None or not isinstance(first, Agent):
        return None
    from sgpo_compiler.typescript.starts import start_of

    start = start_of(reading, harness.require(first.id).key)
    return _replay(harness.project, start, first.id, start.file if start else first.file, first.dialect)


def _replay(project: Project, start: Start | None, name: str, file: str, framework: str) -> NodeReplay:
    home = next((folder for folder in folders_above(file) if project.has(posixpath.join(folder, "package.json"))), "")
    # With its harness's suffix the runner has its module format, and so shares its copy of the framework.
    runner = "sgpo_runner" + posixpath.splitext(file)[1].removesuffix("x")
    argument, missing = _argument(start, name, file)
    source = render(
        "node.ts",
        framework=framework,
        start=start,
        module="./" + posixpath.relpath(file, home or "."),
        argument=argument,
        missing=missing,
    )
    to_do = [f"{missing} Then remove the line that throws in {runner}."] if missing else []
    if start and start.is_script:
        to_do.append(f"{file} starts the harness when it is imported. Move that to another file.")
    if argument.startswith("asRequest"):
        to_do.append(f"{runner} posts `messages` and `prompt` to {file}, with no session. Add what else it needs.")
    if not project.has(posixpath.join(home, "package.json")):
        to_do.append("Commit a package.json that lists the harness's packages. replay.setup installs them.")
    return NodeReplay(home or ".", runner, source, _commands(project, home, runner), tuple(to_do))


def _argument(start: Start | None, name: str, file: str) -> tuple[str, str]:
    """What the runner passes to a function, and what the user must do if sgpo cannot tell."""
    if start is None:
        return "", f"Export {name} from {file}, or a function that runs it, and have answer() start it."
    if start.is_agent:
        return "", ""
    given = [f"{p.name}: " * start.is_unpacked + _value(p) for p in start.parameters]
    argument = f"{{ {', '.join(given)} }}" if start.is_unpacked else ", ".join(given)
    names = ", ".join(parameter.name for parameter in start.parameters) or "no argument"
    return argument, "" if len(given) == 1 else f"{start.export}() takes {names}. Have answer() give it the task."


def _value(parameter: Parameter) -> str:
    if re.fullmatch(r"(?:Next)?Request", parameter.type) or (
        parameter.name in ("req", "request") and not parameter.type
    ):
        return "asRequest(history)"
    if "UIMessage" in parameter.type:
        return "history.map(asUIMessage)"
    return "history" if re.search("messages|history", parameter.name, re.I) else "textOf(history)"


def _commands(project: Project, home: str, runner: str) -> dict[str, Any]:
    folders = folders_above(posixpath.join(home, runner))
    locks = ((folder, name) for folder in folders for name in _INSTALLERS if project.has(posixpath.join(folder, name)))
    root, lock = next(locks, (home, ""))
    manifests = [settings_in(project, posixpath.join(folder, "package.json")) for folder in (home, root)]
    if root != home and not (manifests[1].get("workspaces") or lock == "pnpm-lock.yaml"):
        root, lock, manifests = home, "", manifests[:1]
    kinds = ("dependencies", "devDependencies")
    needs = {
        name: str(spec) for found in manifests for kind in kinds for name, spec in json_object(found, kind).items()
    }
    setup = _INSTALLERS.get(lock, "npm install --no-package-lock")
    setup = setup if root == home else f"(cd {posixpath.relpath(root or '.', home)} && {setup})"
    if runner.endswith(".mjs") or (runner.endswith(".js") and manifests[0].get("type") == "module"):
        command = f"node {runner}"
    elif "tsx" in needs:
        command = f"node --import tsx {runner}"
    else:
        setup += f" && npm install --prefix {_OWN_TSX} tsx@4"
        command = f"{_OWN_TSX}/node_modules/.bin/tsx {runner}"
    # What is linked or built from the repository's own code must be each snapshot's own.
    is_own = root != home or "workspaces" in manifests[0] or any(spec.startswith(_LINKED) for spec in needs.values())
    is_own |= any(script in json_object(manifests[0], "scripts") for script in _BUILDS)
    inputs = [f"/{posixpath.join(home, name)}" for name in ("package.json", lock, ".npmrc") if name]
    return {"command": command, "setup": setup} | ({} if is_own else {"setup_inputs": inputs})
