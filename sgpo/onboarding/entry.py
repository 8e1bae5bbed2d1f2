"""Working out, from the source alone, how a harness is started."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from sgpo_compiler import Agent, Files

_PROJECT_FILES = ("pyproject.toml", "setup.py", "requirements.txt")
_STARTS = frozenset({"invoke", "stream", "kickoff", "run_sync"})
_Function = ast.FunctionDef | ast.AsyncFunctionDef


@dataclass(frozen=True)
class EntryPoint:
    """A Python object that starts the harness."""

    cwd: str
    module: str
    name: str
    expression: str
    """How to get the runnable object from the name: `agent`, `(await make())`, `Team().crew()`."""
    is_script: bool
    """Whether importing the module already runs the harness."""


def find_entry(files: Files, agent: Agent) -> EntryPoint | None:
    if not agent.file.endswith(".py"):
        return None
    tree = ast.parse(files.read(agent.file))
    found = next(_starters(tree, agent), None)
    if found and agent.dialect == "google-adk" and (app := next(_apps(files, agent, found[0]), None)):
        return app
    return entry_in(files, agent.file, tree, found) if found else None


def entry_in(files: Files, path: str, tree: ast.Module, found: tuple[str, str]) -> EntryPoint | None:
    """`found` is a name in the file, and the expression that makes the runnable object of it."""
    file = PurePosixPath(path)
    root = _import_root(files, file, tree)
    parts = file.relative_to(root).with_suffix("").parts
    if not all(part.isidentifier() for part in parts):
        return None
    module = ".".join(parts).removesuffix(".__init__")
    return EntryPoint(str(root.parent if root.name == "src" else root), module, *found, runs_on_import(tree))


def _apps(files: Files, agent: Agent, name: str) -> Iterator[EntryPoint | None]:
    """ADK apps, which hold the plugins, that other modules make of the agent that its own module calls `name`."""
    home = PurePosixPath(agent.file.removesuffix("/__init__.py"))
    for path in sorted(files.entries, key=lambda path: (not path.endswith("/agent.py"), path)):
        if not path.endswith(".py") or "test" in PurePosixPath(path).stem.split("_") or b"App(" not in files.read(path):
            continue
        with suppress(SyntaxError):
            tree, scope = ast.parse(files.read(path)), _Scope(agent, strict=True)
            for node in (node for node in tree.body if isinstance(node, ast.ImportFrom) and node.module):
                source = (node.module or "").replace(".", "/")
                source = str(PurePosixPath(path).parents[node.level - 1] / source) if node.level else source
                if home.with_suffix("").match(source):
                    imported = [alias.asname or name for alias in node.names if alias.name == name]
                    scope.holders += imported
                    scope.makers.update(imported)
            scope.read(tree.body if scope.holders else [])
            yield from (entry_in(files, path, tree, (app, app)) for app in scope.apps)


def _starters(tree: ast.Module, agent: Agent) -> Iterator[tuple[str, str]]:
    """Module-level variables that hold the runnable object, then functions and classes that make it."""
    # A file may hold several graphs or crews. One that visibly has the agent goes before any other.
    for strict in (True, False):
        module = _Scope(agent, strict)
        module.read(tree.body)
        yield from ((name, name) for name in reversed(module.holders) if name.isidentifier())
        for node in reversed(tree.body):
            if isinstance(node, _Function) and node.name in module.makers and not _needs_arguments(node):
                yield node.name, _called(node, node.name)
            elif isinstance(node, ast.ClassDef) and agent.dialect != "openai-agents":
                yield from ((node.name, expression) for expression in _from_class(node, module))


def _from_class(node: ast.ClassDef, module: _Scope) -> Iterator[str]:
    methods = {item.name: item for item in node.body if isinstance(item, _Function)}
    if "__init__" in methods and _needs_arguments(methods["__init__"], given=1):
        return
    scope = module.inner()
    scope.strict = module.strict and module.agent.name not in methods
    # Twice, because a method may call one that stands below it.
    scope.read([*methods.values()] * 2, owner="self.")
    for name, method in methods.items():
        if f"self.{name}" in scope.makers and not method.name.startswith("_") and not _needs_arguments(method, given=1):
            is_property = any("property" in ast.unparse(decorator) for decorator in method.decorator_list)
            yield f"{node.name}().{name}" if is_property else _called(method, f"{node.name}().{name}")
    if "__init__" in methods:
        scope.read(methods["__init__"].body)
        yield from (f"{node.name}(){name[4:]}" for name in reversed(scope.holders) if name.startswith("self."))


@dataclass
class _Scope:
    """Follows the runnable object (a compiled graph, a crew, or else the agent itself) through names and returns."""

    agent: Agent
    strict: bool
    holders: list[str] = field(default_factory=list)
    makers: set[str] = field(default_factory=set)
    builders: set[str] = field(default_factory=set)
    """Names of graphs that have the agent and are not compiled yet."""
    texts: dict[str, object] = field(default_factory=dict)
    apps: list[str] = field(default_factory=list)
    """The holders that are ADK apps."""

    def inner(self) -> _Scope:
        return _Scope(self.agent, self.strict, [*self.holders], {*self.makers}, {*self.builders}, {**self.texts})

    def read(self, body: Sequence[ast.AST], owner: str = "") -> bool:
        """Take note of these statements, and say whether they return the object."""
        returns = False
        for node in _statements(body):
            if isinstance(node, _Function):
                returned = (part.value for part in _statements(node.body) if isinstance(part, ast.Return))
                named = node.name == self.agent.name and any(self._is_agent(value) for value in returned)
                if named or self.inner().read(node.body):
                    self.makers.add(owner + node.name)
            elif isinstance(node, ast.Return):
                returns = returns or self._holds(node.value)
            elif isinstance(node, ast.Assign | ast.AnnAssign):
                self._assign(ast.unparse(node.targets[0] if isinstance(node, ast.Assign) else node.target), node.value)
            elif isinstance(node, ast.Expr) and isinstance(call := node.value, ast.Call) and self._mentions(call):
                self.builders.add(ast.unparse(call.func).removesuffix(".add_node"))
        return returns

    def _assign(self, name: str, value: ast.expr | None) -> None:
        if isinstance(value, ast.Constant):
            self.texts[name] = value.value
        # ADK itself starts `root_agent`, whose name may be a constant from elsewhere.
        named = name.removeprefix("self.") == self.agent.name or (name == "root_agent" and not self.strict)
        if _callee(value) in ("create_supervisor", "create_swarm") and value and (named or self._mentions(value)):
            self.builders.add(name)
        elif self._holds(value) or (named and self._is_agent(value)):
            self.holders.append(name)
            self.apps += [name] if _callee(value) == "App" else []

    def _is_agent(self, value: ast.expr | None) -> bool:
        """Whether this can be the runnable object, given that it goes by the agent's name."""
        return isinstance(value, ast.Call) and self.agent.dialect not in ("langgraph", "crewai")

    def _holds(self, value: ast.expr | None) -> bool:
        if isinstance(value, ast.Await):
            return self._holds(value.value)
        if not isinstance(value, ast.Call):
            return value is not None and ast.unparse(value) in self.holders
        callee, receiver = _callee(value), value.func.value if isinstance(value.func, ast.Attribute) else None
        if ast.unparse(value.func) in self.makers or (callee == "with_config" and self._holds(receiver)):
            return True
        if callee == "App" and self.agent.dialect == "google-adk":
            return any(self._holds(keyword.value) for keyword in value.keywords if keyword.arg == "root_agent")
        if self.agent.dialect == "crewai":
            return callee == "Crew" and (not self.strict or self._mentions(value))
        if callee == "compile" and receiver and self.agent.dialect.startswith("langgraph"):
            ours = ast.unparse(receiver) in self.builders or self._mentions(receiver)
            return ours or (not self.strict and ast.unparse(receiver) != "re")
        names = [*value.args[:1], *(keyword.value for keyword in value.keywords if keyword.arg == "name")]
        named = any(self._text(name) == self.agent.name for name in names)
        return named and self._is_agent(value) and any(word in callee.lower() for word in ("agent", "workflow"))

    def _text(self, node: ast.expr) -> object:
        return node.value if isinstance(node, ast.Constant) else self.texts.get(ast.unparse(node))

    def _mentions(self, node: ast.expr) -> bool:
        parts = (part for part in ast.walk(node) if isinstance(part, ast.Name | ast.Constant))
        return any(
            (part.id if isinstance(part, ast.Name) else part.value) in (self.agent.name, *self.holders)
            for part in parts
        )


def _statements(body: Sequence[ast.AST]) -> Iterator[ast.AST]:
    """The statements that run in one scope, without those that run only in a main script."""
    for node in body:
        if isinstance(node, ast.If) and "__name__" in ast.unparse(node.test):
            continue
        yield node
        if not isinstance(node, _Function | ast.ClassDef):
            yield from _statements([part for part in ast.iter_child_nodes(node) if isinstance(part, ast.stmt)])


def _callee(value: ast.expr | None) -> str:
    function = value.func if isinstance(value, ast.Call) else None
    function = function.value if isinstance(function, ast.Subscript) else function
    return ast.unparse(function).rpartition(".")[2] if function else ""


def _called(function: _Function, name: str) -> str:
    return f"(await {name}())" if isinstance(function, ast.AsyncFunctionDef) else f"{name}()"


def _needs_arguments(function: _Function, given: int = 0) -> bool:
    arguments = function.args
    required = len(arguments.posonlyargs + arguments.args) - len(arguments.defaults)
    return required > given or None in arguments.kw_defaults


def runs_on_import(tree: ast.Module, starts: Collection[str] = _STARTS) -> bool:
    values = (part for node in _statements(tree.body) for part in ast.iter_child_nodes(node))
    outside = (part for part in values if isinstance(part, ast.expr) and not isinstance(part, ast.Lambda))
    calls = (call for part in outside for call in ast.walk(part) if isinstance(call, ast.Call))
    return any(_callee(call) in starts or ast.unparse(call.func) in ("input", "asyncio.run") for call in calls)


def _import_root(files: Files, file: PurePosixPath, tree: ast.Module) -> PurePosixPath:
    """The folder from which the file is imported: where its own imports resolve, else above its outermost package."""
    imported = {alias.name for node in ast.walk(tree) if isinstance(node, ast.Import) for alias in node.names}
    imported |= {node.module or "" for node in ast.walk(tree) if isinstance(node, ast.ImportFrom) and not node.level}
    paths = [name.replace(".", "/") + ending for name in imported for ending in (".py", "/__init__.py")]
    # A relative import needs as many packages above the file as it has dots.
    levels = max((node.level for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)), default=0)
    # From its own folder, a file such as agents.py would hide the library that it imports.
    hides = file.stem in {name.partition(".")[0] for name in imported}
    folders = file.parents[max(levels, hides) :]
    for folder in folders:
        if any(str(folder / path) in files.entries and folder / path != file for path in paths):
            return folder
    for folder in folders:
        project = any(str(folder / name) in files.entries for name in _PROJECT_FILES)
        if project or folder.name == "src" or not folder.name.isidentifier():
            return folder
    return file.parents[-1]
