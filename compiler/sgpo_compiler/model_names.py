"""Where a harness names its model, and the patch that names another."""

from __future__ import annotations

import ast
import posixpath
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

from .declaration import Part
from .files import Patch
from .formats.engines import CODE
from .project import Span
from .python.analysis.sources import Sources
from .reading.bystanders import bystander, is_example
from .reading.harness import Harness

_DATA = (".yaml", ".yml", ".toml", ".json", ".jsonc", ".ini", ".cfg", ".env", ".sh", ".prompty", ".prompt", ".md")
_OTHER_CODE = (".go", ".rb", ".rs", ".java", ".kt", ".cs", ".php")
_PROVIDERS = r"(?:[\w.@-]+[/:])*"
_MODEL_WORD = re.compile(r"model|llm|engine|deployment", re.I)
_MEASURING = re.compile(r"judge|grader|grading|scorer|evaluator|(?<![a-z])evals?(?![a-z])|simulat|sim_?user", re.I)
_KEY = re.compile(r"""([\w.-]+)["']?\]?(?:\s*:\s*[\w.\[\] |]+?(?=\s*=))?\s*(?::=|[:=]|:-)\s*\Z""")
_TABLE = re.compile(r"pric(?:e|ing)|costs?\b", re.I)
_NO_MODEL_CALL = re.compile(r"encoding_?for_?model|startswith|endswith|includes|replace|print|log", re.I)
_TO_THE_LEFT = 600


@dataclass(frozen=True)
class Naming:
    """One place that has the model's name as a value."""

    span: Span
    line: int
    source: str
    """That line."""
    left: str = ""
    """Why it is not the harness's, if it is not."""
    loaded: bool = True
    """False in a Python file that nothing of the harness is seen to import."""

    @property
    def place(self) -> str:
        return f"{self.span.file}:{self.line}"


def is_named(model: str, name: str) -> bool:
    """Whether `name` is the model's, with or without a provider before it."""
    return bool(re.fullmatch(_PROVIDERS + re.escape(model), name.strip()))


def namings(harness: Harness, model: str, runners: Collection[str]) -> list[Naming]:
    """`runners` are the files that start the harness. They are protected from edits, and may yet name its model."""
    return list(_Search(harness, model, runners).run())


def renamed(harness: Harness, places: Collection[Naming], model: str) -> Patch:
    return harness.project.spliced((naming.span, model) for naming in places)


class _Search:
    def __init__(self, harness: Harness, model: str, runners: Collection[str]) -> None:
        self._harness, self._project, self._model = harness, harness.project, model
        self._sources = harness.project.shared(Sources)
        self._runners = {path for path in runners if harness.project.has(path)}
        claims = [claim for agent in harness.agents.values() for claim in agent.claims]
        self._own = {claim.span.file for claim in claims} | self._runners
        self._prose = [claim.span for claim in claims if claim.part == Part.INSTRUCTION]
        wired = {key for edge in harness.topology.edges for key in edge}
        self._wired = [claim.span for key in wired & harness.agents.keys() for claim in harness.agents[key].claims]
        """Those of agents that a route joins to others. One of them may be called a judge and be no scorer."""
        self._value = re.compile(rf"(?<![\w.@/-]){_PROVIDERS}({re.escape(model)})(?![\w@/-]|[.:]\w)")

    def run(self) -> Iterator[Naming]:
        paths = [path for path in self._project.paths(*CODE, *_OTHER_CODE, *_DATA, "Dockerfile") if self._is_open(path)]
        for path, text in zip(paths, self._project.read_many(paths), strict=True):
            for found in self._value.finditer(text) if self._model in text else ():
                span = Span(path, *found.span(1))
                key = _declared_as(text, *found.span(), quoted=path.endswith((*CODE, *_OTHER_CODE)))
                owners = " ".join(_owners(text[: span.start]))
                if key is not None and not _TABLE.search(owners) and not any(p.holds(span) for p in self._prose):
                    line = text.count("\n", 0, span.start) + 1
                    measures = _MEASURING.search(f"{key} {owners}") and not any(own.holds(span) for own in self._wired)
                    left = "it is a judge's or a simulated user's" if measures or self._scorer_uses(path, line) else ""
                    loaded = not path.endswith(".py") or path in self._loaded
                    yield Naming(span, line, text.split("\n")[line - 1].strip(), left, loaded)

    def _is_open(self, path: str) -> bool:
        project, settings = self._project, self._project.settings
        if path in self._runners:
            return True
        if settings.protects_file(path) or settings.is_vendored(path):
            return False
        if path in self._own or (path.endswith(".py") and path in self._loaded):
            return True
        apart = bystander(project, path) or is_example(project, path) or re.match(r"docs?/", path)
        return not (apart or path.endswith(".md") or "lock" in posixpath.basename(path))

    @cached_property
    def _loaded(self) -> frozenset[str]:
        return frozenset().union(*(self._sources.loaded_by(path) for path in self._own if path.endswith(".py")))

    def _scorer_uses(self, path: str, line: int) -> bool:
        return any(file == path and first <= line <= last for file, first, last in self._scorers_statements)

    @cached_property
    def _scorers_statements(self) -> set[tuple[str, int, int]]:
        """The top-level statements that the scoring function needs, going by their names."""
        scorer = self._project.settings.scorer
        home = next(filter(self._project.has, scorer.files), None) if scorer else None
        if not (scorer and home):
            return set()
        modules = [module for path in self._sources.loaded_by(home) if (module := self._sources.module(path))]
        statements = [(module.path, statement) for module in modules for statement in module.module.tree.body]
        found, wanted = set(), [(home, scorer.function.partition(".")[0])]
        for file, name in wanted:
            for path, statement in statements:
                if (path == file or (file == "" and path != home)) and name in _defined(statement):
                    found.add((path, statement.lineno, statement.end_lineno or statement.lineno))
                    wanted += [used for used in dict.fromkeys(_used(path, statement)) if used not in wanted]
        return found


def _defined(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return {statement.name}
    nodes = list(ast.walk(statement))
    imported = {node.asname or node.name for node in nodes if isinstance(node, ast.alias)}
    return imported | {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}


def _used(path: str, statement: ast.stmt) -> Iterator[tuple[str, str]]:
    """Each name with its file, or with "" if it may be any other module's."""
    for node in ast.walk(statement):
        if isinstance(node, ast.Name):
            yield path, node.id
        elif isinstance(node, ast.Attribute | ast.alias):
            yield "", node.attr if isinstance(node, ast.Attribute) else node.name


def _declared_as(text: str, start: int, end: int, *, quoted: bool) -> str | None:
    """The words before a name that is given as a value. None in a comment, a sentence, a comparison or a table."""
    quote = text[start - 1 : start]
    if quote and quote in "\"'`" and text[end : end + 1] == quote:
        start, end = start - 1, end + 1
    elif quoted:
        return None
    before, after = text[max(0, start - _TO_THE_LEFT) : start], text[end:].partition("\n")[0].strip()
    line, lead = before.rpartition("\n")[2], before.rstrip()
    if re.search(r"(?:^|\s)(?:#|//)|^\s*(?:/?\*|;)", re.sub(r"""(["'`]).*?\1""", "", line)):
        return None
    if lead.endswith(("==", "!=")) or after.startswith(("==", "!=", "= ", "in ", "not in ")):
        return None
    if not quoted:
        named = (key := _KEY.search(line)) and _MODEL_WORD.search(f"{line} {next(_owners(before), '')}")
        is_whole = not after or after.startswith((",", "}", "#", "\\", "-", '"$'))
        return line if is_whole and ((named and key) or re.search(r"--model[ =]\Z", line)) else None
    if after.startswith(":") and not lead.endswith("?"):
        return None
    if _KEY.search((before if after.startswith(",") else lead.removesuffix("("))[-200:]) or re.search(
        r"(?:\b(?:or|else|return)|\|\||\?\?|[?:]|=>)\Z", lead
    ):
        return line
    call = _enclosing_call(before)
    return None if not call or _NO_MODEL_CALL.search(call) else f"{line} {call}"


def _owners(before: str) -> Iterator[str]:
    """The names of the keys, sections, variables and functions that enclose the end of `before`, innermost first."""
    *above, line = before.split("\n")
    depth = len(line) - len(line.lstrip(" \t-"))
    for other in reversed(above):
        own = len(other) - len(other.lstrip(" \t-"))
        section = re.fullmatch(r"\[+[\w.\"' -]+]+\s*", other)
        if section or (other.strip() and own < depth and not other.lstrip().startswith(("#", "//", ")"))):
            yield other if section else " ".join(re.findall(r"[\w-]+(?=[\"']?\s*[:=(])", other)[:2])
            depth = 0 if section else own
        if section:
            return


def _enclosing_call(before: str) -> str:
    """The name of the function whose arguments are open at the end of `before`, or nothing."""
    depth = 0
    for place in range(len(before) - 1, -1, -1):
        depth += (before[place] in ")]}") - (before[place] in "([{")
        if depth < 0:
            callee = re.search(r"[\w.]+\Z", before[:place]) if before[place] == "(" else None
            return callee[0] if callee and callee[0] not in ("in", "if") else ""
    return ""
