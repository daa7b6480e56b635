import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from lmrl.data.splits import carve, subset


@given(st.lists(st.tuples(st.integers(0, 40), st.integers(0, 40)), min_size=1, max_size=60), st.integers(0, 9))
def test_splits_cover_every_row_and_share_no_key(pairs, seed):
    keys = list(np.array(pairs).T)
    parts = carve(keys, ["test", "val"], seed)
    assert sorted(np.concatenate(list(parts.values()))) == list(range(len(pairs)))
    assert all(len(rows) for rows in parts.values())
    for key in keys:
        assert sum(len(set(key[rows])) for rows in parts.values()) == len(set(key))


def test_each_held_out_split_is_a_tenth_up_to_a_limit():
    for rows, sizes in {3: [1, 1, 1], 10: [8, 1, 1], 1000: [800, 100, 100], 30_000: [26_000, 2000, 2000]}.items():
        assert [len(part) for part in carve([np.arange(rows)], ["test", "val"], 0).values()] == sizes


def test_a_group_that_holds_most_rows_trains():
    key = np.array([0] * 98 + [1, 2])
    assert all(len(carve([key], ["test", "val"], seed)["train"]) == 98 for seed in range(10))


def test_a_subset_is_spread_over_the_file_in_input_order():
    small, large = subset(1000, 50, 0).tolist(), subset(1000, 200, 0).tolist()
    assert small == sorted(set(small)) and len(small) == 50
    assert small[0] < 200 and small[-1] > 800
    assert set(small) < set(large)
    assert subset(3, 10, 0).tolist() == subset(3, None, 0).tolist() == [0, 1, 2]
