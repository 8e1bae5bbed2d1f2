import pytest

from sgpo.budget import Spend
from sgpo.ledger.journal import Journal
from sgpo.ledger.records import Diagnosis, RoundPlayed, Standing, Version
from sgpo.search.context import Search
from sgpo.search.evaluate.build import blank_candidate
from sgpo.search.select.parents import choose_slot
from sgpo_archive import Elite, Elites, write_tree
from sgpo_compiler import Request
from tests.support.repos import ECHO, shouting_files

DANGLING = {"agents/echo.md": ECHO.replace("name: echo\n", "name: echo\nhandoffs: [nobody]\n")}
ELITES = {
    "ancestor": (0.75, "a"),
    "near": (0.7, "b"),
    "behind": (0.69, "c"),
    "stale": (None, "d"),
    "mender": (0.75, "e"),
}


@pytest.fixture
def parents(make_repo):
    """The slots that rounds choose. Every snapshot but the mender's has a route to nowhere."""

    def parents(slots, frugal=False, menders_child_by=None, **config):
        config |= {"epsilon": 0.05, "max_rollouts": 20 if frugal else None}
        with make_repo(shouting_files(search=config) | DANGLING).runtime() as runtime:
            repository, base = runtime.project.repository, runtime.project.base
            main = Version(commit=base.commit, tree=base.tree)
            mended = write_tree(repository, main.tree, {"agents/echo.md": ECHO.encode()})
            trees = dict.fromkeys(ELITES, main.tree) | {"mender": mended}
            elites = {name: Elite(name, name, name, trees[name], ELITES[name][0], (ELITES[name][1],)) for name in slots}
            incumbent = main.model_copy(update={"edits": ("a", "z"), "score": 0.8})
            standing = Standing(base=main, conditions="", incumbent=incumbent, elites=Elites(elites))
            search = Search(runtime, Journal(repository), run=1, seed=0)
            if menders_child_by:
                search.journal.add(*round_on(Version.of(elites["mender"]), menders_child_by, standing))
            assert {choose_slot(search, standing, round) for round in range(1, 20, 2)} == {None}
            return {choose_slot(search, standing, round) for round in range(2, 80, 2)}

    return parents


def round_on(parent, author, standing):
    request = Request(operation="prune", targets=("echo",))
    child = blank_candidate(request, parent, run=1, round=1, place=0, author=author, reason="")
    diagnosis = Diagnosis(loss="", failed=0, replayed=0, findings=())
    return child, RoundPlayed(
        run=1, round=1, level=3, parent="mender", diagnosis=diagnosis, admitted=None, standing=standing, spend=Spend()
    )


def test_only_an_elite_that_could_overtake_the_incumbent_is_a_parent(parents):
    assert parents(["ancestor", "near", "behind", "stale"]) == {"near", "stale"}
    assert parents(["ancestor", "behind"]) == {None}
    assert parents(["near"], frugal=True) == {None}


@pytest.mark.parametrize("frugal", [False, True])
def test_an_elite_that_mends_the_graph_goes_first(parents, frugal):
    assert parents(ELITES, frugal) == {"mender"}


def test_the_paper_draws_any_elite(parents):
    assert parents(ELITES, preset="paper") == set(ELITES)


@pytest.mark.parametrize(("author", "drawn"), [("join", {"mender"}), ("model", {"mender", "near"})])
def test_a_mender_has_had_its_turn_only_once_edits_were_written_for_it(parents, author, drawn):
    assert parents(["mender", "near"], menders_child_by=author) == drawn
