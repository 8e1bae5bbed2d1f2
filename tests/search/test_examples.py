import random

from sgpo.config import Config
from sgpo.config.schema import SearchConfig
from sgpo.history.records import Finding
from sgpo.search.controller import choose_requests
from sgpo.search.proposers.examples import example_sets
from sgpo_compiler import Files, Request, compile_edit, discover, feasible
from tests.support.briefs import brief_of, failure, task

CONFIG = Config.model_validate({"tasks": {"file": "tasks.jsonl"}, "replay": {"entrypoint": "run:run"}})
FILES = {"app.py": 'from agents import Agent\nsorter = Agent(name="sorter", instructions="Sort the message.")\n'}
EXAMPLES = Request(operation="examples", targets=("sorter",))


def tasks(labels):
    return [
        task(f"t{n}", f"Message {n}\n\nin {{two}} parts" if n == 0 else f"Message {n}", f"label{n % labels}")
        for n in range(8 * labels)
    ]


def brief(files, known, failing, *steps):
    failures = [failure("", *steps, id=t.id, input=t.input, expected=t.expected) for t in failing]
    blame = Finding(kind="requirement", agents=("sorter",), weight=0.7)
    return brief_of(discover(Files.of(files)), blame, failures=failures, tasks=known)


def with_examples(files, examples):
    return files | compile_edit(Files.of(files), EXAMPLES.model_copy(update={"content": {"examples": examples}}))


def test_every_label_is_covered_though_the_batch_shows_one():
    for labels in (7, 30):
        known = tasks(labels)
        chosen = next(example_sets(EXAMPLES, brief(FILES, known, known[1:2]), CONFIG))
        assert {example["output"] for example in chosen} == {task.expected for task in known}
        assert len(with_examples(FILES, chosen)["app.py"].splitlines()) < CONFIG.search.max_changed_lines


def test_a_second_edit_keeps_the_examples_and_adds_what_still_fails():
    known = tasks(3)
    first = next(example_sets(EXAMPLES, brief(FILES, known, known[:1]), CONFIG))
    assert known[0].input in [example["input"] for example in first]
    failing = [task for task in known if task.input not in [example["input"] for example in first]][:2]
    second = next(example_sets(EXAMPLES, brief(with_examples(FILES, first), known, [known[0], *failing]), CONFIG))
    assert second == [*first, *({"input": task.input, "output": task.expected} for task in failing)]


def test_an_agent_that_hands_over_is_not_taught_the_final_answers():
    files = {"app.py": FILES["app.py"] + 'last = Agent(name="last", instructions="Answer.")\n'}
    known = tasks(3)
    assert not list(
        example_sets(EXAMPLES, brief(files, known, known[:2], {"agent": "sorter"}, {"agent": "last"}), CONFIG)
    )


def test_where_answers_are_labels_examples_are_tried_first():
    def first(known):
        told = brief(FILES, known, known[:1])
        return choose_requests(feasible(told.graph), told, [1], SearchConfig(), random.Random(0))[1][0].operation

    assert first(tasks(3)) == "examples"
    assert first([task(f"t{n}", "Hello", f"Answer {n}") for n in range(9)]) == "rewrite"
