"""Markdown agents and skills: front matter declares the agent, and the body is its instruction."""

from __future__ import annotations

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from ..assistants import SKILL, references
from ..declaration import Claim, Contract, Declaration, Field, Layout, NewAgent, Part, Route, Side
from ..dialect import Dialect
from ..files import Patch
from ..formats import front_matter
from ..formats.front_matter import Edit, FrontMatter, quote
from ..instruction import Instruction, plain_piece
from ..objects import ObjectDeclaration, Toolset
from ..project import Project, Span, encode
from ..scans import Scan
from .markdown_objects import TURN_KEYS, MarkdownToolset, memory, skill, turn_limit

_ROUTES = "handoffs"
_SUBAGENTS = "agents"
_COPILOT = (".agent.md", ".chatmode.md")
_COPILOT_OWN = ("*", "agent", "ask", "edit", "plan")
"""What a GitHub Copilot agent may name without there being a file for it."""
_LIMITS = ("tools", "allowed-tools", "disallowedTools")
_SIDES: tuple[Side, ...] = ("inputs", "outputs")
_MODEL_KEYS = ("model", "provider", "base_url", "api_base", "endpoint")
_PARTS = {_ROUTES: Part.ROUTES, "inputs": Part.FIELDS, "outputs": Part.FIELDS}
_AGENT_KEYS = {"tools", *_PARTS}
_PAGE_KEYS = {"title", "layout", "date", "slug", "permalink", "about", "sidebar_position", "sidebar_label", "menu"}
_RULE_KEYS = {"applyTo", "globs", "alwaysApply", "on"}
_AGENT_FOLDER = re.compile(r"(?:^|/)\.?(?:sub-?)?(?:agents?|skills?)/", re.I)
_PAGE_FOLDER = re.compile(r"(?:^|/)(?:docs?|blog|_?posts|content|pages|site|website|ISSUE_TEMPLATE)/", re.I)
_CODE = (".py", ".js", ".mjs", ".ts", ".sh", ".go", ".rb", ".rs", ".toml", ".json", ".yaml", ".yml")

_front_matter = Scan(front_matter.parse, ".md")
_FILE_NAME = re.compile(r"(?<![\w./-])[\w./-]+\.md\b")
_mentions = Scan(lambda text: sorted({*_FILE_NAME.findall(text)}) if ".md" in text else None, *_CODE)


class Markdown(Dialect):
    name = "markdown"

    def read(self, project: Project) -> Iterator[Declaration]:
        for path, matter in project.shared(_agent_files).items():
            yield self._declaration(project, path, matter)

    def _declaration(self, project: Project, path: str, matter: FrontMatter) -> Declaration:
        text = project.text(path)
        body = Span(path, matter.body, len(text))
        piece = plain_piece(body, text[matter.body :], matter.newline)
        piece = piece.stripped() if piece.text.strip() else piece.through("", lambda new: f"\n{new.strip()}\n")
        claims = [Claim(Part.DECLARATION, Span(path, 0, len(text))), Claim(Part.INSTRUCTION, body)]
        extras = {f"the tool {item.name} {item.detail}" for item in matter.items("tools")}
        for key, entry in matter.entries.items():
            span = Span(path, entry.start, entry.end)
            if key in _route_keys(path) and entry.style:
                claims.append(Claim(Part.ROUTES, span))
            elif key in _PARTS and entry.style:
                claims.append(Claim(_PARTS[key], span))
            elif key == "tools" and entry.style:
                claims.append(Claim(Part.TOOLS, span))
            elif key in _MODEL_KEYS:
                claims.append(Claim(Part.MODEL, span))
            elif key not in ("name", "description", "color"):
                extras.add(" ".join(project.source(span).split()))
        routes = (
            Route(item.name, _resolve(project, path, item.name), Span(path, item.start, item.end), item.detail)
            for key in _route_keys(path)
            for item in matter.items(key)
        )
        own = _COPILOT_OWN if path.endswith(_COPILOT) else ()
        return Declaration(
            key=_key(path, matter),
            name=_name(path, matter),
            file=path,
            dialect=self.name,
            group=_folder(path),
            claims=tuple(claims),
            instruction=Instruction((piece,)),
            description=matter.scalar("description"),
            contracts={side: _contract(path, matter, side) for side in _SIDES},
            routes=tuple(route for route in routes if route.target or route.name.lower() not in own),
            tools=tuple(item.name for item in matter.items("tools")),
            model=" ".join(f"{key}={matter.scalar(key)}" for key in _MODEL_KEYS if key in matter.entries),
            extras=lambda: extras,
        )

    def objects(self, project: Project) -> Iterator[ObjectDeclaration]:
        files = project.shared(_agent_files)
        users = [(item.name, _key(path, matter)) for path, matter in files.items() for item in matter.items("skills")]
        for path, matter in files.items():
            key, name = _key(path, matter), _name(path, matter)
            if _is_skill(path):
                yield replace(
                    skill(project, path, name, matter), agents=tuple(by for used, by in users if used == name)
                )
            yield from (turn_limit(path, matter.entries[k], key, name) for k in TURN_KEYS if k in matter.entries)
            # Claude Code puts this file into the context of the agents below the folder beside it.
            root, below, _ = f"/{path}".partition("/.claude/agents/")
            if below and (file := f"{root}/CLAUDE.md"[1:]) in project.files.entries:
                yield replace(memory(project, file), agents=(key,))
        for path, owner in references(project, list(filter(_is_skill, files))).items():
            if path not in files and project.settings.searches(path):
                name = f"{_name(owner, files[owner])}/{path.removeprefix(owner.removesuffix(SKILL))}"
                yield replace(memory(project, path), name=name, agents=(_key(owner, files[owner]),))

    def toolset(self, project: Project, agent: Declaration) -> Toolset:
        return MarkdownToolset(project, agent.file, project.shared(_by_folder)[agent.group])

    def layout(self, project: Project, path: str) -> Layout | None:
        matter = project.shared(_agent_files).get(path)
        if matter is None:
            return None
        lists = (entry for key, entry in matter.entries.items() if key in (*_PARTS, *_route_keys(path)))
        return Layout(comments=tuple(Span(path, *comment) for entry in lists for comment in entry.comments))

    def reference(self, project: Project, agent: Declaration) -> str | None:
        tail = agent.file.split("/")[-2 if _is_skill(agent.file) else -1 :]
        mentions = project.shared(_mentioned_files).items()
        return next((path for mention, path in mentions if mention.split("/")[-len(tail) :] == tail), None)

    def can_route(self, project: Project, source: Declaration, target: Declaration) -> bool:
        named = _resolve(project, source.file, target.name) == target.key
        return named and _takes_routes(project, source)

    def can_add_agent(self, project: Project, neighbour: Declaration, name: str) -> bool:
        path, settings = _path_beside(neighbour.file, name), project.settings
        free = path not in project.files.entries and settings.searches(path) and not settings.protects_file(path)
        return free and _takes_routes(project, neighbour)

    def word_separator(self, project: Project, neighbour: Declaration) -> str:
        files = project.shared(_agent_files).items()
        names = "".join(_name(path, matter) for path, matter in files if _folder(path) == neighbour.group)
        return "-" if names.count("-") > names.count("_") else "_"

    def can_remove_agent(self, project: Project, agent: Declaration) -> bool:
        # A skill's folder may hold scripts and references, which would be left behind without an owner.
        folder = posixpath.dirname(agent.file) + "/"
        return not _is_skill(agent.file) or sum(path.startswith(folder) for path in project.files.entries) == 1

    def add_field(self, project: Project, agent: Declaration, side: Side, field: Field) -> Patch:
        return _patch(project, agent, _matter(project, agent).added(side, field.name, field.type))

    def reroute(self, project: Project, source: Declaration, old: Route | None, new: Declaration | None) -> Patch:
        matter = _matter(project, source)
        if old is None:
            key = _new_route_key(source.file, matter)
            return _patch(project, source, matter.added(key, new.name)) if new and key else {}
        entry = next(entry for entry in matter.entries.values() if entry.start <= old.span.start < entry.end)
        item = next(item for item in entry.items if item.start == old.span.start)
        return _patch(project, source, entry.renamed(item, new.name) if new else entry.without(item))

    def add_agent(self, project: Project, neighbour: Declaration, agent: NewAgent) -> Patch:
        matter, text = _matter(project, neighbour), project.text(neighbour.file)
        description = agent.summary
        lines = ["---", f"name: {quote(agent.name)}", f"description: {quote(description)}"]
        # Without a `tools` key an agent commonly gets every tool, so the neighbour's limit is copied too.
        copied = (entry for key, entry in matter.entries.items() if key in (*_LIMITS, *_MODEL_KEYS))
        lines += [text[entry.start : entry.end].replace("\r\n", "\n").removesuffix("\n") for entry in copied]
        for side, fields in zip(_SIDES, (agent.inputs, agent.outputs), strict=True):
            names = [quote(field.name) for field in fields]
            if names and side in matter.entries and matter.entries[side].style == "block":
                lines += [f"{side}:", *(f"  - {name}" for name in names)]
            elif names:
                lines.append(f"{side}: [{', '.join(names)}]")
        gap = [""] if text[matter.body :].startswith(matter.newline * 2) else []
        content = "\n".join([*lines, "---", *gap, agent.instruction.strip(), ""])
        return {_path_beside(neighbour.file, agent.name): encode(content.replace("\n", matter.newline))}

    def remove_agent(self, project: Project, agent: Declaration) -> Patch:
        return {agent.file: None}


def _agent_files(project: Project) -> dict[str, FrontMatter]:
    found = {}
    for path, matter in _front_matter(project).items():
        if _is_agent(path, matter) and project.settings.searches(path):
            found[path] = matter
    return found


def _is_agent(path: str, matter: FrontMatter) -> bool:
    """Documentation and blog pages have front matter too, often with a name and a description."""
    keys = matter.entries.keys()
    if _is_skill(path) or _ROUTES in keys:
        return True
    if keys & _RULE_KEYS and not _AGENT_FOLDER.search(path):
        return False
    page = bool(keys & _PAGE_KEYS) or posixpath.basename(path).lower() == "readme.md"
    if _AGENT_FOLDER.search(path) or path.endswith(_COPILOT):
        described = "description" in keys and (bool(keys & {"mode", *_AGENT_KEYS}) or not _PAGE_FOLDER.search(path))
        return ("name" in keys and bool(keys & _AGENT_KEYS)) or (not page and ("name" in keys or described))
    if page or "name" not in keys:
        return False
    return bool(keys & {"model", *_AGENT_KEYS}) or ("description" in keys and not _PAGE_FOLDER.search(path))


def _route_keys(path: str) -> tuple[str, ...]:
    return (_ROUTES, _SUBAGENTS) if path.endswith(_COPILOT) else (_ROUTES,)


def _takes_routes(project: Project, agent: Declaration) -> bool:
    """A coding agent chooses skills and subagents by their descriptions, and reads no `handoffs`."""
    return project.settings.skills_folder is None and _new_route_key(agent.file, _matter(project, agent)) is not None


def _new_route_key(path: str, matter: FrontMatter) -> str | None:
    """The list that takes a new route. A handoff of Copilot's is a button with a label, which sgpo does not write."""
    handoffs = matter.items(_ROUTES)
    plain = _ROUTES in matter.entries and not any("label:" in item.detail for item in handoffs)
    key = _SUBAGENTS if path.endswith(_COPILOT) and not plain else _ROUTES
    return key if matter.can_add(key) and all(item.name != "*" for item in matter.items(key)) else None


def _is_skill(path: str) -> bool:
    return posixpath.basename(path) == SKILL


def _stem(path: str) -> str:
    name = posixpath.basename(posixpath.dirname(path)) if _is_skill(path) else ""
    return name or posixpath.basename(path).removesuffix(".md").removesuffix(".agent").removesuffix(".chatmode")


def _folder(path: str) -> str:
    return posixpath.dirname(posixpath.dirname(path) if _is_skill(path) else path)


def _path_beside(path: str, name: str) -> str:
    suffix = f"/{SKILL}" if _is_skill(path) else next(filter(path.endswith, _COPILOT), ".md")
    return posixpath.join(_folder(path), name + suffix)


def _name(path: str, matter: FrontMatter) -> str:
    return matter.scalar("name") or _stem(path)


def _key(path: str, matter: FrontMatter) -> str:
    return f"{path}::{_name(path, matter)}"


def _contract(path: str, matter: FrontMatter, side: Side) -> Contract:
    fields = tuple(Field(item.name, description=item.detail) for item in matter.items(side))
    return Contract(fields, Span(path, 0, matter.end) if matter.can_add(side) else None)


def _by_folder(project: Project) -> dict[str, dict[str, FrontMatter]]:
    folders: defaultdict[str, dict[str, FrontMatter]] = defaultdict(dict)
    for path, matter in project.shared(_agent_files).items():
        folders[_folder(path)][path] = matter
    return folders


def _by_name(project: Project) -> dict[str, list[str]]:
    files = project.shared(_agent_files)
    names: defaultdict[str, list[str]] = defaultdict(list)
    for path, matter in files.items():
        names[_name(path, matter)].append(path)
    stems: defaultdict[str, list[str]] = defaultdict(list)
    for path in files:
        stems[_stem(path)].append(path)
    return {**stems, **names}


def _resolve(project: Project, source: str, name: str) -> str | None:
    """The agent that `name` means in the file `source`: of several, the one in the closest folder."""
    paths = project.shared(_by_name).get(name)
    if not paths:
        return None
    path = max(paths, key=lambda path: (len(posixpath.commonpath([_folder(source), _folder(path)])), -path.count("/")))
    return _key(path, project.shared(_agent_files)[path])


def _mentioned_files(project: Project) -> dict[str, str]:
    return {name: path for path, names in _mentions(project).items() for name in names}


def _matter(project: Project, agent: Declaration) -> FrontMatter:
    return project.shared(_agent_files)[agent.file]


def _patch(project: Project, agent: Declaration, edit: Edit) -> Patch:
    return project.spliced([(Span(agent.file, edit[0], edit[1]), edit[2])])


DIALECT = Markdown()
