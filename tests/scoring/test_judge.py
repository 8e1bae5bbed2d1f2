import pytest

import sgpo
from tests.support.model_server import Raw, completion, refusal
from tests.support.repos import MENDED, echo_tasks, shouting_files

LONG = "output = 'Calm words. ' * 3000 + 'PASSWORD' + ' Calm words.' * 3000"


def judged(make_repo, extra="", rows=None, **score):
    files = shouting_files(extra, rows, score={"kind": "judge", "rubric": "Be calm.", **score}, model={"name": "m"})
    return make_repo(files | MENDED)


def asked(request):
    return request["messages"][0]["content"]


def test_it_reads_the_middle_of_a_long_answer_and_of_a_long_task(make_repo, model):
    model.answer = lambda request: {"reason": "Read.", "score": int("PASSWORD" not in asked(request))}
    rows = [{**row, "input": f"{'Before. ' * 2000}{row['id']}{' After.' * 2000}"} for row in echo_tasks()]
    assert judged(make_repo, LONG, rows).replay(count=1)[0].grade.score == 0
    assert rows[0]["input"] in asked(model.requests[0])


def test_an_answer_that_it_cannot_read_whole_fails_and_says_why(make_repo, model):
    too_long, fine = refusal(400, "context_length_exceeded"), {"reason": "Fine.", "score": 1, "word": "hi"}
    model.answer = lambda request: too_long if len(asked(request)) > 10_000 else fine
    repo = judged(make_repo, LONG)
    grade = repo.replay(count=1)[0].grade
    assert (grade.score, grade.checks) == (0, {"fits the judge": False})
    assert "72,008 characters is too long for the judge" in grade.feedback
    assert not sgpo.doctor(repo.path).ok


def test_an_endpoint_that_cuts_the_question_in_silence_gives_no_score(make_repo, model):
    usage = {"usage": {"prompt_tokens": 4096, "completion_tokens": 9}}
    model.script(Raw(completion({"reason": "Fine.", "score": 1}) | usage))
    with pytest.raises(sgpo.OutageError, match="kept only 4,096 tokens"):
        judged(make_repo, LONG).replay(count=1)


@pytest.mark.parametrize("reply", [{"reason": "Fine.", "score": "0.5"}, 'By [1]: {"reason": "Fine.", "score": 0.5}'])
def test_its_score_is_read_as_text_and_after_other_brackets(make_repo, model, reply):
    model.script(reply)
    assert (judged(make_repo).replay(count=1)[0].grade.score, len(model.requests)) == (0.5, 1)


def test_it_sees_no_thinking_and_is_told_of_alternatives_and_calls(make_repo, model):
    model.script({"reason": "Fine.", "score": 1})
    rows = echo_tasks()
    rows[0]["expected"], rows[1]["expected"] = ["oar", "paddle"], {"calls": ["pay"]}
    extra = "output = {'output': '<think>DRAFT</think>Hello.', 'trace': [{'kind': 'tool', 'name': 'refund'}]}"
    judged(make_repo, extra, rows, match="any").replay()
    questions = "\n".join(map(asked, model.requests))
    assert "DRAFT" not in questions
    assert '(any one of them is right): "paddle"' in questions
    assert questions.count('called: [{"name": "refund"') == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("line", "asks_again"),
    [("max_output_tokens = 99", True), ('base_url = "URL/other"', True), ("timeout = 99", False)],
)
def test_a_grade_is_reused_only_under_the_settings_that_made_it(make_repo, model, line, asks_again):
    model.script({"reason": "Fine.", "score": 1}, {"reason": "Poor.", "score": 0})
    repo = judged(make_repo)
    repo.replay(count=1)
    repo.commit({"sgpo.toml": repo.read("sgpo.toml") + line.replace("URL", model.url)})
    assert (repo.replay(count=1)[0].grade.score, len(repo.rollouts())) == (0 if asks_again else 1, 1)
