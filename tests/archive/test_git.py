import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from sgpo_archive import (
    Repository,
    RepositoryError,
    append_ledger,
    capture,
    carry_change,
    commit_tree,
    export,
    locked,
    read_ledger,
    refs,
    write_tree,
)

LINES = "".join(f"line {n}\n" for n in range(12))
FILES = {"a.txt": LINES, "plan b/café.md": "x\r\ny", "tasks.jsonl": "secret\n"}


@pytest.fixture
def repo(make_repo):
    return make_repo(FILES)


def opened(repo):
    repository = Repository.discover(repo.path)
    return repository, repository.snapshot("main")


def child(repository, parent, patch):
    return commit_tree(repository, write_tree(repository, parent.tree, patch), [parent.commit], "Edit\n")


@pytest.mark.parametrize("flags", [(), ("--object-format=sha256",)])
def test_a_snapshot_needs_no_identity_and_touches_neither_tree_nor_index(make_repo, flags):
    repo = make_repo(FILES, *flags)
    repo.git("update-index", "--index-version", "4")
    index = (repo.path / ".git/index").read_bytes()
    repository, main = opened(repo)
    made = child(repository, main, {"plan b/café.md": b"new\r\n", "a.txt": None})
    assert repository.read(made.tree, "plan b/café.md") == b"new\r\n"
    assert repository.changed_paths(main.tree, made.tree) == ["a.txt", "plan b/café.md"]
    assert (repo.path / ".git/index").read_bytes() == index
    assert repo.read("a.txt") == LINES
    assert repo.rev("main") == main.commit


def test_the_users_hooks_and_inherited_variables_play_no_part(repo, make_repo, monkeypatch):
    other = make_repo({"other": "1"})
    hook = repo.path / ".git/hooks/reference-transaction"
    hook.write_text("#!/bin/sh\nexit 1\n")
    hook.chmod(0o755)
    with monkeypatch.context() as patch:
        patch.setenv("GIT_DIR", str(other.path / ".git"))
        patch.setenv("GIT_INDEX_FILE", str(other.path / ".git/index"))
        append_ledger(Repository.discover(repo.path), [{"n": 1}], "One")
    assert "sgpo/ledger" in repo.refs()
    assert "sgpo/ledger" not in other.refs()


def test_no_setting_hides_a_diff(repo):
    repo.commit({".gitattributes": "* -diff\n"})
    repo.git("config", "color.ui", "always")
    repo.git("config", "diff.external", "true")
    repository, main = opened(repo)
    assert b"\n+more\n" in repository.diff(main.tree, child(repository, main, {"a.txt": b"more\n"}).tree)


def test_threads_read_the_right_bytes(make_repo):
    files = {f"f{n}": str(n) * (n * 50) for n in range(100)}
    repository, main = opened(make_repo(files))
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda name: repository.read(main.tree, name).decode(), files)) == list(files.values())


def test_an_export_lacks_git_and_what_is_omitted_and_capture_restores_it(repo, tmp_path):
    repository, main = opened(repo)
    folder = tmp_path / "export"
    export(repository, main.tree, folder, ["tasks.jsonl"])
    assert sorted(path.name for path in folder.iterdir()) == ["a.txt", "plan b"]
    assert capture(repository, main.tree, folder, ["tasks.jsonl"]) == main.tree
    (folder / "a.txt").chmod(0o755)
    (folder / "link").symlink_to("a.txt")
    entries = repository.entries(capture(repository, main.tree, folder, ["tasks.jsonl"]))
    assert (entries["a.txt"].mode, entries["link"].mode) == ("100755", "120000")


def test_a_sparse_checkout_still_exports_everything(repo, tmp_path):
    repo.git("sparse-checkout", "set", "nothing")
    repository, main = opened(repo)
    export(repository, main.tree, tmp_path / "export")
    assert (tmp_path / "export/plan b/café.md").read_bytes() == b"x\r\ny"


def test_a_change_is_carried_whole_or_not_at_all(repo):
    repository, main = opened(repo)
    edit = child(repository, main, {"a.txt": LINES.replace("line 1\n", "ours\n").encode(), "new": b"1"})
    apart = child(repository, main, {"a.txt": LINES.replace("line 10", "theirs").encode()})
    clash = child(repository, main, {"a.txt": LINES.replace("line 1\n", "theirs\n").encode()})
    merged = repository.read(carry_change(repository, main.tree, edit.tree, apart.tree).tree, "a.txt")
    assert merged.decode() == LINES.replace("line 1\n", "ours\n").replace("line 10", "theirs")
    refused = carry_change(repository, main.tree, edit.tree, clash.tree)
    assert (refused.tree, refused.conflicts) == (clash.tree, ("a.txt",))


def test_the_ledger_keeps_its_order_and_its_commits(repo):
    repository, main = opened(repo)
    candidate = child(repository, main, {"a.txt": b"1"})
    append_ledger(repository, [{"n": 1}, {"text": "a\u2028b\n"}], "One", keep=[candidate.commit])
    append_ledger(repository, [{"n": 3}], "Two", moves={refs.INCUMBENT: main.commit})
    repo.git("gc", "-q", "--prune=now")
    assert read_ledger(repository) == [{"n": 1}, {"text": "a\u2028b\n"}, {"n": 3}]
    assert repository.find(candidate.commit) == candidate
    assert repo.rev(refs.INCUMBENT) == main.commit


def test_racing_appends_lose_nothing(repo):
    repository, _ = opened(repo)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: append_ledger(repository, [{"n": n}], "Race"), range(4)))
    assert sorted(record["n"] for record in read_ledger(repository)) == [0, 1, 2, 3]


def test_a_newer_or_foreign_ledger_is_refused(repo):
    repo.git("branch", refs.LEDGER)
    with pytest.raises(RepositoryError, match="is not a ledger"):
        read_ledger(Repository.discover(repo.path))
    repo.git("branch", "-D", refs.LEDGER)
    repo.branch(refs.LEDGER, {"format.json": json.dumps({"format": 99})})
    with pytest.raises(RepositoryError, match=r"format 99.*Upgrade"):
        read_ledger(Repository.discover(repo.path))


def test_a_state_branch_is_not_moved_under_a_checkout(repo):
    repo.git("switch", "-q", "-c", refs.INCUMBENT)
    with pytest.raises(RepositoryError, match="is checked out"):
        append_ledger(Repository.discover(repo.path), [{}], "One", moves={refs.INCUMBENT: repo.rev("main")})
    assert refs.LEDGER not in repo.refs()


def test_main_follows_in_the_worktree_that_has_it(repo, tmp_path):
    repo.git("switch", "-q", "-c", "feature")
    repo.git("worktree", "add", "-q", str(tmp_path / "linked"), "main")
    repository, main = opened(repo)
    refs.advance(repository, "main", main.commit, child(repository, main, {"a.txt": b"new"}).commit)
    assert (tmp_path / "linked/a.txt").read_text() == "new"
    assert repo.git("-C", str(tmp_path / "linked"), "status", "--porcelain") == ""
    assert repo.read("a.txt") == LINES


def test_main_does_not_advance_past_a_commit_that_came_meanwhile(repo):
    repository, main = opened(repo)
    later = repo.commit({"b.txt": "1"})
    with pytest.raises(RepositoryError, match="moved"):
        refs.advance(repository, "main", main.commit, child(repository, main, {"a.txt": b"new"}).commit)
    assert repo.rev("main") == later


def test_the_lock_names_its_holder_and_is_freed(repo):
    repository, _ = opened(repo)
    with locked(repository, "sgpo run"), pytest.raises(RepositoryError, match=r"`sgpo run` \(process \d+"):  # noqa: SIM117
        with locked(repository, "sgpo merge"):
            pass
    with locked(repository, "sgpo merge"):
        assert "sgpo merge" in (repository.local_dir / "lock").read_text()
