"""What a rollout uses, beside the scores: under each objective, in a migration, and where the ledger lacks it."""

from pathlib import Path

import pytest

import sgpo
from sgpo.ledger.records import MeanUsage
from tests.report.pages import Ledger, read_report
from tests.search.test_migration import files, served  # noqa: F401
from tests.support.padded import padded_files
from tests.support.teams import clone


def searched(repo, main, *candidates, objective="score"):
    ledger = Ledger(repo)
    ledger.main = ledger.main.model_copy(update={"usage": main})
    update = {"base": ledger.main, "incumbent": ledger.main, "objective": objective}
    ledger.standing = ledger.standing.model_copy(update=update)
    ledger.start().play(*(ledger.candidate(f"r1-{n}", **values) for n, values in enumerate(candidates)))
    return read_report(repo)


@pytest.mark.parametrize(
    ("objective", "usage", "titles"),
    [
        ("score", MeanUsage(tokens=10, cost=0.00002), ["Score by cost of a rollout"]),
        ("score", MeanUsage(tokens=10, cost=0), ["Score by tokens of a rollout"]),
        ("score", MeanUsage(seconds=2), []),
        ("latency", MeanUsage(tokens=10, seconds=2), ["Score by seconds of a rollout"]),
    ],
)
def test_the_plot_takes_the_best_unit_that_is_known(shouting, objective, usage, titles):
    plots = searched(shouting, usage, {"usage": usage}, objective=objective).all("#cost")
    assert [plot.one("h2").text for plot in plots] == titles
    assert not any("e-0" in plot.text for plot in plots)


def test_the_plot_places_main_and_the_scored_candidates_and_a_panel_has_both_sides(shouting):
    dearer = {"score": 0.8, "usage": MeanUsage(tokens=400), "unadmitted": "It saves nothing.", "saving": -3}
    page = searched(shouting, MeanUsage(tokens=100), dearer, {"score": None})
    places = [(dot.attributes["cx"], dot.attributes["cy"]) for dot in page.one("#cost").all("circle")]
    assert places == [("0%", "100%"), ("100%", "0%")]
    panel = page.one("#c-r1-0").text
    for said in ("Tokens a rollout 100 → 400 +300% Cost a rollout unknown", "it adds 300%", "It saves nothing."):
        assert said in panel


def test_only_what_was_checked_is_said_to_pass(shouting):
    verdicts = {"load": "pass", "safety": "pass", "invocation": "unknown"}
    panel = searched(shouting, MeanUsage(), {"verdicts": verdicts}).one("#c-r1-0")
    assert [pill.text for pill in panel.all(".pass")] == ["load pass"]
    assert "no safety check failed invocation not checked" in panel.text


@pytest.mark.parametrize("name", ["format-1.bundle", "demo-1.bundle"])
def test_a_ledger_without_usage_shows_it_as_unknown_and_has_no_plot(tmp_path, name):
    page = read_report(clone(Path(__file__).parents[1] / "archive" / name, tmp_path))
    for part in (page.one(".tiles"), page.one("#gate"), page):
        assert {figure.text for usage in part.all(".usage") for figure in usage.all("dd")} == {"unknown"}
    assert page.all("#cost") == []


def test_a_search_for_fewer_tokens_leads_with_the_saving(make_repo):
    repo = make_repo(padded_files(search={"objective": "tokens", "rounds": 1}))
    gate = sgpo.optimize(repo.path, merge=True).delivery.gate
    page = read_report(repo)
    change = f"Tokens a rollout {gate.base_usage.tokens:.0f} → {gate.head_usage.tokens:.0f} -{gate.saving:.0%}"
    assert f"Saves {gate.saving:.0%} pass of the tokens" in page.one(".tiles").text
    assert change in page.one(".tiles").text
    assert change in page.one("#gate").text
    assert page.one("#scores").all("h2")[0].text == "Score by tokens of a rollout"
    assert [label.one("text").text for label in page.all(".landmark")] == ["main", "incumbent"]
    assert f"{gate.saving:.0%}" in page.one("#lineage").text


@pytest.mark.slow
@pytest.mark.usefixtures("served")
def test_a_migration_has_three_columns_and_its_first_edit_shows_what_broke(make_repo):
    repo = make_repo(files())
    swap, _ = sgpo.migrate("big-1", "small", repo.path, merge=True).edits
    page = read_report(repo)
    for part in (page.one(".tiles"), page.one("#gate")):
        names, scores, *_ = ([cell.text for cell in row.walk()] for row in part.one(".migration").all("tr"))
        assert (names[1:], scores[1:]) == (["big-1", "small as it is", "small repaired"], ["1.000", "0.000", "1.000"])
    panel = page.one(f"#c-{swap.id}")
    assert "-1.000 over main on the old model" in panel.text
    assert "Step 1 is the first that differs: its result changes." in panel.all(".worse")[0].text
    assert "model" not in [header.text for header in page.one(".grid").all("th")]
