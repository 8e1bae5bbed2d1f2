import random
from collections import Counter

from sgpo_archive import Elite, Elites, retain


def offer(elites, category, score, name="c", policy="category", seed=0):
    entrant = Elite(name, category, f"commit-{name}", "tree", score, (name,))
    return retain(elites, entrant, policy=policy, size=10, rng=random.Random(f"{seed} {category} {name}"))


def test_a_slot_keeps_its_top_scorer_and_a_tie_keeps_the_holder():
    elites = offer(Elites(), "single-prune", 4.1, "first")
    assert offer(elites, "single-prune", 4.0, "worse") == elites
    assert offer(elites, "single-prune", 4.1 + 1e-12, "equal") == elites
    assert offer(elites, "single-prune", 4.15, "better").branches() == {"sgpo/elite/single-prune": "commit-better"}


def test_every_category_has_the_same_chance_of_a_slot():
    held = Counter()
    for seed in range(600):
        elites = Elites()
        for number in range(15):
            elites = offer(elites, f"k{number}", number, seed=seed)
        assert len(elites.slots) == 10
        held.update(elites.slots.keys())
    assert all(abs(count / 600 - 10 / 15) < 0.07 for count in held.values())


def test_a_category_that_lost_the_draw_gets_no_second_one():
    elites = Elites()
    for number in range(15):
        elites = offer(elites, f"k{number}", 0)
    loser = next(name for name in elites.offered if name not in elites.slots)
    assert all(offer(elites, loser, 9, seed=seed) == elites for seed in range(30))


def test_the_other_policies():
    assert offer(Elites(), "k", 1, policy="none") == Elites()
    elites = Elites()
    for number in range(30):
        elites = offer(elites, "k", -number, f"c{number}", policy="random")
    assert len(elites.slots) == 10
    assert min(elite.score for elite in elites.slots.values()) < -9
