"""Prompt files: any file, or string in one, that `[[harness.prompts]]` declares to be an instruction."""

from __future__ import annotations

import posixpath
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from ...declaration import Declaration, Part
from ...dialect import Dialect
from ...errors import suggest
from ...formats.engines import CODE
from ...instruction import Instruction
from ...literals import Literals
from ...project import Project, Span
from ...settings import Prompts
from . import code, documents
from .layers import GlobMatch, matches
from .texts import DIALECT_NAME, file_body, is_text, key_of, prompt_declaration, templated_piece


class PromptFiles(Dialect):
    name = DIALECT_NAME

    def read(self, project: Project) -> Iterator[Declaration]:
        shadowed = project.shared(_shadowed)
        for table, glob, found in project.shared(_matches):
            if not found:
                where = " or ".join(folder for folder in table.folders if folder not in ("", ".")) or "the root"
                ending = f" and ends in {' or '.join(table.extensions)}" if table.extensions else ""
                fix = "Mend the glob in [[harness.prompts]], or add the files to git."
                project.skip(_place(table, glob), f"No file below {where} matches this glob{ending}. {fix}")
            readable = [match for match in found if match.path not in shadowed and _is_readable(project, table, match)]
            agents = [agent for match in readable for agent in self._declarations(project, table, match)]
            if readable and not agents:
                message = f"No file that matches has a string at {table.key}. Mend the key in [[harness.prompts]]."
                keys = [found.key for match in readable for found in project.shared(Literals).of(match.path)]
                project.skip(_place(table, glob), f"{message} {suggest(table.key or '', keys)}" if keys else message)
            yield from agents

    def _declarations(self, project: Project, table: Prompts, match: GlobMatch) -> Iterator[Declaration]:
        path, folder = match.path, posixpath.dirname(match.path)
        group = table.folders[0] if len(table.folders) > 1 else folder
        for keys, label, instruction in _texts(project, table, path):
            name = table.name or ("{stem}.{key}" if label.isdigit() else "{key}" if label else "{stem}")
            parts = {"stem": match.stem, "folder": posixpath.basename(folder), "key": label or table.key or ""}
            yield prompt_declaration(key_of(path, keys), name.format_map(parts) or match.stem, group, instruction)

    def reconcile(self, project: Project, found: list[Declaration]) -> list[Declaration]:
        """Drop prompts that are already some agent's instruction, and lock those that another file overrides."""
        if not project.settings.prompts:
            return found
        shadowed = project.shared(_shadowed)
        owned: defaultdict[str, list[Span]] = defaultdict(list)
        kept = []
        for agent in sorted(found, key=lambda agent: agent.dialect == self.name):
            spans = [claim.span for claim in agent.claims if claim.part == Part.INSTRUCTION]
            if agent.dialect == self.name and any(spans[0].overlaps(other) for other in owned[agent.file]):
                continue
            for span in spans:
                owned[span.file].append(span)
            hidden = next((span.file for span in spans if span.file in shadowed), None)
            reason = hidden and f"{shadowed[hidden]} overrides {hidden}, so an edit would do nothing. Edit that file."
            kept.append(replace(agent, reason=reason) if reason else agent)
        return kept


def _texts(project: Project, table: Prompts, path: str) -> Iterator[tuple[documents.Keys, str, Instruction]]:
    if table.key and path.endswith(CODE):
        yield from code.strings(project, path, table.key, table.syntax)
        return
    for keys, label, piece in (
        documents.strings(project, path, table.key) if table.key else [((), "", file_body(project, path))]
    ):
        yield keys, label, Instruction((templated_piece(project, piece, table.syntax),))


def _matches(project: Project) -> list[tuple[Prompts, str, list[GlobMatch]]]:
    return [(table, glob, matches(project, table, glob)) for table in project.settings.prompts for glob in table.globs]


def _shadowed(project: Project) -> dict[str, str]:
    """For each file that has no effect, the one that overrides it."""
    return {path: match.path for _, _, found in project.shared(_matches) for match in found for path in match.shadows}


def _place(table: Prompts, glob: str) -> str:
    return posixpath.normpath(posixpath.join(table.folders[0], glob))


def _is_readable(project: Project, table: Prompts, match: GlobMatch) -> bool:
    path = match.path
    if not project.has(path):
        reason = "It is a link, and links are never read. Name the file that it points to in [[harness.prompts]]."
    elif not is_text(project.text(path)):
        reason = "It is not UTF-8 text. Convert it, or narrow the glob in [[harness.prompts]]."
    elif table.key and not path.endswith((*documents.EXTENSIONS, *CODE)):
        kinds = "a YAML, JSON or TOML file, or code in Python, TypeScript or JavaScript"
        reason = f"A key needs {kinds}. Remove the key, or narrow the glob in [[harness.prompts]]."
    elif not table.key and path.endswith((*documents.EXTENSIONS, *CODE)):
        fix = "Name the string in it with `key` in [[harness.prompts]]."
        reason = f"Prose written over all of this file would break it. {fix}"
    else:
        return True
    project.skip(path, reason)
    return False


DIALECT = PromptFiles()
