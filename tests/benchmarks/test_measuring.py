import pytest

from benchmarks.measuring import Results, mean, paired, table


@pytest.mark.parametrize(("count", "critical"), [(2, 12.706), (3, 4.303), (10, 2.262), (31, 2.042)])
def test_intervals_agree_with_the_printed_tables_of_t(count, critical):
    # One value of `count` among zeros has a mean and a standard error of 1.
    estimate = mean([count] + [0] * (count - 1))
    assert estimate.interval == pytest.approx((1 - critical, 1 + critical), abs=1e-3)


def test_pairing_takes_out_what_a_seed_adds_to_both_sides():
    assert f"{paired({1: 11, 2: 51, 3: 7}, {2: 50, 1: 10}):+.1f}" == "+1.0 (+1.0 to +1.0)"


def test_a_cell_is_measured_once(tmp_path):
    scores = iter([0.1, 0.2, 0.3])
    for _ in range(2):
        results = Results(tmp_path / "results.jsonl")
        for mode in ("on", "off"):
            results.measure(lambda: {"score": next(scores)}, mode=mode, seed=1)
    assert results.by_seed("score", mode="off") == {1: 0.2}
    assert next(scores) == 0.3
    with pytest.raises(ValueError, match="several rows"):
        results.by_seed("score")


def test_a_cell_stays_in_its_column():
    assert table(["name", "score"], [["a|b\nc", mean([1])]]) == "| name | score |\n|---|--:|\n| a\\|b c | 1.000 |"
