"""Criteria, racing and coordinates, wherever people read of them."""

import pytest

import sgpo
from sgpo.delivery.descriptions import describe_delivery
from sgpo.display import ledger as display
from sgpo.display import rubric as rubric_display
from sgpo.ledger.journal import workspace_journal
from sgpo.ledger.records import Criterion, Life, Measure, RatedCriterion, Refusal, Replayed, Reviewed, RolloutRow, Table
from sgpo.ledger.weaknesses import Weaknesses
from sgpo.project.project import Project, Workspace
from tests.report.pages import Ledger, read_report
from tests.support.repos import MENDED, shouting_files

LOUD = Criterion(id="c-loud", origin="model", text="It does not <b>shout</b>.", pattern="It shouts at Ann.")
SHORT = Criterion(id="check:short", origin="check", text="short")


def reviewed(round, frontier, tables, **values):
    entries = [
        RatedCriterion(id=id, life=Life(state=state), measure=Measure(table=table, utility=1.5, bound=1))
        for id, (state, table) in tables.items()
    ]
    values |= {"evidence": "", "traces": 40, "failed": 20}
    return Reviewed(run=1, round=round, entries=entries, frontier=frontier, **values)


@pytest.fixture
def repo(shouting):
    ledger = Ledger(shouting).start()
    rife, gone = Table(a=12, b=2, c=4, d=22, na_failed=4), Table(c=20, d=20)
    refused = [Refusal(text="It greets Ann.", reason="never violated")]
    ledger.add(reviewed(1, ["c-loud"], {"c-loud": ("active", rife)}, born=[LOUD], covered=0.6, refused=refused))
    answer = {"criteria": ("c-loud",), "coordinates": ("instruction", "context"), "reason": "It shouts at Ann."}
    ledger.play(
        ledger.candidate("r1-a", files=MENDED, status="admitted", score=0.7, gain=0.5, **answer),
        ledger.candidate("r1-b", score=None, estimate=0.25, raced_out="It had no chance.").model_copy(
            update={"author": "join"}
        ),
    )
    tables = {"c-loud": ("dormant", gone), "check:short": ("active", rife)}
    ledger.add(reviewed(2, ["check:short"], tables, born=[SHORT], covered=0.6))
    ledger.play()
    return shouting


def test_the_page_shows_each_criterion_with_its_figures_history_and_edits(repo):
    page = read_report(repo)
    short, loud, refused = page.one("#rubric").all("details")
    assert short.one("summary").text.startswith("1The check short passes.active")
    assert "discrimination 0.67, coverage 0.60, predictive validity 0.46" in short.text
    assert "It does not <b>shout</b>.dormant" in loud.one("summary").text
    assert [[cell.text for cell in row.all("td")] for row in loud.one("tbody").all("tr")] == [
        ["dormant", "0%", "1.50"],
        ["active, frontier", "32%", "1.50"],
    ]
    assert (loud.one("summary").one("a").text, len(loud.all("circle"))) == ("r1-a", 1)
    assert "It greets Ann. never violated" in refused.text
    assert page.one("#drift").one("tbody").all("tr")[0].text == "2 in check:short out c-loud 60%0%0%"
    panel = page.one("#c-r1-a")
    (back,) = [link.attributes["href"] for link in panel.all("a") if link.text == "c-loud"]
    assert loud.all(back)
    assert "on echo instruction context" in panel.text
    assert "Context 1 1 valid, 1 admitted" in page.one(".places").text


def test_a_raced_out_and_a_joined_candidate_say_so_everywhere(repo, capsys):
    panel = read_report(repo).one("#c-r1-b").text
    assert "It had no chance. It was heading for about 0.250." in panel
    assert "by joining an earlier edit" in panel
    display.log(sgpo.log(repo.path))
    display.status(sgpo.status(repo.path))
    display.show(sgpo.show("r1-b", repo.path))
    display.show(sgpo.show("r1-a", repo.path))
    said = " ".join(capsys.readouterr().out.split())
    for part in (
        "raced out ~0.250 - - single-rewrite Edit r1-b [joined]",
        "1 admitted and 1 raced out",
        "status raced out because It had no chance.",
        "coordinates instruction, context",
        "answers c-loud It does not <b>shout</b>.",
    ):
        assert part in said


def test_without_ledger_text_the_page_quotes_no_task(repo):
    sgpo.gate("main", "r1-a", repo.path)
    assert all(word in read_report(repo).text for word in ("kindly", "KINDLY", "Ann"))
    repo.write(shouting_files(ledger={"text": False}))
    page = read_report(repo)
    assert [word for word in ("kindly", "KINDLY", "Ann", "missing") if word in page.text] == []
    assert "0.000 → 1.000" in page.one("#tasks").text


def test_a_pull_request_gives_the_reason_as_the_fault(repo):
    delivery, workspace = sgpo.merge("r1-a", directory=repo.path), Workspace.at(repo.path)
    body = describe_delivery(Project.on_main(workspace), workspace_journal(workspace), delivery, shared=False).body
    assert "- Fault: It shouts at Ann.\n" in body


def validated(commit, **failing):
    """A replay of ten tasks, of which those with these numbers fail each check."""
    rows = [
        RolloutRow(task=str(n), seed=0, score=0, trace="", checks={name: n not in own for name, own in failing.items()})
        for n in range(10)
    ]
    return Replayed(key=f"{commit} {failing}", commit=commit, split="validation", rollouts=rows)


def play_edit(repo, before, after):
    """One admitted edit, which was written against the check `short`."""
    ledger = Ledger(repo).start()
    ledger.add(reviewed(1, [], {"check:short": ("probation", Table(a=5, na_passed=5))}, born=[SHORT]))
    edit = ledger.candidate("r1-a", files=MENDED, status="admitted", score=0.7, gain=0.5, criteria=("check:short",))
    ledger.add(validated(edit.parent.commit, **before))
    ledger.add(validated(edit.commit, **after))
    ledger.play(edit)
    return ledger.journal, edit


def test_an_edit_is_credited_with_the_checks_that_validation_shows_it_to_mend(shouting):
    before = {"four": range(4), "three": range(3), "moved": range(6), "short": range(5), "unasked": range(9)}
    journal, edit = play_edit(shouting, before, {"four": (), "three": (), "moved": (8, 9), "short": range(5)})
    journal.add(validated(edit.parent.commit, four=()))  # What is replayed later, on other seeds, changes nothing.
    (weakness,) = Weaknesses(journal).of(edit)
    assert (weakness.criterion, weakness.validation.before, weakness.validation.after) == ("check:four", 4, 0)


@pytest.mark.slow
def test_a_mended_check_is_named_in_the_pool_outside_it_and_in_the_pull_request(shouting, capsys):
    play_edit(shouting, {"short": range(5), "@new": range(6)}, {"short": [0], "@new": ()})
    rubric_display.pool(sgpo.criteria(shouting.path))
    said = " ".join(capsys.readouterr().out.split())
    for part in (
        "check:short on probation: every trace that it applies to failed",
        "answered by r1-a (admitted): failing validation tasks went from 5 to 1",
        "never entered the pool: check:@new answered by r1-a",
        '[rubric] seed = ["',
    ):
        assert part in said
    delivery, workspace = sgpo.merge("r1-a", directory=shouting.path), Workspace.at(shouting.path)
    body = describe_delivery(Project.on_main(workspace), workspace_journal(workspace), delivery, shared=False).body
    assert "- Fault: 6 validation tasks failed the check `@\u200bnew`." in body
    assert "The check @new passes." in read_report(shouting).one("#c-r1-a").text
