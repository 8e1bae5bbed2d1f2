"""One parsed Python file: positions, parents and scopes. It depends on the text alone, so it can be cached."""

from __future__ import annotations

import ast
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Any, cast

from ...project import newline_of

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
# Atomic groups, since Python 3.11.2 mismatches a possessive repeat that holds a lookahead.
STRING = (
    r"'''(?>(?:[^'\\]|\\.|'(?!''))*)'''"
    r'|"""(?>(?:[^"\\]|\\.|"(?!""))*)"""'
    r"|'(?:[^'\\\n]|\\\r\n|\\.)*+'"
    r'|"(?:[^"\\\n]|\\\r\n|\\.)*+"'
)
_SCOPES = (ast.Module, ast.ClassDef, *FUNCTIONS, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_CLOSING = re.compile(r"(?:\s|#.*+)*+\)")
_COMMENT_OR_STRING = re.compile(rf"({STRING})|#.*")
_CODING = re.compile(r"\A(?:[^\n]*\n)?[ \t]*#[^\n]*?coding[:=][ \t]*(?!utf-?8)([-\w.]+)", re.I)


def parse_quietly(text: str, mode: str = "exec") -> ast.AST:
    """Parse without warnings, such as those about the user's invalid escapes."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(text, mode=mode)


def parse(text: str) -> Module | str:
    """The module, or why it cannot be read."""
    tree = _tree(text)
    return tree if isinstance(tree, str) else Module(text, tree)


def error_in(text: str) -> str | None:
    """Why the text cannot be read, if it cannot. This is much cheaper than `parse`."""
    tree = _tree(text)
    return tree if isinstance(tree, str) else None


def _tree(text: str) -> ast.Module | str:
    if coding := _CODING.match(text):
        return f"it is declared as {coding[1]}. Convert it to UTF-8."
    try:
        return cast(ast.Module, parse_quietly(text.removeprefix("\ufeff")))
    except UnicodeError:
        return "it is not UTF-8. Convert it."
    except SyntaxError as error:
        return f"line {error.lineno}: {error.msg}."
    except (ValueError, RecursionError, MemoryError) as error:
        return f"{error}."


class Module:
    """A parsed Python file, indexed by parent, name and scope."""

    def __init__(self, text: str, tree: ast.Module) -> None:
        self.text, self.tree = text, tree
        self.newline = newline_of(text)
        self.padding = "" if text.endswith("\n") or not text.strip("\ufeff") else self.newline
        self._starts = [int(text.startswith("\ufeff")), *(match.end() for match in re.finditer(r"\r\n?|\n", text))]
        self.parent: dict[ast.AST, ast.AST] = {}
        self.calls: list[ast.Call] = []
        self.aliases: list[ast.alias] = []
        self.uses: defaultdict[str, list[ast.Name]] = defaultdict(list)
        self.attributes: defaultdict[str, list[ast.Attribute]] = defaultdict(list)
        self._bindings: dict[tuple[ast.AST, str], list[ast.AST]] = {}
        self._resolved: dict[tuple[str, ast.AST], ast.AST | None] = {}
        self._reads: dict[ast.AST, list[ast.AST]] = {}
        self._index()

    def _index(self) -> None:
        bound: list[tuple[str, ast.AST]] = []
        declared: list[ast.Global] = []
        stack: list[ast.AST] = [self.tree]
        while stack:
            node = stack.pop()
            children = list(ast.iter_child_nodes(node))
            self.parent.update(dict.fromkeys(children, node))
            stack += reversed(children)
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
                self.uses[node.id].append(node)
            elif isinstance(node, ast.Call):
                self.calls.append(node)
            elif isinstance(node, ast.Attribute):
                self.attributes[node.attr].append(node)
            elif isinstance(node, ast.Global):
                declared.append(node)
            elif name := bound_name(node):
                bound.append((name, node))
                if isinstance(node, ast.alias):
                    self.aliases.append(node)
        shared = {(self.scope(node), name) for node in declared for name in node.names}
        for name, node in bound:
            scope, parent = self.scope(node), self.parent[node]
            if not (isinstance(parent, ast.AnnAssign) and parent.value is None):
                self._bindings.setdefault((self.tree if (scope, name) in shared else scope, name), []).append(node)
        self.names = {name for name, _ in bound} | set(self.uses)

    def start(self, node: ast.AST) -> int:
        return self._offset(cast(Any, node).lineno, cast(Any, node).col_offset)

    def end(self, node: ast.AST) -> int:
        return self._offset(cast(Any, node).end_lineno, cast(Any, node).end_col_offset)

    def _offset(self, line: int, column: int) -> int:
        start = self._starts[line - 1]
        head = self.text[start : start + column]
        return start + (column if head.isascii() else len(head.encode()[:column].decode(errors="ignore")))

    def line(self, offset: int) -> tuple[int, int]:
        """The bounds of the line at `offset`. A last line without a line end counts as if it had one."""
        end = self.text.find("\n", offset) + 1 or len(self.text) + len(self.padding)
        return max(self.text.rfind("\n", 0, offset) + 1, self._starts[0]), end

    def indent(self, offset: int) -> str:
        line = self.text[self.line(offset)[0] : offset + 1]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def lines(self, statement: ast.AST) -> tuple[int, int] | None:
        """The whole lines of a statement, decorators included. None if it shares one with other code."""
        first = min([statement, *getattr(statement, "decorator_list", ())], key=self.start)
        start, end = self.line(self.start(first))[0], self.line(self.end(statement))[1]
        before, after = self.text[start : self.start(first)], self.text[self.end(statement) : end]
        return None if before.strip() not in ("", "@") or after.strip()[:1] not in ("", "#") else (start, end)

    def grouped(self, node: ast.AST) -> tuple[int, int]:
        """The bounds of an expression with the parentheses around it, but not those of a call."""
        start, end, parent = self.start(node), self.end(node), self.parent[node]
        limit = self.end(parent) - 1 if isinstance(parent, ast.Call) else len(self.text)
        while (closing := _CLOSING.match(self.text, end, limit)) and (opening := self._opening(start)) is not None:
            start, end = opening, closing.end()
        return start, end

    def _opening(self, offset: int) -> int | None:
        """Where the "(" is that only blanks and comments separate from `offset`."""
        while offset > 0:
            start = self.text.rfind("\n", 0, offset) + 1
            code = _COMMENT_OR_STRING.sub(lambda match: match[1] or "", self.text[start:offset]).rstrip()
            if code:
                return start + len(code) - 1 if code.endswith("(") else None
            offset = start - 1
        return None

    @cached_property
    def step(self) -> str:
        """One level of indentation."""
        return "\t" if re.search(r"^\t+\S", self.text, re.M) and not re.search(r":\r?\n +\S", self.text) else "    "

    @cached_property
    def called_on_import(self) -> set[str]:
        """The last names of what the top-level assignments and expressions call."""
        calls = (call for call in self.calls if isinstance(self._outermost(call), ast.Expr | ast.Assign))
        return {getattr(call.func, "attr", getattr(call.func, "id", "")) for call in calls}

    def _outermost(self, node: ast.AST) -> ast.AST:
        return [node, *self.ancestors(node)][-2]

    def reads(self, node: ast.AST) -> list[ast.AST]:
        """The names and attributes that are read within a node."""
        if node not in self._reads:
            self._reads[node] = list(_read_names(node))
        return self._reads[node]

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self.parent:
            node = self.parent[node]
            yield node

    def scope(self, node: ast.AST) -> ast.AST:
        return next((outer for outer in self.ancestors(node) if isinstance(outer, _SCOPES)), self.tree)

    def statement(self, node: ast.AST) -> ast.stmt:
        return next(outer for outer in (node, *self.ancestors(node)) if isinstance(outer, ast.stmt))

    def block(self, statement: ast.AST) -> list[ast.stmt]:
        """The statement and its siblings."""
        bodies = (getattr(self.parent[statement], name, None) for name in ("body", "orelse", "finalbody"))
        return next((body for body in bodies if isinstance(body, list) and statement in body), [])

    def certain(self, node: ast.AST, at: ast.AST | None) -> bool:
        """Whether `node` is sure to run if `at` does, being in no branch or loop that `at` is outside of.

        None stands for the end of the file.
        """
        path = [] if at is None else [at, *self.ancestors(at)]
        statement: ast.AST = self.statement(node)
        while not any(sibling in path for sibling in self.block(statement)):
            statement = self.parent[statement]
            if not isinstance(statement, ast.With | ast.AsyncWith):
                return isinstance(statement, ast.Module)
        return True

    def bindings(self, name: str, at: ast.AST) -> list[ast.AST]:
        """Every binding of `name` in the scope that a use at `at` would look in."""
        scopes = [outer for outer in self.ancestors(at) if isinstance(outer, _SCOPES)] or [self.tree]
        visible = (scope for i, scope in enumerate(scopes) if i == 0 or not isinstance(scope, ast.ClassDef))
        return next(filter(None, (self.members(scope, name) for scope in visible)), [])

    def members(self, scope: ast.AST, name: str) -> list[ast.AST]:
        return self._bindings.get((scope, name), [])

    def earlier(self, name: str, at: ast.AST) -> list[ast.AST]:
        """The bindings that can have happened when `at` runs."""
        scope, offset = self.scope(at), self.start(at)

        def happened(binding: ast.AST) -> bool:
            parent = self.parent[binding]
            assigns = isinstance(parent, ast.Assign | ast.AnnAssign | ast.AugAssign)
            return self.scope(binding) is not scope or not assigns or self.end(parent) <= offset

        found = list(filter(happened, self.bindings(name, at)))
        # Unlike a function, a class body falls back on the scope around it.
        return self.earlier(name, scope) if not found and isinstance(scope, ast.ClassDef) else found

    def binding(self, name: str, at: ast.AST) -> ast.AST | None:
        """The one binding that a use at `at` sees, or None if there is none or it depends on the run."""
        if (name, at) not in self._resolved:
            found = self.earlier(name, at)
            ordered = len(found) > 1 and all(self.scope(node) is self.scope(at) for node in found)
            found = [node for node in found if not ordered or self.start(node) < self.start(at)]
            self._resolved[name, at] = self.choose(found, at if ordered else None)
        return self._resolved[name, at]

    def choose(self, found: list[ast.AST], at: ast.AST | None) -> ast.AST | None:
        if len(found) == 1 or (found and not isinstance(found[-1], ast.arg) and self.certain(found[-1], at)):
            return found[-1]
        # An import with a fallback for when it fails.
        tried = (node for node in found if isinstance(self.parent[self.parent[node]], ast.Try))
        return next((node for node in tried if isinstance(node, ast.alias)), None) or self._attempted(found, at)

    def _attempted(self, found: list[ast.AST], at: ast.AST | None) -> ast.AST | None:
        """The binding in a `try` that holds unless something fails, as when a prompt file is missing."""
        normal = [node for node in found if not self.is_fallback(node)]
        if not normal or not isinstance(normal[-1], ast.Name):
            return None
        outer = self.ancestors(self.statement(normal[-1]))
        attempt = next(node for node in outer if not isinstance(node, ast.With))
        return normal[-1] if isinstance(attempt, ast.Try) and self.certain(attempt, at) else None

    def is_fallback(self, node: ast.AST) -> bool:
        """Whether a node runs only after an exception."""
        handlers = (outer for outer in self.ancestors(node) if isinstance(outer, ast.ExceptHandler))
        return any(self.scope(handler) is self.scope(node) for handler in handlers)


def _read_names(node: ast.AST) -> Iterator[ast.AST]:
    if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load):
        yield node
    # A function's annotations have no part in what it returns.
    skipped = (getattr(node, "returns", None), node.annotation if isinstance(node, ast.arg) else None)
    for child in ast.iter_child_nodes(node):
        if child not in skipped:
            yield from _read_names(child)


def bound_name(node: ast.AST) -> str | None:
    match node:
        case ast.Name(id=name) | ast.arg(arg=name):
            return name
        case ast.alias(name=name, asname=alias):
            return alias or name.partition(".")[0]
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef() | ast.ExceptHandler():
            return node.name
        case ast.MatchAs() | ast.MatchStar():
            return node.name
    return None
