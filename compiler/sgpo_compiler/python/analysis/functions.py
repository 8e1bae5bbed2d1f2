"""Reading a function's source, and parsing and indenting one that a model wrote."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ...alignment import lines_of
from ...errors import refusal
from ...project import Span
from .module import DEFINITIONS, STRING, Module, parse
from .ref import Ref

Function = ast.FunctionDef | ast.AsyncFunctionDef
_TOKEN = re.compile(rf"(?P<string>{STRING})|#[^\n]*|[][(){{}}:]", re.S)
_MODEL = re.compile(r"model(?:_name|_id|_provider)?|base_url|api_(?:base|key)|azure_endpoint|openai_client", re.I)
_MODEL_MAKER = re.compile(r"init_chat_model|Chat[A-Z]\w*(?<!Template)(?<!Message)|\w*OpenAI\w*|set_default_openai_\w+")


def qualified_name(ref: Ref, name: str) -> str:
    outer = [node.name for node in ref.module.ancestors(ref.node) if isinstance(node, DEFINITIONS)]
    return ".".join([*reversed(outer), name])


def key_of(kind: str, binding: Ref, name: str) -> str:
    siblings = binding.module.members(binding.module.scope(binding.node), name)
    number = siblings.index(binding.node) if binding.node in siblings else 0
    return f"{kind}::{binding.path}::{qualified_name(binding, name)}::{number}"


def function_span(function: Ref) -> Span:
    """The function's whole lines, with the comments that close its body."""
    module, span = function.module, function.lines or function.span
    closing = re.compile(rf"(?:(?:[ \t]*\r?\n)*{module.indent(function.span.start)}[ \t]+#.*(?:\n|\Z))*")
    end = min(span.end, len(module.text))
    found = closing.match(module.text, end)
    return Span(span.file, span.start, len(module.text[: found.end() if found else end].rstrip("\r\n")))


def header_end(function: Ref) -> int:
    """The offset after the colon that ends the signature."""
    depth = 0
    for token in _TOKEN.finditer(function.module.text, function.span.start):
        depth += (token[0] in "([{") - (token[0] in ")]}")
        if token[0] == ":" and not depth:
            return token.end()
    raise AssertionError(function.where)


def signature(node: Function) -> str:
    parts = (*node.decorator_list, node.args, *filter(None, [node.returns]), *getattr(node, "type_params", ()))
    return " ".join([type(node).__name__, node.name, *map(ast.dump, parts)])


def model_choices(node: ast.AST) -> str:
    """Where the code picks a model or an endpoint, with the local values and conditions that it picks by."""
    picks = list(_picks(node))
    for pick in picks:
        names = {part.id for part in ast.walk(pick) if isinstance(part, ast.Name)}
        picks += [part for part in _deciding(node, pick, names) if part not in picks]
    return "; ".join(sorted(set(map(ast.unparse, picks))))


def _deciding(node: ast.AST, pick: ast.AST, names: set[str]) -> Iterator[ast.AST]:
    for part in ast.walk(node):
        if any(getattr(target, "id", "") in names for target in _targets(part)):
            yield part
        elif isinstance(part, ast.If | ast.IfExp) and pick in ast.walk(part):
            yield part.test


def _targets(node: ast.AST) -> list[ast.AST]:
    if not isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign):
        return []
    targets = node.targets if isinstance(node, ast.Assign) else [node.target]
    return [part for target in targets for part in getattr(target, "elts", [target])]


def _sets_model(target: ast.AST) -> bool:
    match target:
        case ast.Attribute(attr=name):
            return bool(_MODEL.fullmatch(name))
        case ast.Subscript(value=holder, slice=ast.Constant(value=str(name))):
            return bool(_MODEL.search(name) if ast.unparse(holder).endswith("environ") else _MODEL.fullmatch(name))
    return False


def _picks(node: ast.AST) -> Iterator[ast.AST]:
    for part in ast.walk(node):
        match part:
            case _ if any(map(_sets_model, _targets(part))):
                yield part
            case ast.keyword(arg=str(name)) if _MODEL.fullmatch(name):
                yield part
            case ast.keyword(arg=None, value=ast.Dict(keys=keys)):
                if any(_MODEL.fullmatch(str(getattr(key, "value", ""))) for key in keys):
                    yield part
            case ast.Call(func=ast.Name(id="setattr"), args=[_, ast.Constant(value=str(name)), _]):
                if _MODEL.fullmatch(name):
                    yield part
            case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)) if _MODEL_MAKER.fullmatch(name):
                yield part


def map_code_lines(code: str, change: Callable[[str], str]) -> str:
    """The code with each line changed, except blank ones and those that start inside a string."""
    strings = [token.span() for token in _TOKEN.finditer(code) if token["string"] and "\n" in token[0]]
    result, offset = [], 0
    for line in lines_of(code):
        fixed = not line.strip() or any(start < offset < end for start, end in strings)
        result.append(line if fixed else change(line))
        offset += len(line)
    return "".join(result)


def unindented(code: str, indent: str) -> str:
    return map_code_lines(code, lambda line: line.removeprefix(indent))


def indented(code: str, indent: str, module: Module, level: int) -> str:
    """The code indented for `module`. `level`: how many spaces of the code make one tab."""

    def change(line: str) -> str:
        body = line.lstrip(" ") if module.step == "\t" else line.lstrip("\t")
        width = len(line) - len(body)
        tabs, spaces = divmod(width, level)
        return indent + ("\t" * tabs + " " * spaces if module.step == "\t" else module.step * width) + body

    # A file of spaces may still have this one function in tabs.
    mixed = "\t" in indent or module.step == "\t" or "\n\t" not in module.text
    return map_code_lines(code, change if mixed else lambda line: indent + line)


@dataclass(frozen=True)
class ProposedFunction:
    """One function from a request, and the imports that precede it."""

    function: Ref
    node: Function
    imports: tuple[ast.Import | ast.ImportFrom, ...]

    @classmethod
    def read(cls, source: str) -> ProposedFunction:
        source = re.sub(r"\A(?:[ \t]*\n)+", "", source).rstrip() + "\n"
        if source.lstrip().startswith("```"):
            raise refusal("load", "The source is in a Markdown fence. Give the function alone.")
        module = parse(unindented(source, source[: len(source) - len(source.lstrip(" \t"))]))
        if isinstance(module, str):
            raise refusal("load", f"The function does not parse: {module}")
        *rest, last = module.tree.body or [ast.Pass()]
        imports = tuple(node for node in rest if isinstance(node, ast.Import | ast.ImportFrom))
        if not isinstance(last, Function) or len(imports) < len(rest):
            raise refusal("operation", "The source must be one whole function, from `def` on, with its helpers inside.")
        return cls(Ref("", module, last), last, imports)

    @property
    def body(self) -> str:
        """All that follows the signature's colon."""
        return self.function.module.text[header_end(self.function) : function_span(self.function).end]

    @property
    def level(self) -> int:
        """How many spaces its body is indented by."""
        return self.function.module.indent(self.function.at(self.node.body[0]).span.start).count(" ") or 4

    def new_imports(self, module: Module) -> list[str]:
        """One statement for each imported name that the top of `module` does not import alike."""
        present = {line for node in module.tree.body for line in _one_by_one(node)}
        return [line for node in self.imports for line in _one_by_one(node) if line not in present]


def _one_by_one(node: ast.stmt) -> list[str]:
    if isinstance(node, ast.ImportFrom):
        return [ast.unparse(ast.ImportFrom(node.module, [alias], node.level)) for alias in node.names]
    return [ast.unparse(ast.Import([alias])) for alias in node.names] if isinstance(node, ast.Import) else []
