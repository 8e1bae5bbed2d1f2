import io
import random

import pytest

import sgpo
from sgpo.cli import run
from sgpo.curation.checking import check_tasks
from sgpo.curation.duplicates import find_alike
from sgpo.curation.rewriting import with_splits
from sgpo.curation.splitting import split_tasks
from sgpo.project.tasks import SPLITS, read_tasks
from tests.support.repos import Finished, jsonl, shouting_files

LONG = "Please cancel my subscription at the end of this month and refund the unused days"


def sentence(seed, words=12):
    rng = random.Random(seed)
    return " ".join("".join(rng.choices("abcdefghijklmnop", k=5)) for _ in range(words))


def tasks(count, start=0, **keys):
    return [{"id": f"t{n}", "input": sentence(n), **keys} for n in range(start, start + count)]


def split(folder, rows, **options):
    (folder / "t.jsonl").write_text(jsonl(rows))
    result = split_tasks("t.jsonl", folder, **options)
    return result, {task.id: task.split for task in read_tasks((folder / "t.jsonl").read_bytes(), "t.jsonl")}


def test_each_family_is_split_50_25_25_whatever_the_order(tmp_path):
    rows = [*tasks(40, family="a"), *tasks(8, 40, family="b"), *tasks(3, 48, family="c")]
    result, splits = split(tmp_path, rows)
    assert [list(counts.values()) for counts in result.families.values()] == [[20, 10, 10], [4, 2, 2], [1, 1, 1]]
    assert split(tmp_path, rows[::-1])[1] == splits != split(tmp_path, rows, seed=1)[1]


def test_families_of_one_task_are_spread_too(tmp_path):
    result, _ = split(tmp_path, [row | {"family": row["id"]} for row in tasks(20)])
    assert list(result.counts.values()) == [10, 5, 5]


@pytest.mark.parametrize("seed", range(8))
def test_groups_conversations_requirements_and_duplicates_stay_whole(tmp_path, seed):
    rows = tasks(40)
    rows[0]["group"] = rows[1]["group"] = "g"
    rows[1]["conversation_id"] = rows[2]["Conversation"] = 7
    rows[2]["requirement"], rows[3]["metadata"] = "Refunds", {"requirement": "refunds"}
    rows[4]["input"] = rows[3]["input"].upper() + " ?"
    rows[5]["input"], rows[6]["input"] = LONG, LONG.replace("this", "the")
    result, splits = split(tmp_path, rows, seed=seed)
    assert len({splits[f"t{n}"] for n in range(5)}) == 1
    assert splits["t5"] == splits["t6"]
    assert (list(result.counts.values()), result.leaks) == ([20, 10, 10], ())
    assert [(one.kind, one.tasks) for one in result.duplicates] == [("exact", ("t3", "t4")), ("near", ("t5", "t6"))]


def test_tasks_from_one_template_are_still_spread(tmp_path):
    result, _ = split(tmp_path, [{"input": f"{LONG} {n}"} for n in range(20)])
    assert (list(result.counts.values()), [leak.kind for leak in result.leaks]) == ([10, 5, 5], ["near"])


def test_splits_stay_unless_asked_and_new_tasks_even_them_out(tmp_path):
    rows = [*tasks(8, split="train"), *tasks(7, 8), {"id": "copy", "input": sentence(0)}]
    result, splits = split(tmp_path, rows)
    assert (result.assigned, result.moved, splits["copy"]) == (8, 0, "optimization")
    assert sorted(result.counts.values()) == [3, 4, 9]
    assert (tmp_path / "t.jsonl").read_text().startswith(jsonl(rows[:8]))
    assert not split_tasks("t.jsonl", tmp_path, seed=5).written
    assert split(tmp_path, tasks(8, split="test"), reassign=True)[0].moved == 6


def test_a_dry_run_and_a_refusal_write_nothing(tmp_path):
    assert split(tmp_path, tasks(8), dry_run=True)[0].assigned == 8
    assert (tmp_path / "t.jsonl").read_text() == jsonl(tasks(8))
    with pytest.raises(sgpo.InputError, match="a split would be empty"):
        split(tmp_path, tasks(8, group="one"))
    assert (tmp_path / "t.jsonl").read_text() == jsonl(tasks(8, group="one"))


@pytest.mark.slow
def test_a_task_that_a_search_has_used_stays_where_its_hash_put_it(make_repo):
    repo = make_repo(shouting_files(rows=tasks(16, expected="x")))
    before = read_tasks(repo.read("evals/tasks.jsonl").encode(), "t.jsonl")
    sgpo.optimize(repo.path, rounds=1)
    split_tasks(directory=repo.path)
    after = read_tasks(repo.read("evals/tasks.jsonl").encode(), "t.jsonl")
    assert all(old.split in (new.split, "test") for old, new in zip(before, after, strict=True))
    assert "has used changed splits" in split_tasks(directory=repo.path, reassign=True).warnings[-1]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "t.jsonl",
            '{"input":"é","n":1.10«|,"split":"test"»}\n\n{"Split": «null|"test"», "input": {"split": 1}}',
        ),
        (
            "t.json",
            '{"tasks": [{\n  "input": "]"«|,\n  "split": "test"»\n },{"input": 2«|, "split": "test"»}]}',
        ),
        (
            "t.csv",
            'T\n\nID;Input;Note«|;split»;\n007;"a;\n""b""";«|;test»;\n;;;\nID;Input;Note«|;split»;\n8; c ;x«|;test»',
        ),
        ("t.csv", 'split,input\n«|test»,a\n«"dev"|test»,"b"\n'),
        ("t.tsv", "input\tx«|\tsplit»\na\t«|\ttest»\nb\t1«|\ttest»\n"),
        (
            "t.yaml",
            "# é 🙂\ntasks:\n- input: |\n    a\n  «|split: test\n  »id: 007 # c\n- {input: b, split: «dev|test»}\n",
        ),
        ("t.yaml", "«|split: test\n»input: a\n---\nsplit:«| test»\ninput: b\n"),
    ],
)
@pytest.mark.parametrize(("encoding", "end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_only_the_splits_are_written(name, text, encoding, end):
    """«before|after»"""
    pieces = [piece.split("|") if n % 2 else [piece] for n, piece in enumerate(text.replace("«", "»").split("»"))]
    before, after = ("".join(p[side] for p in pieces).replace("\n", end).encode(encoding) for side in (0, -1))
    assert with_splits(before, name, ["test", "test"]) == after


def test_a_layout_that_cannot_take_splits_is_refused():
    with pytest.raises(sgpo.InputError, match="nothing was written"):
        with_splits(b"- &a {input: x}\n- *a\n", "t.yaml", ["test", "validation"])


@pytest.mark.parametrize(
    ("one", "other", "kind", "status"),
    [
        ({"input": "Hi  there", "expected": 1}, {"input": {"turns": ["hi there."]}, "expected": 2}, "exact", 1),
        ({"input": {"a": 1, "b": 2}}, {"input": {"b": 2, "a": 1}}, "exact", 1),
        ({"input": LONG}, {"input": LONG.replace("Please", "Kindly")}, "near", 0),
        ({"group": "g"}, {"group": "g"}, "group", 1),
        ({"requirement": "r"}, {"requirement": "R"}, "requirement", 1),
        ({"input": "What is 2+2?"}, {"input": "What is 2-2?"}, None, 0),
    ],
)
def test_a_leak_is_reported_with_its_lines(tmp_path, one, other, kind, status):
    rows = [row | {"split": name} | keys for row, name, keys in zip(tasks(3), SPLITS, (one, {}, other), strict=True)]
    (tmp_path / "t.jsonl").write_text(jsonl([*rows, *tasks(1, 3, split="test")]))
    result = check_tasks("t.jsonl", tmp_path)
    leaks = [(leak.kind, leak.places, leak.conflicting) for leak in result.leaks]
    assert leaks == ([(kind, ("t.jsonl:1", "t.jsonl:3"), "expected" in one)] if kind else [])
    assert (result.status, check_tasks("t.jsonl", tmp_path, strict=True).ok) == (status, kind is None)


def test_near_duplicates_are_found_among_many_tasks_of_one_template():
    texts = [f"{LONG} {sentence(n, 4)}" for n in range(1000)]
    copies = [text[:-2] + "zz" for text in texts[:50]]
    assert find_alike([*texts, *copies], 0.85).near == [[n, 1000 + n] for n in range(50)]


def test_the_commands(shouting, monkeypatch, capsys):
    def sgpo_tasks(*arguments):
        return Finished(run(["tasks", *arguments]), *capsys.readouterr())

    monkeypatch.chdir(shouting.path)
    checked = sgpo_tasks("check", "--json")
    assert (checked.status, checked.json["counts"]) == (0, dict.fromkeys(SPLITS, 6))
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b'[{"role": "user", "content": "Hello"}]\n{')))
    derived = sgpo_tasks("derive", "-")
    assert (derived.status, "-:2" in derived.err, 'file = "evals/derived.jsonl"' in derived.out) == (0, True, True)
    empty = sgpo_tasks("check", "evals/derived.jsonl")
    assert (empty.status, "no task is in the validation or the test split" in empty.err) == (2, True)
    assert "0 tasks got a split, and" in sgpo_tasks("split", "--reassign").out
    assert sgpo_tasks("check", "--json").json["counts"]["optimization"] == 9
