"""Traces before and after, in the report and in `show`."""

import shutil

import pytest

import sgpo
from sgpo.cache import Cache
from sgpo.ledger.records import Replayed, RolloutRow
from tests.report.pages import Ledger, files_calling_a_tool, read_report
from tests.support.repos import MENDED, Repo, echo_tasks, jsonl, shouting_files

MADE_UP = '{"agent": task["input"], "kind": task["input"], "name": "find " + task["input"]}'


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("traces")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SCRATCH", str(folder))
        repo = Repo.create(folder / "repo", files_calling_a_tool(MADE_UP, search={"operations": ["prune"]}))
        sgpo.optimize(repo.path, merge=True)
    return repo


@pytest.fixture
def merged(finished, tmp_path):
    return Repo(shutil.copytree(finished.path, tmp_path / "repo"))


def winner(repo):
    return sgpo.status(repo.path).last_delivery.edits[0]


def recorded(repo, before, after, task="optimization-0", split="optimization"):
    """A ledger whose candidate r1-a mends one task, with these traces."""
    ledger = Ledger(repo).start()
    candidate = ledger.candidate("r1-a", files=MENDED, status="admitted")
    cache = Cache(repo.path / ".git/sgpo")
    for score, (commit, trace) in enumerate([(ledger.main.commit, before), (candidate.commit, after)]):
        cache.put(commit, {"answer": {"output": "Done.", "trace": trace}})
        row = RolloutRow(task=task, seed=0, score=score, trace=commit)
        ledger.add(Replayed(key=commit, commit=commit, split=split, rollouts=[row]))
    cache.close()
    ledger.play(candidate)
    return ledger


def booking(city, **more):
    return [{"agent": "echo", "kind": "tool", "name": "book", "input": {"city": city, **more}, "output": "Booked."}]


def test_the_default_page_marks_the_step_and_quotes_no_held_out_task(merged):
    page = read_report(merged, held_out=False)
    task = page.one("#tasks").all(".task")[0]
    assert "Step 3 is the first that differs: its arguments change." in task.text
    assert [cell.text for cell in task.one(".trace").all(".after")] == [
        "echo replies",
        "echo hands off to clerk",
        "clerk calls file_note",
        "[withheld] [withheld] [withheld]",
    ]
    assert "file_note" in task.one(".first").text
    assert page.one(f"#c-{winner(merged)}").all(".trace")
    html = merged.read(".git/sgpo/report.html").lower()
    assert [text for text in ("test sentence", "validation sentence", "let me see") if text in html] == []


def test_held_out_adds_arguments_and_results_but_never_the_prompt(merged):
    trace = read_report(merged).one("#tasks").all(".trace")[0]
    said = "kindly repeat test sentence number 0"
    assert trace.one(".first").one(".after").text == f'clerk calls file_note {{"text": "{said}"}} Filed {said}'
    assert "Be polite" not in trace.text


def test_a_panel_quotes_an_optimization_task_by_default(shouting):
    recorded(shouting, booking("Oslo"), booking("Lima"))
    task = read_report(shouting, held_out=False).one("#c-r1-a").one(".task")
    assert [mark.text for mark in task.all("mark")] == ["Oslo", "Lima"]
    assert "kindly repeat optimization sentence number 0" in task.text


@pytest.mark.parametrize(
    ("tables", "task", "held_out"),
    [
        ({"ledger": {"text": False}}, "optimization-0", True),
        ({"ledger": {"text": False}, "tasks": {"quote": True}}, "optimization-0", False),
        ({"tasks": {"quote": False}}, "optimization-0", False),
        ({}, "validation-0", False),
        ({}, "no-longer-in-the-file", False),
    ],
)
def test_a_task_that_is_private_or_has_left_the_optimization_split_is_not_quoted(make_repo, tables, task, held_out):
    repo = make_repo(shouting_files(**tables))
    recorded(repo, booking("Oslo"), booking("Lima"), task)
    page = read_report(repo, held_out)
    assert "its arguments change" in page.one("#c-r1-a").text
    assert [text for text in ("Oslo", "Lima", "Booked", "Done.", "sentence number") if text in page.text] == []


def test_show_compares_a_few_changed_tasks_and_no_test_task(merged):
    shown = merged.sgpo("show", winner(merged), "--json").json
    assert [task["change"] for task in shown["tasks"]] == ["better"] * 3
    assert "test sentence" not in str(shown).lower()
    task = shown["tasks"][0]
    assert task["before"]["output"] == task["after"]["output"] == "Noted."
    assert task["trace"]["first_difference"] == 3
    assert task["trace"]["steps"][2]["after"]["arguments"] == f'{{"text": "{task["input"]}"}}'


def test_show_prints_a_named_test_task_in_two_columns(merged):
    printed = merged.sgpo("show", winner(merged), "--task", "test-2").out
    lines = [" ".join(line.split()) for line in printed.splitlines()]
    assert [line for line in lines if line.startswith("Task ")] == ["Task test-2 (test): 0.000 to 1.000"]
    assert "2 echo hands off to clerk echo hands off to clerk" in lines
    assert "> 3 clerk calls file_note clerk calls file_note" in lines
    assert "safety pass" not in printed


def test_show_says_which_tasks_can_be_named(merged):
    with pytest.raises(sgpo.InputError, match=r"not both replayed on a task 'nope'\. Name one that they were: \w+-0"):
        sgpo.show(winner(merged), merged.path, task="nope")


def test_show_leaves_out_a_task_that_has_become_a_test_task(shouting):
    recorded(shouting, booking("Oslo"), booking("Lima"))
    shouting.commit({"evals/tasks.jsonl": jsonl([echo_tasks()[0] | {"split": "test"}, *echo_tasks()[1:]])})
    assert sgpo.show("r1-a", shouting.path).tasks == ()


def test_without_the_cache_show_keeps_the_scores_and_says_why(merged):
    shutil.rmtree(merged.path / ".git/sgpo")
    printed = merged.sgpo("show", winner(merged)).out
    assert printed.count("0.000 to 1.000") == printed.count("not in this machine's cache") == 3


def test_the_top_of_a_bundle_is_compared_with_what_the_bundle_was_made_from(shouting):
    ledger = recorded(shouting, booking("Oslo"), booking("Lima"))
    lower = ledger.candidate("r2-a", files={"notes": "lower"})
    update = {"id": "r2-b", "parent": lower.version, "together": ("r2-a",)}
    ledger.play(lower, ledger.journal.candidates["r1-a"].model_copy(update=update))
    shown = sgpo.show("r2-b", shouting.path)
    assert (shown.compared_with.edits, shown.tasks[0].trace.first_difference) == ((), 1)


def test_a_long_trace_is_cut_around_its_first_difference_unless_the_task_is_named(shouting):
    start, end = booking("Rome") * 50, booking("Bern") * 50
    recorded(shouting, start + booking("Oslo") + end, start + booking("Lima") + end)
    cut, whole = (sgpo.show("r1-a", shouting.path, task=task).tasks[0].trace for task in (None, "optimization-0"))
    assert cut.summary == "Step 51 is the first that differs: its arguments change. Shown are steps 46 to 65 of 101."
    assert len(whole.steps) == 101


def test_secrets_and_markup_in_a_trace_do_no_harm(shouting, monkeypatch):
    key, password, markup = "swordfish-opensesame", "Tr0ub4dor-and-3", "[bold]<b>\x1b[31m"
    after = [*booking(key, password=password), {"kind": "tool", "name": key, "output": f"{password} {markup}"}]
    recorded(shouting, booking("Oslo"), after)
    monkeypatch.setenv("SERVICE_API_KEY", key)
    printed = shouting.sgpo("show", "r1-a").out
    texts = [printed, sgpo.show("r1-a", shouting.path).model_dump_json(), read_report(shouting).text]
    assert [word for word in ("swordfish", "Tr0ub4dor", "\x1b") if word in "".join(texts)] == []
    assert all("[secret] [bold]<b>" in text for text in texts)
