"""Working out, from the source alone, how a harness is started."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from sgpo_compiler import Agent, Files

_PROJECT_FILES = ("pyproject.toml", "setup.py", "requirements.txt")


@dataclass(frozen=True)
class Entry:
    """A Python object that starts the harness."""

    cwd: str
    module: str
    name: str
    call: str
    """What must follow the name to get the runnable object: nothing, `()`, or a crew's `().crew()`."""


def find_entry(files: Files, agent: Agent) -> Entry | None:
    if not agent.file.endswith(".py"):
        return None
    tree = ast.parse(files.read(agent.file))
    found = next(_starters(tree, agent), None)
    if found is None:
        return None
    file = PurePosixPath(agent.file)
    root = _import_root(files, file, tree)
    module = ".".join(file.relative_to(root).with_suffix("").parts).removesuffix(".__init__")
    return Entry(str(root.parent if root.name == "src" else root), module, *found)


def _starters(tree: ast.Module, agent: Agent) -> Iterator[tuple[str, str]]:
    """Module-level variables that hold the runnable object, then functions and classes that make it."""
    makers: dict[str, str] = {}
    for node in tree.body:
        if isinstance(node, ast.FunctionDef) and _makes(node, agent) and not _needs_arguments(node):
            makers[node.name] = "()"
        elif isinstance(node, ast.ClassDef) and agent.dialect == "crewai":
            for item in node.body:
                if isinstance(item, ast.FunctionDef) and _makes(item, agent):
                    makers[node.name] = f"().{item.name}()"
    for node in reversed(tree.body):
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value is not None:
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            if isinstance(target, ast.Name) and (_makes(node.value, agent) or target.id == agent.name):
                yield target.id, ""
    yield from makers.items()


def _makes(node: ast.AST, agent: Agent) -> bool:
    """Whether this code builds what is run: a compiled graph, a crew, or else the agent itself."""
    for call in (child for child in ast.walk(node) if isinstance(child, ast.Call)):
        callee = ast.unparse(call.func)
        if callee.endswith(".compile") and callee != "re.compile" and agent.dialect == "langgraph":
            return True
        if agent.dialect == "crewai":
            if callee.rpartition(".")[2] == "Crew":
                return True
            continue
        names = [*call.args[:1], *(keyword.value for keyword in call.keywords if keyword.arg == "name")]
        named = any(isinstance(name, ast.Constant) and name.value == agent.name for name in names)
        if named and "agent" in callee.lower():
            return True
    return False


def _needs_arguments(function: ast.FunctionDef) -> bool:
    arguments = function.args
    return len(arguments.posonlyargs + arguments.args) > len(arguments.defaults) or None in arguments.kw_defaults


def _import_root(files: Files, file: PurePosixPath, tree: ast.Module) -> PurePosixPath:
    """The folder from which the file is imported: where its own imports resolve, else above its outermost package."""
    imported = {alias.name for node in ast.walk(tree) if isinstance(node, ast.Import) for alias in node.names}
    imported |= {node.module or "" for node in ast.walk(tree) if isinstance(node, ast.ImportFrom) and not node.level}
    paths = [name.replace(".", "/") + ending for name in imported for ending in (".py", "/__init__.py")]
    for folder in file.parents:
        if any(str(folder / path) in files.entries and folder / path != file for path in paths):
            return folder
    for folder in file.parents:
        project = any(str(folder / name) in files.entries for name in _PROJECT_FILES)
        if project or folder.name == "src" or not folder.name.isidentifier():
            return folder
    return file.parents[-1]
