"""Large trees, whose folders hold hard links. Here every tree counts as large."""

import mmap
import os
import random
import shutil
import sys
from contextlib import closing
from pathlib import Path

import pytest

from sgpo.replay.checks import failed_checks
from sgpo.replay.exports import links, watches
from sgpo.replay.exports.folders import Folders
from sgpo.replay.replayer import make_plan
from tests.support.repos import MENDED, shouting_files

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux tells of writes through a link.")


@pytest.fixture(autouse=True)
def every_tree_is_large(monkeypatch):
    monkeypatch.setattr(links, "LARGE_FILES", 0)


class Store:
    """Originals that hold their own names."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()

    def file(self, name):
        if not (path := self.folder / name).exists():
            path.write_text(name)
        return str(path)

    def can_restore(self, original):
        return True

    def restore(self, originals):
        for path in map(Path, originals):
            path.unlink()
            path.write_text(path.name)


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store")


@pytest.fixture
def folders(tmp_path, store):
    with closing(Folders(tmp_path, "a", store)) as folders:
        yield folders


def listing(root):
    return {
        str(path.relative_to(root)): (path.lstat().st_mode, path.is_file() and path.read_text())
        for path in root.rglob("*")
    }


def overwrite_and_put_back(path):
    shutil.copy2(path, backup := path.with_name("backup"))
    path.write_text("other")
    shutil.copy2(backup, path)


def write_under_another_name(path):
    os.link(path, alias := path.parents[2] / "alias")
    alias.write_text("other")
    alias.unlink()


IN_PLACE = [
    lambda path: path.write_text("other"),
    lambda path: os.truncate(path, 1),
    lambda path: path.chmod(0o755),
    os.utime,
    lambda path: path.rename(path.with_name("moved")).write_text("other"),
    overwrite_and_put_back,
    write_under_another_name,
]


@pytest.mark.parametrize("write", IN_PLACE)
def test_a_write_through_a_link_is_noticed_undone_and_never_shared_again(folders, store, write):
    originals = {"a/file": store.file("file"), "a/other": store.file("other")}
    roots = [folders.lend(originals) for _ in range(2)]
    clean = listing(roots[0])
    assert (roots[0] / "a/file").samefile(roots[1] / "a/file")
    write(roots[0] / "a/file")
    assert folders.generation() == 1
    for root in roots:
        folders.take_back(root)
    first, second = (folders.lend(originals) for _ in range(2))
    assert listing(first) == clean
    write(first / "a/file")
    assert (folders.generation(), listing(second)) == (1, clean)
    assert (first / "a/other").samefile(second / "a/other")


def test_a_write_to_mapped_memory_is_noticed_while_the_file_is_still_open(folders, store):
    root = folders.lend({"file": store.file("file")})
    with (root / "file").open("r+b") as file, mmap.mmap(file.fileno(), 0) as memory:
        assert folders.generation() == 0
        memory[:1] = b"x"
        assert folders.generation() == 1


def test_replacing_a_file_disturbs_nobody(folders, store):
    root = folders.lend(originals := {"file": store.file("file"), "kept": store.file("kept")})
    (root / "new").write_text("new")
    (root / "new").replace(root / "file")
    (root / "file").chmod(0o700)
    assert (root / "kept").read_text() == "kept"
    assert (folders.generation(), folders.touched(root)) == (0, ["file"])
    folders.take_back(root)
    assert (folders.lend(originals) / "file").read_text() == "file"


def test_a_harness_that_keeps_overwriting_other_files_ends_up_with_copies(folders, store):
    originals = {name: store.file(name) for name in "bcdefg"}
    for name in originals:
        root = folders.lend(originals)
        (root / name).write_text("other")
        folders.take_back(root)
    assert folders.generation() == 3
    assert {path.stat().st_nlink for path in folders.lend(originals).iterdir()} == {1}


def test_more_events_than_the_kernel_keeps_hide_nothing(folders, store):
    root = folders.lend(originals := {"file": store.file("file"), "deep/file": store.file("deep")})
    for _ in range(int(Path("/proc/sys/fs/inotify/max_queued_events").read_text()) // 2 + 1):
        os.close(os.open(root / "file", os.O_RDONLY))
    (root / "deep/litter").touch()
    (root / "file").chmod(0o700)
    assert folders.generation() == 1
    folders.take_back(root)
    assert listing(folders.lend(originals)) == listing(folders.make(originals))


def test_a_folder_that_cannot_be_watched_is_searched(folders, store, monkeypatch):
    monkeypatch.setattr(watches.Activity, "start", lambda: watches.Activity(None))
    root = folders.lend(originals := {"deep/file": store.file("file")})
    (root / "deep/litter").touch()
    (root / "deep/file").chmod(0o700)
    assert (folders.generation(), folders.touched(root)) == (1, ["deep/file", "deep/litter"])
    folders.take_back(root)
    assert listing(folders.lend(originals)) == listing(folders.make(originals))


def test_without_inotify_nothing_is_linked(folders, store, monkeypatch):
    monkeypatch.setattr(watches.Watch, "open", lambda events: None)
    assert (folders.lend({"file": store.file("file")}) / "file").stat().st_nlink == 1


def test_switching_snapshots_looks_only_at_what_differs(folders, store, monkeypatch):
    one = {f"a/deep/{n}": store.file(str(n)) for n in range(300)}
    two = one | {"a/deep/0": store.file("edited"), "a/new/skill": store.file("skill")}
    folders.take_back(folders.lend(one))
    looks, lstat = [], os.lstat
    monkeypatch.setattr(os, "lstat", lambda path, **named: looks.append(path) or lstat(path, **named))
    for originals in (two, one, two):
        root = folders.lend(originals)
        (root / "a/deep/litter").touch()
        assert folders.touched(root) == ["a/deep/litter"]
        folders.take_back(root)
    assert len(looks) < 100


@pytest.mark.parametrize("seed", range(8))
def test_a_folder_is_as_new_whatever_its_users_did(folders, store, tmp_path, seed):
    rng = random.Random(seed)
    (tmp_path / "empty").mkdir()

    def snapshot():
        paths = {"/".join(rng.choices("abc", k=rng.randint(1, 3))) for _ in range(12)}
        leaves = sorted(path for path in paths if not any(other.startswith(f"{path}/") for other in paths))
        return {p: str(tmp_path / "empty") if rng.random() < 0.15 else store.file(rng.choice("uvwxyz")) for p in leaves}

    def replace_by_link(path):
        path.rename(tmp_path / f"out{rng.random()}")
        path.symlink_to(tmp_path / "empty")

    deeds = [
        lambda path: shutil.rmtree(path) if path.is_dir() else path.unlink(),
        lambda path: (path.parent / f"new{rng.random()}/deep").mkdir(parents=True),
        lambda path: ((path if path.is_dir() else path.parent) / "litter").write_text("litter"),
        lambda path: path.rename(path.with_name(f"moved{rng.random()}")),
        lambda path: path.chmod(0o700) if path.is_dir() or rng.random() < 0.1 else None,
        lambda path: path.write_text("other") if path.is_file() and rng.random() < 0.2 else None,
        replace_by_link,
    ]
    snapshots = [snapshot() for _ in range(4)]
    for _ in range(25):
        root = folders.lend(originals := rng.choice(snapshots))
        assert listing(root) == listing(folders.make(originals))
        assert folders.touched(root) == []
        for deed in rng.sample(deeds, rng.randint(0, 2)):
            if paths := sorted(path for path in root.rglob("*") if not path.is_symlink()):
                deed(rng.choice(paths))
        folders.take_back(root)
    assert not any((tmp_path / "empty").iterdir())


SCRIBBLING = """
import time
here = pathlib.Path(__file__).resolve().parents[1]
with open("data/notes", "a") as notes:
    notes.write(task["id"])
time.sleep(0.05)
output = [(here / "data/notes").read_text(), "capitals" in (here / "agents/echo.md").read_text()]
"""
MAIN = "import json, sys\nfrom evals.run import run\nprint(json.dumps(run(json.load(sys.stdin))))\n"
SCORER = "def score(task, result):\n    return float(open('data/notes').read() == 'notes ')\n"
COMMAND = {"entrypoint": None, "command": f"{sys.executable} -m evals.main"}


@pytest.mark.parametrize("replay", [{}, {"isolation": "rollout"}, COMMAND, COMMAND | {"setup": "echo 1 >> data/built"}])
def test_no_rollout_and_no_scorer_sees_what_another_rollout_wrote_in_place(make_repo, replay):
    score = {"kind": "python", "entrypoint": "evals.score:score"}
    files = {"data/notes": "notes ", "data/built": "", "evals/main.py": MAIN, "evals/score.py": SCORER}
    repo = make_repo(shouting_files(SCRIBBLING, replay={"concurrency": 4} | replay, score=score) | files)
    repo.branch("mended", MENDED)
    with repo.runtime() as runtime:
        plan = make_plan(runtime.project.tasks.split("test")[:3], 1)
        batches = [(repo.rev(f"{name}^{{tree}}"), plan) for name in ("main", "mended")]
        for rollouts, shouts in zip(runtime.replayer.replay_many(batches, ""), (True, False), strict=True):
            found = [(rollout.outcome.answer.output, rollout.grade.score) for rollout in rollouts]
            assert found == [([f"notes {task.id}", shouts], 1) for task, _ in plan]
        with runtime.exports.fresh(batches[0][0]) as folder:
            assert (folder.root / "evals/run.py").stat().st_nlink > 1
            assert (folder.root / "data/built").read_text() == "1\n" * ("setup" in replay)
    assert repo.read("data/notes") == "notes "


def test_a_check_that_rewrites_a_file_leaves_it_whole_for_the_next(make_repo):
    commands = ["echo formatted > notes", "grep -q original notes"]
    repo = make_repo(shouting_files(checks={"commands": commands}) | {"notes": "original"})
    with repo.runtime() as runtime:
        assert failed_checks(runtime.project, runtime.exports, runtime.project.base.tree) == []


def test_a_submodules_file_is_restored(make_repo, tmp_path):
    repo = make_repo(shouting_files())
    type(repo).create(repo.path / "inner", {"deep/file": "original"})
    repo.commit({})
    with repo.runtime() as runtime:
        tree = runtime.project.base.tree
        with runtime.exports.fresh(tree) as folder:
            (folder.root / "inner/deep/file").write_text("other")
            assert runtime.exports.spoiled(folder)
        assert (runtime.exports.shared(tree).root / "inner/deep/file").read_text() == "original"
