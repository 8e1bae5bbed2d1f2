import random
import sqlite3
from contextlib import closing, contextmanager

import pytest

import sgpo
from sgpo.cache import Cache
from tests.support.repos import shouting_files

BOUND = 400_000


def noise(key):
    """20 KB that do not compress."""
    return random.Random(key).randbytes(20_000).hex()


@contextmanager
def command(folder):
    """A cache, and a function that plays one step: it reads some keys and pays for new ones."""
    with closing(Cache(folder, BOUND)) as cache:

        def play(step, count, reads=()):
            cache.step = lambda: step
            assert all(map(cache.get, reads))
            for key in (keys := [f"{step} {n}" for n in range(count)]):
                cache.put(key, noise(key), step)
            return keys

        yield cache, play


def held(folder, keys):
    with closing(Cache(folder)) as cache:
        return [key for key in keys if (found := cache.get(key)) and found.value == noise(key)]


def size(folder):
    return (folder / "cache.sqlite").stat().st_size


def test_a_long_value_is_compressed(tmp_path):
    value = {"trace": "The parcel is late. " * 25_000}
    with closing(Cache(tmp_path)) as cache:
        cache.put("key", value, "gate")
        assert cache.get("key").value == value
    assert size(tmp_path) < 50_000


def test_a_long_run_keeps_the_bound_and_what_it_still_reads(tmp_path):
    with command(tmp_path) as (cache, play):
        cache.put("a criterion's text", "Be brief.")
        parent = play("round 0", 3)
        rounds = [play(f"round {n}", 5, parent) for n in range(1, 12)]
        assert cache.get("a criterion's text").value == "Be brief."
    assert size(tmp_path) <= BOUND
    assert held(tmp_path, [*parent, *rounds[0], *rounds[-1]]) == [*parent, *rounds[-1]]


def test_an_interrupted_step_keeps_all_that_it_used_until_it_has_finished(tmp_path):
    with command(tmp_path) as (cache, play):
        parent = play("round 1", 3)
        used = parent + play("round 2", 30, parent)
    with command(tmp_path) as (cache, play):
        play("gate", 30)
        cache.finish()
    assert held(tmp_path, used) == used
    with command(tmp_path) as (cache, play):
        play("run 1", 1)
        play("round 2", 31, used)
        cache.finish()
    assert size(tmp_path) <= BOUND


def test_the_cache_of_an_earlier_release_shrinks_too(tmp_path):
    with closing(sqlite3.connect(tmp_path / "cache.sqlite")) as database, database:
        database.execute("CREATE TABLE results (key TEXT PRIMARY KEY, value TEXT NOT NULL, payer TEXT NOT NULL)")
        rows = [(str(n), f'"{noise(n)}"', "gate" if n else "") for n in range(40)]
        database.executemany("INSERT INTO results VALUES (?, ?, ?)", rows)
    with command(tmp_path) as (cache, _):
        cache.finish()
        assert cache.get("0").value == noise(0)
    assert size(tmp_path) <= BOUND


LONG_TRACE = """
import random
output = {"output": output, "trace": [{"agent": "echo", "output": random.Random(task["seed"]).randbytes(99_000).hex()}]}
"""


@pytest.mark.slow
def test_a_search_decides_the_same_with_a_cache_too_small_for_it(make_repo):
    repos = [make_repo(shouting_files(LONG_TRACE, replay={"cache_megabytes": most})) for most in (1, 250)]
    results = [sgpo.optimize(repo.path) for repo in repos]
    small, large = ([(c.status, c.score) for c in sgpo.log(repo.path).candidates] for repo in repos)
    assert (small, results[0].admitted) == (large, 1)
    assert size(repos[0].path / ".git/sgpo") <= 10**6 < size(repos[1].path / ".git/sgpo")
