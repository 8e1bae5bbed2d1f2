"""Tracing a prompt that was sent, and that discovery did not find, to its file and key."""

from __future__ import annotations

import json
import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sgpo.project.project import Project
from sgpo.replay.liveness import Liveness
from sgpo.replay.prompts.matching import DISTINCTIVE, INSTRUCTING, Matcher, Wording, phrases, words
from sgpo.replay.prompts.texts import matcher_of, sent_by
from sgpo.replay.rollout import TOOL_DESCRIPTION, Sent
from sgpo.text import listed, one_line, strings_in
from sgpo_compiler import Agent
from sgpo_compiler.dialects.prompt_files import documents
from sgpo_compiler.dialects.prompt_files.texts import file_body, templated_piece
from sgpo_compiler.formats.engines import CODE
from sgpo_compiler.reading.harness import Harness

_LARGEST_FILE = 500_000
_MOST_CLUES, _MOST_FILES = 200, 30
_WORTH_TELLING = 40
"""The fewest unexplained characters for which a message that no file holds is reported."""


@dataclass(frozen=True)
class Source:
    file: str | None
    """None if no file of the repository holds the text."""
    key: str | None
    role: str
    start: str


def unlisted_prompts(project: Project, liveness: Liveness) -> list[Source]:
    """The instructions in the rollouts that none of the harness's texts explains, and where each is written."""
    known = [phrase for key in liveness.uses for phrase in _phrases_of(key, liveness)]
    asked = "\n".join(words(text) for task in project.tasks.tasks for text in strings_in(task.input))
    messages = [_unexplained(sent, known, asked) for sent in _authored(liveness)]
    clues = Counter(phrase for sent in messages for phrase in phrases(sent.text) if len(phrase) >= DISTINCTIVE)
    if not clues:
        return []
    harness = liveness.graph.harness
    wordings: dict[str, Wording] = {}
    for path in _likely_files(project, harness, [clue for clue, _ in clues.most_common(_MOST_CLUES)]):
        wordings |= {json.dumps([path, key]): wording for key, wording in _strings(harness, path)}
    matcher, found = Matcher(wordings), dict[str, Source]()
    for sent in messages:
        matches = [match for match in matcher.matches([sent]) if match.size >= DISTINCTIVE]
        for match in matches:
            path, key = json.loads(match.key)
            found.setdefault(match.key, Source(path, key, sent.role, one_line(" ".join(match.found), 80)))
        if not matches and sent.role in INSTRUCTING and len(words(sent.text)) >= _WORTH_TELLING:
            found.setdefault(sent.text[:_WORTH_TELLING], Source(None, None, sent.role, one_line(sent.text, 80)))
    return list(found.values())


def config_lines(project: Project, file: str, key: str | None) -> str:
    """The table that declares a string."""
    glob = re.sub(r"[][*?{}]", r"[\g<0>]", posixpath.relpath(file, project.source.folder or "."))
    table = "harness.prompts" if project.source.path.endswith("sgpo.toml") else "tool.sgpo.harness.prompts"
    values = {"glob": glob} | ({"key": key} if key else {})
    return "\n".join([f"[[{table}]]", *(f"{name} = {json.dumps(v, ensure_ascii=False)}" for name, v in values.items())])


def declaring(project: Project, liveness: Liveness, agent: Agent) -> str:
    """The table that declares a guessed prompt."""
    harness = liveness.graph.harness
    wording = matcher_of(liveness.graph).wordings[harness.require(agent.id).key]
    keys = (key for key, other in _strings(harness, agent.file) if other.phrases == wording.phrases)
    return config_lines(project, agent.file, next(keys, None))


def why_nothing_is_live(project: Project, liveness: Liveness) -> str:
    """For a harness all of whose prompts are idle, with what to do about it."""
    idle = [agent for agent in liveness.graph.agents if agent.id in liveness.idle and agent.editable]
    names = listed((agent.id for agent in idle), 5)
    if idle and not liveness.observed:
        return (
            "no call to a model was seen that holds a prompt, so sgpo cannot tell which of those that it guessed "
            f"({names}) are sent. Declare the ones to edit, as in\n{declaring(project, liveness, idle[0])}"
        )
    if guards := [agent.id for agent in liveness.graph.agents if agent.guard and agent.id not in liveness.idle]:
        kept = f"What is sent and taken for a guard or a judge is never edited: {listed(guards, 5)}."
        hint = f"{kept} If that is your product, name it in harness.editable_guards. "
    else:
        hint = ""
    found = ((source.file, source.key) for source in unlisted_prompts(project, liveness))
    tables = "\n".join([config_lines(project, file, key) for file, key in found if file][:5])
    problem = f"none of the prompts that sgpo can edit ({names}) is sent to a model" if idle else "no agents were found"
    fix = f"Declare what is sent:\n{tables}" if tables else "Check [replay], and what `sgpo inspect` lists."
    return f"{problem}. {hint}{fix}"


def _phrases_of(key: str, liveness: Liveness) -> Sequence[str]:
    wording = matcher_of(liveness.graph).wordings.get(key)
    return [phrase for phrase in wording.phrases if len(phrase) >= DISTINCTIVE] if wording else ()


def _authored(liveness: Liveness) -> list[Sent]:
    """Each message that may hold a prompt, once. What the model and its tools said is data."""
    sent = (item for outcome in liveness.outcomes for item in sent_by(outcome))
    authored = (item for item in sent if item.role in (*INSTRUCTING, "user", TOOL_DESCRIPTION))
    return sorted({item.text: item for item in authored}.values(), key=lambda item: item.role not in INSTRUCTING)


def _unexplained(sent: Sent, known: Sequence[str], asked: str) -> Sent:
    """Without the sentences that come from a listed prompt or from a task."""
    said = words(sent.text)
    present = [phrase for phrase in known if phrase in said]

    def is_explained(sentence: str) -> bool:
        return (len(sentence) >= DISTINCTIVE and sentence in asked) or any(phrase in sentence for phrase in present)

    sentences = re.split(r"\n|(?<=[.!?])\s", sent.text)
    return sent._replace(text="\n".join(sentence for sentence in sentences if not is_explained(words(sentence))))


def _likely_files(project: Project, harness: Harness, clues: Sequence[str]) -> list[str]:
    """Those that share the most runs of three words with the clues. The task file is none of them."""
    runs = {run for clue in clues for run in _runs(clue)}
    rare = {max(run.split(), key=len) for run in runs}
    hidden, shared = set(project.hidden(project.base.tree)), Counter[str]()
    files = harness.project.files
    for path in files.entries:
        if path in hidden or not harness.project.has(path) or harness.settings.protects_file(path):
            continue
        data = files.read(path)
        if len(data) <= _LARGEST_FILE and b"\0" not in data:
            text = data.decode(errors="replace")
            if any(word in text for word in rare):
                said = words(text)
                shared[path] = sum(run in said for run in runs)
    return [path for path, count in shared.most_common(_MOST_FILES) if count]


def _runs(phrase: str) -> list[str]:
    parts = phrase.split()
    return [" ".join(parts[start : start + 3]) for start in range(0, max(1, len(parts) - 2), 2)]


def _strings(harness: Harness, path: str) -> Iterator[tuple[str | None, Wording]]:
    """Each string of a file that `[[harness.prompts]]` can name, by its key. A text file is one, and has no key."""
    project = harness.project
    in_code = (literal for dialect in harness.dialects.values() for literal in dialect.literals(project, path))
    for literal in documents.literals(project, path) if path.endswith(documents.EXTENSIONS) else in_code:
        yield literal.key, Wording.of(literal.instruction.text, literal.instruction.slots)
    if not path.endswith((*CODE, *documents.EXTENSIONS)):
        whole = templated_piece(project, file_body(project, path))
        yield None, Wording.of(whole.text, whole.slots)
