"""Scanning code, without parsing it, for the names and files that it uses as prompts."""

from __future__ import annotations

import re
from typing import NamedTuple

from ...formats.engines import CODE
from ...project import PerFile, Project
from ...scans import Scan, any_word_matcher

LARGEST = 400_000
_LONGEST_LINES = 400
"""Code whose lines are longer than this on average is minified."""
_CUES = (
    *("prompt", "instruction", "backstory", "preamble", "expected_output", "completion", "kernel_function"),
    *("you are ", "you're ", "you will ", "act as ", "your task", "your job", "your goal", "given the "),
    *("\u4f60\u662f", "signature)", "@ell.", "@marvin.", "@llm", "@ai_fn", ".invoke("),
    *("generate_content", "generatecontent", "humanmessage", "usermessage", "user_message"),
    *('"function"', "'function'", "input_schema", "inputschema"),
)
_RARER_CUES = {
    "system": re.compile(r"system(?:_?(?:m|te|co|ro|re)|[\"']?\s*[:=,])"),
    "persona": re.compile(r"persona(?![lg])"),
    "role": re.compile(r"role[\"']?\s*[:=]\s*[\"'](?:user|human|developer)"),
    "tool": re.compile(r"tool(?:s?\w*\(|s? *[:=]|\r?\n\s*(?:async )?def )"),
}
_has_cue_word = any_word_matcher([*_CUES, *_RARER_CUES])
_VALUE = r"""\s*(?:f?["'`]\$?\{)?(?:await )?(?:\w+\.)*?(\w+)(?![\w"'`]|\.(?!format|strip|trim|replace))"""
_SENT = re.compile(
    r"""(?:role["']?\s*[:=]\s*["'](?:system|developer|user)["'],\s*["']?content["']?\s*[:=]"""
    r"""|[sS]ystem(?:_?[pP]rompt|_?[mM]essage|_?[iI]nstruction)?["']?\s*[:=]|instructions["']?\s*[:=]"""
    rf"""|SystemMessage\((?:content=)?|["']system["'],(?!\s*["']?content)){_VALUE}"""
)
_DEFINED = re.compile(
    r"^(?:export )?(?:const |def |function )?(\w+)(?:: *\w+)? *(?:= *(?:[(\"'`]|f[\"']|[\w.]*dedent)|\()", re.M
)
_FILE = re.compile(r"\.(?:md|txt|j2|jinja2?|tmpl|xml)[\"'`]")
_LOADS = re.compile(
    r"prompt|instruction|system|policy|guideline|persona|\brole[\"']?\s*[:=]|(?:human|user)message\(", re.I
)


class Mentions(NamedTuple):
    promising: bool = False
    """It has some word that goes with prompts, and so is worth parsing."""
    sent: frozenset[str] = frozenset()
    """The variables and functions whose values it gives as a message or as instructions."""
    loaded: frozenset[str] = frozenset()
    """The names of the text files that it mentions as prompts."""


def _read(text: str) -> Mentions | None:
    if len(text) > min(LARGEST, _LONGEST_LINES * (text.count("\n") + 20)):
        return None
    lines = (text[text.rfind("\n", 0, found.start()) + 1 : found.end() - 1] for found in _FILE.finditer(text))
    loaded = frozenset(re.split(r"[\"'`/]", line)[-1] for line in lines if _LOADS.search(line))
    if _has_cue(text.lower()):
        return Mentions(True, frozenset(_SENT.findall(text)) - {"str", "string", "None"}, loaded)
    return Mentions(loaded=loaded) if loaded else None


def _has_cue(text: str) -> bool:
    if not _has_cue_word(text):
        return False
    return any(cue in text for cue in _CUES) or any(
        cue in text and _RARER_CUES[cue].search(text) for cue in _RARER_CUES
    )


_mentions = Scan(_read, *CODE)
_defined = PerFile(lambda text: frozenset(_DEFINED.findall(text)), 100_000)


class MentionIndex:
    """The mentions of all of a snapshot's own code."""

    def __init__(self, project: Project) -> None:
        self._project = project
        found = ((path, own) for path, own in _mentions(project).items() if "node_modules/" not in path)
        self._files = {path: own for path, own in found if own and project.settings.searches(path)}
        self.loaded = frozenset().union(*(own.loaded for own in self._files.values()))
        # A plain word, such as `text`, is too likely to mean something else in another file.
        self._sent = {name for own in self._files.values() for name in own.sent if not re.fullmatch("[a-z]+", name)}

    def is_promising(self, path: str) -> bool:
        if self._files.get(path, Mentions()).promising:
            return True
        return bool(self._sent) and not self._sent.isdisjoint(_defined(self._project, path))

    def is_sent(self, path: str, name: str, *, is_local: bool) -> bool:
        return name in self._files.get(path, Mentions()).sent or (not is_local and name in self._sent)
