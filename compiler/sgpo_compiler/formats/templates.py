"""Text that a template engine fills in. Its tags show as `{name}`, and new text is escaped so that it stays text."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace

from ..errors import refusal
from ..instruction import LITERAL_BRACE, Piece
from ..prose import NAME, examples_span, placeholders, without_examples
from ..settings import TemplateSyntax

_JINJA_BRACE = '{{ "{" }}'
_QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_FORMAT_FIELD = r"\{(?:[A-Za-z_]\w*|\d*)(?:\.\w+|\[\w+\])*(?:![rsa])?(?::[^{}\s]*)?\}"
_DOLLAR_FIELD = r"\$[A-Za-z_]\w*|\$\{[A-Za-z_]\w*\}"
_OPENS = re.compile(r"\{%[-+]?\s*(?:if|for|block|macro|call|filter|with)\b|\{\{~?\s*[#^]")
_CLOSES = re.compile(r"\{%[-+]?\s*end|\{\{~?\s*/")
_CONTROL = re.compile(r"\{[%#]|\{\{~?\s*(?:[#^/!>]|else\b)|\{[}:!]")
_DEFINES = re.compile(r"\{%[-+]?\s*(?:set|macro|import|from)\b")
_CHILD = re.compile(
    r"(.*?\{%[-+]?\s*extends\b.*?\{%[-+]?\s*block\b.*?%\}\s*)(.*?)(\s*\{%[-+]?\s*endblock\b(?!.*endblock\b).*)", re.S
)


def _no_mustache(text: str, before_tag: bool, source: str) -> str:
    if "{{" in text or (before_tag and text.endswith("{")):
        fix = 'Reword it, or set syntax = "jinja" if that is the engine.'
        raise refusal("placeholder", "This template has no way to write {{ as text. " + fix)
    return text


def _escape_jinja(text: str, before_tag: bool, source: str) -> str:
    return re.sub(r"\{(?=[{%#]|\Z)" if before_tag else r"\{(?=[{%#])", _JINJA_BRACE, text)


def _escape_dollar(text: str, before_tag: bool, source: str) -> str:
    # A lone $ in the old text shows that the engine lets those pass.
    lenient = "$" in re.sub(rf"\$\$|{_DOLLAR_FIELD}", "", source) and not (before_tag and text.endswith("$"))
    return re.sub(r"\$(?=[A-Za-z_{$])" if lenient else r"\$", "$$", text)


@dataclass(frozen=True)
class _Engine:
    tags: str
    escape: Callable[[str, bool, str], str]
    """Takes the text, whether a tag follows it, and the old source."""
    literals: Mapping[str, str] = field(default_factory=dict)
    """The engine's escapes, and the text that each yields."""


_ENGINES: dict[TemplateSyntax, _Engine] = {
    "format": _Engine(_FORMAT_FIELD, lambda text, *_: re.sub(r"[{}]", r"\g<0>\g<0>", text), {"{{": "{", "}}": "}"}),
    "jinja": _Engine(
        r"\{%[-+]?\s*raw\s*[-+]?%\}.*?\{%[-+]?\s*endraw\s*[-+]?%\}|\{#.*?#\}"
        rf"|\{{%(?:{_QUOTED}|[^\"'])*?%\}}|\{{\{{(?:{_QUOTED}|[^\"'])*?\}}\}}",
        _escape_jinja,
        {_JINJA_BRACE: "{"},
    ),
    "mustache": _Engine(r"\{\{!--.*?--\}\}|\{\{\{.*?\}\}\}|\{\{.*?\}\}", _no_mustache),
    "dollar": _Engine(_DOLLAR_FIELD, _escape_dollar, {"$$": "$"}),
}


def detect(source: str) -> TemplateSyntax:
    """The engine that a text seems to be written for."""
    text = without_examples(source)
    fields = _format_fields(text)
    named = any(re.match(r"\{[A-Za-z_]", match) for match in fields)
    spaced = re.search(rf"\{{\{{ +{NAME} +\}}\}}", text)
    if named and not spaced and not {"{", "}"} & set(fields):
        return "format"
    if re.search(r"\{%[-+]?\s*[a-z]+\b.*?%\}|\{#\s.*?\s#\}", text, re.S) or _JINJA_BRACE in source:
        return "jinja"
    if re.search(r"\{\{[-~]?\s*[#/>.$]?[A-Za-z_][^{}]*\}\}", text):
        # Engines that write {{name}} almost never pad it.
        return "jinja" if re.search(r"\{\{-? +[A-Za-z_]", text) and not re.search(r"\{\{[#/]", text) else "mustache"
    return "dollar" if not named and re.search(rf"(?<!\w)(?:{_DOLLAR_FIELD})", text) else "plain"


def _format_fields(text: str) -> list[str]:
    """What `str.format` would fill, and the lone braces at which it would fail."""
    return [match for match in re.findall(rf"\{{\{{|\}}\}}|(\$?{_FORMAT_FIELD}|[{{}}])", text) if match]


def shared_syntax(texts: Collection[str]) -> TemplateSyntax:
    """The one engine that fills all of these texts, or "auto" if they do not agree on one."""
    found = [syntax for syntax in set(map(detect, texts)) if syntax != "plain"]
    lone = any(part in ("{", "}") for text in texts for part in _format_fields(text))
    return found[0] if len(found) == 1 and not (lone and found == ["format"]) else "auto"


def escaped(text: str, syntax: TemplateSyntax) -> str:
    """A template that yields exactly `text`."""
    return _ENGINES[syntax].escape(text, False, "") if syntax in _ENGINES else text


def templated(piece: Piece, syntax: TemplateSyntax, detect: Callable[[str], TemplateSyntax] = detect) -> Piece:
    """The piece with its engine's tags shown as `{name}`. `detect` chooses the engine for "auto"."""
    if syntax != "auto":
        return piece if syntax == "plain" else _Template(piece, _ENGINES[syntax]).piece
    if piece.slots:
        return piece
    guess = detect(piece.text)

    def unchanged(source: str) -> str:
        other = detect(source)
        readings = (templated(replace(piece, text=source), candidate).text for candidate in (guess, other))
        if other != guess and len(set(readings)) > 1:
            fix = "Reword it, or say what the text is with `syntax` in the config."
            raise refusal("placeholder", f"With this text, {piece.span.file} would read as {other} syntax. {fix}")
        return source

    return templated(piece.through(piece.text, lambda new: unchanged(new.replace(LITERAL_BRACE, "{"))), guess)


class _Template:
    def __init__(self, piece: Piece, engine: _Engine) -> None:
        if engine is _ENGINES["jinja"] and (child := _CHILD.fullmatch(piece.text)):
            # A template that extends another shows nothing that is outside its blocks.
            piece = piece.through(child[2], lambda new: child[1] + new + child[3])
        self._engine, self._source = engine, piece.text
        self._tags = {name: f"{{{name}}}" for name in piece.slots}
        self._slots = dict(piece.slots)
        self._ordered: list[str] = []
        known = [*map(re.escape, (*self._tags.values(), *engine.literals)), engine.tags]
        self._token = re.compile(f"({'|'.join(known)})", re.S)
        lines = [("", "")]
        for shown, written in self._parts():
            if shown == "\n":
                lines.append(("", ""))
            else:
                lines[-1] = lines[-1][0] + shown, lines[-1][1] + written
        self._lines = dict(lines)
        text = "\n".join(shown for shown, _ in lines)
        self.piece = replace(piece.through(text, self._written), slots=self._slots, respell=self._respelled)

    def _parts(self) -> Iterator[tuple[str, str]]:
        """Text, line ends and tags: what each shows, and its source."""
        parts, literals = self._token.split(self._source), self._engine.literals
        text = "".join(literals.get(part, " ") if index % 2 else part for index, part in enumerate(parts))
        taken, depth = set(placeholders(text)), int(bool(_DEFINES.search(self._source)))
        inherited = set(self._tags.values())
        for index, part in enumerate(parts):
            if index % 2 == 0:
                yield from ((line, line) for line in re.split(r"(\n)", part))
            elif part in literals or part in inherited:
                yield literals.get(part, part), part
            else:
                # Within a block, a variable may exist only there, so it keeps its place like the block's own tags.
                yield f"{{{self._name(part, taken, ordered=depth > 0 or bool(_CONTROL.match(part)))}}}", part
                depth += bool(_OPENS.match(part)) - bool(_CLOSES.match(part) and depth)

    def _name(self, tag: str, taken: set[str], *, ordered: bool) -> str:
        bare = _bare(tag)
        code = f"{len(self._ordered)}: {tag}" if ordered else bare
        for name, known in self._slots.items():
            if known == code:
                return name
        words = re.findall(r"[A-Za-z_]\w*", re.split(r"[|:!]", bare)[0], re.A)[:4]
        plain = bare if re.fullmatch(NAME, bare) else "_".join(["end"] * bare.startswith("/") + words) or "value"
        name = wanted = "comment" if tag.startswith(("{#", "{{!")) else plain
        number = 1
        while name in taken or name in self._slots:
            number += 1
            name = f"{wanted}_{number}"
        self._tags[name], self._slots[name] = tag, code
        self._ordered += [name] * ordered
        return name

    def _respelled(self, text: str) -> str:
        waiting = deque(self._ordered)
        free = {code: name for name, code in self._slots.items()}
        start, end = examples_span(text) or (0, 0)

        def shown(match: re.Match[str]) -> str:
            # What the old text showed in this spelling is text, such as the "${price}" of "$$${price}".
            if start <= match.start() < end or match[0][1:-1] in self._tags or match[0] in self.piece.text:
                return match[0]
            if waiting and _bare(match[0]) == _bare(self._tags[waiting[0]]):
                return f"{{{waiting.popleft()}}}"
            return f"{{{free[_bare(match[0])]}}}" if _bare(match[0]) in free else match[0]

        return self._token.sub(shown, text)

    def _written(self, text: str) -> str:
        if [name for name in re.findall(rf"\{{({NAME})\}}", text) if name in self._ordered] != self._ordered:
            tags = " ".join(f"{{{name}}}" for name in self._ordered)
            raise refusal("placeholder", f"These are the template's own logic. Keep each once, in this order: {tags}")
        return "\n".join(self._lines.get(line) or self._line(line) for line in text.split("\n"))

    def _line(self, line: str) -> str:
        names = "|".join(map(re.escape, self._tags)) or "(?!)"
        parts = re.split(rf"\{{({names})\}}", line)
        source = ""
        for index, part in enumerate(parts):
            if index % 2 == 0:
                source += self._engine.escape(part.replace(LITERAL_BRACE, "{"), index + 1 < len(parts), self._source)
            elif re.fullmatch(r"\$\w+", self._tags[part]) and re.match(r"\w", parts[index + 1]):
                source += f"${{{self._tags[part][1:]}}}"
            else:
                source += self._tags[part]
        return source


def _bare(tag: str) -> str:
    """A tag without its delimiters and padding."""
    return " ".join(re.sub(r"^(?:\$\{?|\{[{%#]?)|[}%#]?\}$", "", tag).split())
