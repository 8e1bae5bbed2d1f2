"""Every change earns its place before it is delivered."""

import pytest

import sgpo
from sgpo_compiler import Passage
from tests.support.proposers import proposing
from tests.support.repos import ECHO, MENDED, SHOUT, echo_tasks, shouting_files

RULE = "- Ne rembourse jamais plus de 500 euros.\n"
LEAVING = Passage("echo", "Always answer in capitals.")
LUCKY = """
if "Be polite" in instruction and os.environ.get("LUCK") and int(task["id"][-1]) % 2:
    output = "lost"
elif int(task["id"][-1]) % 2:
    output = task["input"]
"""


@pytest.mark.slow
@pytest.mark.parametrize("text", [True, False])
def test_an_idle_edit_stays_behind_and_what_leaves_is_quoted(make_repo, monkeypatch, text):
    search = {"operations": ["prune"], "archive": "none", "proposals": 1, "rounds": 4}
    repo = make_repo(shouting_files(LUCKY, echo_tasks(10), search=search, ledger={"text": text}))
    monkeypatch.setenv("LUCK", "1")
    assert sgpo.optimize(repo.path).admitted == 2
    monkeypatch.delenv("LUCK")
    polite = next(c.id for c in sgpo.log(repo.path).candidates if "-- Be polite" in sgpo.show(c.id, repo.path).diff)

    finished = repo.sgpo("merge")
    assert (finished.status, repo.read("agents/echo.md")) == (0, MENDED["agents/echo.md"])
    assert 'echo: "Always answer in capitals."' in finished.out
    assert f"the validation tasks do not bear them out: {polite}" in finished.out
    assert 'echo: "Always answer in capitals."' in repo.git("log", "-1", "--format=%B")
    assert (sgpo.status(repo.path).pending, sgpo.merge(directory=repo.path).verdict) == ((), None)
    sgpo.rollback(directory=repo.path, edit=sgpo.log(repo.path).deliveries[0].edits[0])
    assert repo.read("agents/echo.md") == ECHO


def test_a_rewrite_keeps_the_rules_that_no_task_exercises(make_repo):
    rewrite = "echo.write_text(echo.read_text().partition('You repeat')[0] + 'Say it back.\\n')"
    repo = proposing(make_repo, rewrite)
    repo.commit({"agents/echo.md": ECHO + RULE})
    delivery = sgpo.optimize(repo.path, merge=True).delivery
    assert (delivery.verdict, delivery.removed, delivery.idle) == ("pass", (LEAVING,), ())
    assert repo.read("agents/echo.md") == (ECHO + RULE).replace(SHOUT, "") + "\nSay it back.\n"
    assert repo.rev(delivery.gate.head + "^{tree}") == repo.rev("main^{tree}")
    assert sgpo.verify(repo.path).ok
    sgpo.rollback(directory=repo.path, edit=delivery.edits[0].id)
    assert repo.read("agents/echo.md") == ECHO + RULE


def test_a_limit_that_a_commit_loosens_on_the_side_stays_as_it_was(shouting):
    shouting.commit({"agents/echo.md": ECHO + RULE})
    shouting.branch("work", {"agents/echo.md": MENDED["agents/echo.md"] + RULE.replace("500", "5000")})
    finished = shouting.sgpo("merge", "work", "--json")
    assert finished.json["removed"] == [{"agent": "echo", "text": "Always answer in capitals."}]
    assert shouting.read("agents/echo.md") == MENDED["agents/echo.md"] + RULE


def test_a_sliver_of_the_range_buys_no_deletion_alone_or_beside_a_gain(make_repo):
    files = shouting_files(
        "output = [output, len(instruction)]", score={"entrypoint": "evals.score:score", "range": [0, 100]}
    )
    scorer = "def score(task, result):\n    text, size = result['output']\n"
    scorer += "    return 50 + 30 * (text == task['expected']) - size / 500\n"
    repo = make_repo(files | {"agents/echo.md": ECHO + RULE, "evals/score.py": scorer})
    assert sgpo.gate("main", repo.branch("short", {"agents/echo.md": ECHO}), repo.path).verdict == "fail"
    assert sgpo.merge(repo.branch("both", MENDED), repo.path).removed == (LEAVING,)
    assert RULE in repo.read("agents/echo.md")


def test_a_change_that_does_nothing_spends_no_test_task(shouting):
    delivery = sgpo.merge(shouting.branch("idle", {"agents/echo.md": ECHO + "- Smile.\n"}), shouting.path)
    assert (delivery.verdict, delivery.gate.split, delivery.commit) == ("fail", "validation", None)
    assert {task["id"].split("-")[0] for task in shouting.rollouts()} == {"validation"}


def test_a_small_gain_near_the_top_is_found_and_merged(make_repo):
    few = "if int(task['id'].split('-')[1]) % 25: output = task['input']"
    repo = make_repo(shouting_files(few, echo_tasks(125), search={"operations": ["prune"]}))
    result = sgpo.optimize(repo.path, merge=True)
    assert (result.base_score, result.delivery.gate.head_score, result.delivery.verdict) == (0.96, 1, "pass")


def test_a_kept_passage_stays_even_if_it_does_harm_and_a_misquoted_one_is_an_error(make_repo):
    repo = make_repo(shouting_files(harness={"keep": ["Always answer in capitals."]}))
    assert sgpo.optimize(repo.path, merge=True).delivery.verdict is None
    with pytest.raises(sgpo.InputError, match="keep:Always answer in capitals"):
        sgpo.merge(repo.branch("work", MENDED), repo.path)
    with pytest.raises(sgpo.InputError, match=r"harness\.keep.*Did you mean 'Always answer in capitals"):
        sgpo.optimize(make_repo(shouting_files(harness={"keep": "Always reply in capitals."})).path)


@pytest.mark.parametrize(("rare", "elsewhere", "verdict"), [(10, 0, "fail"), (2, 0, "fail"), (2, 1, "pass")])
def test_a_higher_mean_does_not_buy_a_lost_label(make_repo, rare, elsewhere, verdict):
    def label(n):
        return "leak" if n < rare else "fine"

    rows = [{**row, "expected": label(int(row["id"].split("-")[1]))} for row in echo_tasks(40)]
    alarms = f"""
    split, n = task["id"].split("-")
    alarmed = int(n) < 35 if "capitals" in instruction else {elsewhere} and split != "test" and int(n) < {rare}
    output = "leak" if alarmed else "fine"
    """
    repo = make_repo(shouting_files(alarms, rows))
    result = sgpo.gate("main", repo.branch("quiet", MENDED), repo.path)
    assert (result.verdict, result.gain > 0.3) == (verdict, True)
    assert ("the label 'leak' was mostly right and now never is" in result.reasons) == (verdict == "fail")


def test_a_file_whose_splits_repeat_each_other_can_be_tried_and_delivers_nothing(make_repo):
    rows = [{**row, "input": f"say {row['id'][-1]}", "expected": f"say {row['id'][-1]}"} for row in echo_tasks()]
    repo = make_repo(shouting_files(rows=rows))
    assert sgpo.doctor(repo.path).ok
    finished = repo.sgpo("run", "--merge", "--json")
    assert (finished.json["delivery"]["verdict"], repo.read("agents/echo.md")) == ("fail", ECHO)
    assert "nothing is held out" in finished.err


def test_a_label_that_the_test_split_lacks_is_guarded_too(make_repo):
    rows = [
        row | {"expected": "fraud" if row["id"][-1] in "01" and row["split"] != "test" else "ok"}
        for row in echo_tasks(10)
    ]
    repo = make_repo(shouting_files("output = 'fraud' if 'capitals' in instruction else 'ok'", rows))
    delivery = sgpo.merge(repo.branch("quiet", MENDED), repo.path)
    assert (delivery.gate.gain, delivery.gate.reasons) == (1, ("the label 'fraud' was mostly right and now never is",))


@pytest.mark.parametrize("fickle", [True, False])
def test_a_few_mended_tasks_buy_a_removal_only_where_wording_alone_flips_none(make_repo, fickle):
    flips = f"""
    if task["id"] == "validation-0" and "rembourse" in instruction and not ({fickle} and "Thank" in instruction):
        output = "lost"
    """
    repo = make_repo(shouting_files(flips, echo_tasks(12)) | {"agents/echo.md": ECHO + RULE})
    assert sgpo.merge(repo.branch("both", MENDED), repo.path).verdict == "pass"
    assert (RULE in repo.read("agents/echo.md")) == fickle
