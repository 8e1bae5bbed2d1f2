"""When a commit may quote the tasks, and what counts as quoting."""

import pytest

import sgpo
from sgpo.project.project import Project, Workspace
from sgpo.project.tasks import Task
from sgpo.project.tasks.quoting import quotes_tasks
from tests.support.repos import MENDED, Warnings, echo_tasks, jsonl, shouting_files

FILE = "evals/tasks.jsonl"
TASKS = [
    Task("a", "I am Mira Voss, mira@example.invalid. You charged card 4000 1234 5678 twice.", "test", "a", "Billing"),
    Task("b", {"text": "My parcel was left out in the rain again", "order": 88213}, "test", "b", "Billing"),
    Task("c", "the blue kettle", "test", "c", "Send voucher XK42Q", metadata={"customer": "Ansel Drey"}),
    Task("d", "Can I get a Refund? A refund would be fair.", "test", "d", "Billing"),
]


@pytest.mark.parametrize(
    ("text", "quotes"),
    [
        ("Greet Voss by name.", True),
        ("Write to MIRA@example.invalid.", True),
        ("Cards such as 4000-1234-5678 are ours.", True),
        ("Order 88213 is late.", True),
        ("If it was left out in the rain, apologize.", True),
        ("Mention the blue kettle.", True),
        ("Offer xk42q.", True),
        ("Drey is a regular.", True),
        ("If a card was charged twice, reply Billing within 30 days.", False),
        ("Refund a parcel that the rain has damaged.", False),
    ],
)
def test_what_gives_a_task_away(text, quotes):
    assert quotes_tasks(text, "You help.", TASKS) == quotes
    assert not quotes_tasks(text, text, TASKS)


def untracked(make_repo, **tables):
    files = shouting_files(**tables)
    repo = make_repo({name: text for name, text in files.items() if name != FILE})
    repo.write({FILE: files[FILE]})
    return repo


def withheld(repo):
    return Project.on_main(Workspace.at(repo.path)).withheld


def test_a_file_that_is_not_committed_yet_is_held_back_until_it_is_added(make_repo):
    repo, warnings = untracked(make_repo, search={"operations": ["examples", "prune"], "rounds": 2}), Warnings()
    assert sgpo.optimize(repo.path, progress=warnings).score == 1
    assert warnings.text.count(f"git does not track {FILE}. To let edits quote it, `git add` it") == 1
    assert "sentence" not in repo.git("log", "--all", "-p").lower()
    assert "Worked examples will not be tried" in sgpo.doctor(repo.path).checks[1].detail
    repo.git("add", FILE)
    assert withheld(repo) is None


@pytest.mark.parametrize(
    ("is_tracked", "tables", "in_edits", "in_records"),
    [
        (True, {}, True, True),
        (True, {"tasks": {"quote": False}}, False, False),
        (True, {"ledger": {"text": False}}, False, False),
        (True, {"ledger": {"text": False}, "tasks": {"quote": True}}, True, False),
        (False, {"ledger": {"text": True}}, False, False),
        (False, {"tasks": {"quote": True}}, True, True),
    ],
)
def test_the_config_says_where_tasks_are_quoted(make_repo, is_tracked, tables, in_edits, in_records):
    tables = tables | {"search": {"operations": ["examples"], "rounds": 1}}
    repo = make_repo(shouting_files(**tables)) if is_tracked else untracked(make_repo, **tables)
    sgpo.optimize(repo.path)
    edits = repo.git("log", "-p", "--format=", "sgpo/ledger", "--full-history", "--", "agents")
    records = repo.git("log", "--format=%B", "sgpo/ledger") + repo.git("log", "-p", "--first-parent", "sgpo/ledger")
    assert ("sentence" in edits, "sentence" in records) == (in_edits, in_records)


def test_a_tracked_link_to_an_ignored_file_is_held_back(make_repo):
    repo = untracked(make_repo)
    (repo.path / FILE).rename(repo.path / "private.jsonl")
    (repo.path / FILE).symlink_to("../private.jsonl")
    repo.commit({".gitignore": "private.jsonl"})
    assert "does not track" in withheld(repo)


def test_what_a_refused_candidate_printed_is_left_out(make_repo):
    check = "if grep -q capitals agents/echo.md; then true; else echo card 4000 1234 failed; false; fi"
    rows = [row | {"input": f"{row['input']} card 4000 1234"} for row in echo_tasks()]
    repo = untracked(make_repo, checks={"commands": ["sh check.sh"]}, search={"operations": ["prune"]})
    repo.commit({"check.sh": check, ".gitignore": FILE, FILE: jsonl(rows)})
    sgpo.optimize(repo.path)
    assert "safety" in {violation.kind for c in sgpo.log(repo.path).candidates for violation in c.violations}
    assert "card 4000" not in repo.git("log", "-p", "--first-parent", "sgpo/ledger")


def test_edit_keeps_to_the_same_rule(make_repo):
    example = dict.fromkeys(("input", "output"), echo_tasks()[0]["input"])
    request = {"operation": "examples", "targets": ["echo"], "content": {"examples": [example]}}
    repo = untracked(make_repo)
    assert "git does not track" in sgpo.edit(request, repo.path).violations[0].message
    repo.commit({})
    assert sgpo.edit(request, repo.path).ok


@pytest.mark.slow
def test_the_report_quotes_held_out_tasks_only_when_asked(make_repo):
    repo = make_repo(shouting_files("if task['id'] == 'test-0': raise ValueError(output)"))
    sgpo.optimize(repo.path, merge=True)
    pages = [repo.read(repo.sgpo("report", *flags).out.strip()).lower() for flags in ([], ["--held-out"])]
    assert ["test sentence" in page for page in pages] == [False, True]
    assert "validation sentence" not in pages[0]
    assert "sgpo report --held-out" in pages[0]


def test_a_gate_names_no_label_of_private_tasks(make_repo):
    rows = [row | {"expected": ("overdue", "settled")[n % 2]} for n, row in enumerate(echo_tasks(12))]
    answering = "output = 'overdue' if 'capitals' in instruction else 'settled'"
    repo = make_repo(shouting_files(answering, rows, tasks={"quote": False}))
    reasons = " ".join(sgpo.gate("main", repo.branch("head", MENDED), repo.path).reasons)
    assert ("the label '#" in reasons, "overdue" in reasons) == (True, False)
