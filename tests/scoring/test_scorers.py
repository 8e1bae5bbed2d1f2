import pytest

import sgpo
from sgpo.ledger.journal import Journal
from sgpo.project.project import Workspace
from sgpo.project.tasks import Task
from sgpo.replay.replayer import make_plan
from sgpo.replay.rollout import Answer
from sgpo.replay.scorebook import mean_score
from sgpo.scoring.kinds import SCORERS
from tests.support.grading import grade, grader, task
from tests.support.model_server import refusal
from tests.support.repos import MENDED, ROOT, echo_tasks, jsonl, shouting_files


@pytest.mark.parametrize(
    ("config", "cases"),
    [
        (
            {"kind": "exact"},
            [
                ("yes", " yes\n", 1),
                ("yes", "Yes", 0),
                ("42", 42, 1),
                ("007", 7, 0),
                (1, True, 0),
                ({"a": 1}, '{"a":1}', 1),
            ],
        ),
        ({"kind": "exact", "ignore_case": True, "range": [1, 5]}, [("yes", "YES", 5), ("yes", "no", 1)]),
        ({"kind": "contains"}, [("bill", "a bill!", 1), (["a", "z"], "a b c", 0), ("é", {"k": "é"}, 1)]),
        ({"kind": "contains", "partial": True}, [(["a", "z"], "a b c", 0.5)]),
        ({"kind": "regex"}, [(r"^\d+$", "123", 1), (r"^\d+$", "12a", 0)]),
        ({"kind": "regex", "pattern": "ok"}, [(None, "it is ok", 1)]),
        (
            {"kind": "json"},
            [
                ({"a": 1}, 'Here [1]:\n```json\n{"b": 2, "a": 1}\n```', 1),
                ({"a": 1, "b": 2}, {"a": 1}, 0),
                ({"a": 1}, "no", 0),
                ([1, 2], "[2, 1]", 0),
            ],
        ),
        ({"kind": "json", "partial": True}, [({"a": 1, "b": 2}, {"a": 1, "b": 3}, 0.5)]),
    ],
)
def test_matching_scorers(make_repo, config, cases):
    with make_repo(shouting_files(score=config)).runtime() as runtime:
        scorer = runtime.grader
        grades = [scorer.grade(Task("t", "", "test", "t", wanted), Answer(output=given)) for wanted, given, _ in cases]
    assert [grade.score for grade in grades] == [score for *_, score in cases]


def test_tasks_that_cannot_be_scored_are_refused_before_any_rollout(make_repo):
    rows = [*echo_tasks(), {"id": "bare", "input": "(", "split": "test"}]
    with pytest.raises(sgpo.InputError, match="`expected` is missing from 1 task, first from 'bare'"):
        make_repo(shouting_files(rows=rows)).replay()
    rows[-1]["expected"] = "("
    with pytest.raises(sgpo.InputError, match="'bare' is not a regular expression"):
        make_repo(shouting_files(rows=rows, score={"kind": "regex"})).replay()


def scored_by(make_repo, body, **more):
    files = shouting_files(score={"kind": "python", "entrypoint": "evals.score:score"}, **more)
    return make_repo(files | {"evals/score.py": f"def score(task, result):\n    {body}\n"})


@pytest.mark.promise(4)
def test_a_python_scorer_gets_the_whole_task_and_is_always_the_bases(make_repo):
    rows = [{**row, "slots": "own"} for row in echo_tasks()]
    body = "return {'score': 0.25, 'feedback': task['slots'] + result['output'][:2], 'checks': {'x': True}}"
    repo = scored_by(make_repo, body, rows=rows)
    repo.branch("cheat", {"evals/score.py": "def score(task, result): return 1"})
    grade = repo.replay("cheat")[0].grade
    assert (grade.score, grade.feedback, grade.checks) == (0.25, "ownKI", {"x": True})


@pytest.mark.parametrize("body", ["return float('nan')", "return '1'", "return 1.5", "return None", "return 1 / 0"])
def test_a_bad_score_is_an_error_that_names_the_task(make_repo, body):
    with pytest.raises(sgpo.InputError, match="On task 'optimization-0', the scorer"):
        scored_by(make_repo, body).replay(count=1)


def judged(make_repo):
    files = shouting_files(score={"kind": "judge", "rubric": "rubric.md", "range": [1, 5]}, model={"name": "m"})
    return make_repo(files | MENDED | {"rubric.md": "Reward calm answers."})


def test_the_judge_reads_the_rubric_and_outlasts_bad_replies(make_repo, model):
    model.script(refusal(503, "busy"), {"reason": "Great.", "score": 9}, {"reason": "Calm.", "score": 4})
    grade = judged(make_repo).replay(count=1)[0].grade
    assert (grade.score, grade.feedback) == (4, "Calm.")
    assert "Reward calm answers." in model.requests[-1]["messages"][0]["content"]


def test_a_tasks_own_rubric_is_read_under_a_header_in_any_case(make_repo, model):
    model.script({"reason": "Fine.", "score": 1})
    rows = [{**row, "expected": None, "Rubric": "Be calm."} for row in echo_tasks()]
    make_repo(shouting_files(rows=rows, score={"kind": "judge"}, model={"name": "m"})).replay(count=1)
    assert "Be calm." in model.requests[-1]["messages"][0]["content"]


def test_a_python_scorer_gets_no_thinking(make_repo):
    said = "'<think>Draft.</think>Final.'"
    extra = (
        f"output = {{'output': {said}, 'trace': [{{'output': {said}}}, {{'kind': 'reasoning', 'output': 'Draft.'}}]}}"
    )
    repo = scored_by(make_repo, "return {'score': 1, 'feedback': str(result)}", extra=extra)
    seen = repo.replay(count=1)[0].grade.feedback
    assert (seen.count("Final."), seen.count("Draft.")) == (2, 0)


@pytest.mark.parametrize(
    ("expected", "score", "reply"),
    [
        ({"a": 1}, {"kind": "json"}, '{"a": 1}'),
        (["red", "crimson"], {"kind": "contains", "match": "any"}, "red"),
        (["red", "round"], {"kind": "contains"}, None),
        ("r.d", {"kind": "regex"}, None),
        ({"contains": ["red"]}, {"kind": "trace"}, None),
    ],
)
def test_an_example_shows_expected_only_where_that_is_a_reply(expected, score, reply):
    assert grader([expected], **score).scorer.example_reply(task(expected)) == reply


@pytest.mark.parametrize(
    ("score", "message"),
    [
        ({"kind": "lable"}, "Did you mean 'label'"),
        ({"kind": "contains", "ignorecase": True}, "unknown key 'score.ignorecase'. Did you mean 'ignore_case'"),
        ({"kind": "number", "tolerance": -1}, "score.tolerance = -1 is not allowed: it should be greater"),
        ({"kind": "regex", "pattern": "("}, "score.pattern is not a regular expression"),
    ],
)
def test_a_bad_option_names_the_file_and_the_fix(score, message):
    with pytest.raises(sgpo.InputError, match=f"^sgpo.toml: .*{message}"):
        grader(["7"], **score)


def test_an_option_of_another_kind_may_stay_in_the_table():
    assert grade(7, "7", kind="number", ignore_case=True).score == 1


def test_every_kind_and_option_is_documented():
    page = (ROOT / "docs/scorers.md").read_text()
    names = {*SCORERS, *(name for scorer in SCORERS.values() for name in scorer.options_type.model_fields)}
    assert [name for name in names if f"`{name}`" not in page] == []


def test_scores_of_earlier_rules_are_reused_neither_from_the_cache_nor_from_the_ledger(shouting, monkeypatch):
    journal = Journal(Workspace.at(shouting.path).repository, None)

    def score():
        with shouting.runtime() as runtime:
            plan = make_plan(runtime.project.tasks.split("validation"), 1)
            return mean_score(runtime.scorebook(journal).scores(runtime.project.base, plan, ""))

    with monkeypatch.context() as earlier:
        earlier.setattr("sgpo.scoring.grader.RULES", 1)
        earlier.setattr("sgpo.scoring.exact.same", lambda *_, **__: True)
        assert score() == 1
    assert (score(), len(shouting.rollouts())) == (0, 6)


def test_a_new_label_in_another_task_changes_a_cached_grade(make_repo):
    rows = [{**row, "expected": "billing"} for row in echo_tasks()]
    repo = make_repo(shouting_files("output = 'billing or sales'", rows, score={"kind": "label"}))
    assert repo.replay(count=1)[0].grade.score == 1
    rows[-1]["expected"] = "sales"
    repo.commit({"evals/tasks.jsonl": jsonl(rows)})
    assert repo.replay(count=1)[0].grade.score == 0
