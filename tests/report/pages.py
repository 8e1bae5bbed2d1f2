"""Reading a report as a browser would, and ledgers that no quick search would write."""

from dataclasses import dataclass, field
from html.parser import HTMLParser
from pathlib import Path

import sgpo
from sgpo.budget import Spend
from sgpo.ledger.journal import Journal
from sgpo.ledger.records import Candidate, Diagnosis, RoundPlayed, RunStarted, Standing, Version
from sgpo.project.project import Workspace
from tests.support.repos import ECHO, SHOUT, echo_tasks, shouting_files

_VOID = {"meta", "link", "input"}


@dataclass
class Element:
    tag: str
    attributes: dict
    children: list = field(default_factory=list)

    @property
    def text(self):
        return " ".join(self._raw().split())

    def _raw(self):
        return "".join(child if isinstance(child, str) else child._raw() for child in self.children)

    def walk(self):
        for child in self.children:
            if isinstance(child, Element):
                yield child
                yield from child.walk()

    def all(self, name):
        """The elements inside that have a `tag`, a `.class` or an `#id`."""
        return [element for element in self.walk() if name in element._names()]

    def one(self, name):
        (found,) = self.all(name)
        return found

    def _names(self):
        classes = self.attributes.get("class", "").split()
        return {self.tag, f"#{self.attributes.get('id')}", *(f".{name}" for name in classes)}


class _Parser(HTMLParser):
    def __init__(self):
        super().__init__()
        self.open = [Element("", {})]

    def handle_starttag(self, tag, attrs):
        element = Element(tag, dict(attrs))
        self.open[-1].children.append(element)
        if tag not in _VOID:
            self.open.append(element)

    def handle_endtag(self, tag):
        assert self.open.pop().tag == tag

    def handle_data(self, data):
        self.open[-1].children.append(data)


def read_report(repo, held_out=True):
    parser = _Parser()
    parser.feed(Path(sgpo.report(repo.path, held_out=held_out).path).read_text())
    (document,) = parser.open
    return document


def files_quoting(text):
    """A harness with `text` in every task and output, and in the diff of the edit that mends it."""
    rows = [
        row | {"id": f"{row['id']} {text}", "family": text, "input": said, "expected": said}
        for row in echo_tasks()
        for said in [f"{row['input']} {text}"]
    ]
    rows.append({"id": "unchanged", "split": "test", "family": "loud", "input": "HELLO", "expected": "HELLO"})
    return shouting_files(rows=rows) | {"agents/echo.md": ECHO.replace(SHOUT, f"{SHOUT[:-2]}, even {text}\n")}


_CALLS = """
trace = [
    {"agent": "echo", "kind": "model", "input": [{"role": "system", "content": instruction}], "output": "Let me see."},
    {"agent": "echo", "kind": "handoff", "name": "clerk"},
    {"agent": "clerk", "kind": "tool", "name": "file_note", "input": {"text": output}, "output": "Filed " + output},
    MORE
]
mended = output == task["input"]
return {"output": "Noted.", "trace": trace, "checks": {"case": mended}, "tokens": 100 if mended else 80}
"""


def files_calling_a_tool(more="", rows=None, **tables):
    """A harness that always gives the same reply, and is scored on the argument of a tool. `more` is a further step."""
    score = {"kind": "python", "entrypoint": "evals.score:score"}
    scorer = "def score(task, result):\n    return float(result['checks']['case'])\n"
    return shouting_files(_CALLS.replace("MORE", more), rows, score=score, **tables) | {"evals/score.py": scorer}


class Ledger:
    """Writes runs and rounds by hand."""

    def __init__(self, repo):
        self.repo = repo
        self.journal = Journal(Workspace.at(repo.path).repository)
        self.main = Version(commit=repo.rev("main"), tree=repo.rev("main^{tree}"), score=0.2)
        self.standing = Standing(base=self.main, conditions="", incumbent=self.main)
        self.runs = self.rounds = 0

    def start(self):
        self.runs += 1
        self.add(RunStarted(run=self.runs, seed=0, rounds=9, proposer="model", standing=self.standing, spend=Spend()))
        return self

    def candidate(self, id, *edits, files=None, **values):
        """For the next round, on top of `edits`."""
        commit = files and self.repo.branch(id, files)
        defaults = {"category": "single-rewrite", "status": "rejected", "score": 0.2, "summary": f"Edit {id}"}
        return Candidate(
            id=id,
            run=self.runs,
            round=self.rounds + 1,
            author="model",
            operation="rewrite",
            targets=("echo",),
            content_digest="",
            parent=self.main.model_copy(update={"edits": edits}),
            commit=commit,
            tree=commit and self.repo.rev(f"{commit}^{{tree}}"),
            **defaults | values,
        )

    def play(self, *candidates, **spend):
        self.rounds += 1
        winner = next((candidate for candidate in candidates if candidate.status == "admitted"), None)
        if winner:
            incumbent = self.main.model_copy(update={"edits": winner.edits, "score": winner.score})
            self.standing = self.standing.model_copy(update={"incumbent": incumbent})
        played = RoundPlayed(
            run=self.runs,
            round=self.rounds,
            level=1,
            parent="incumbent",
            diagnosis=Diagnosis(failed=1, replayed=1),
            admitted=winner and winner.id,
            standing=self.standing,
            spend=Spend(**spend),
        )
        self.add(*candidates, played)

    def add(self, *records):
        self.journal.add(*records)
        self.journal.write("Test")
