import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from lmrl.data.sampler import OrderedSampler, SortishSampler, Totals

lengths = st.lists(st.tuples(st.integers(1, 40), st.integers(0, 40)), min_size=1, max_size=80).map(np.array)
few = st.integers(1, 4)
LENGTHS = np.random.default_rng(0).integers(1, 100, (800, 2))


def steps_of(lengths, world_size=1, accumulation=1, epoch=0, **options):
    """For each optimizer step, its shares on all ranks."""
    ranks = []
    for rank in range(world_size):
        sampler = SortishSampler(lengths, rank=rank, world_size=world_size, accumulation=accumulation, **options)
        promised = len(sampler)
        sampler.set_epoch(epoch)
        ranks.append(list(sampler))
        assert len(ranks[-1]) == promised == len(ranks[0]) and promised % accumulation == 0
    starts = range(0, len(ranks[0]), accumulation)
    return [[share for shares in ranks for share in shares[start : start + accumulation]] for start in starts]


def rows_of(step):
    return sorted(row for share in step for row in share.indices)


@given(lengths, few, few, few, few, st.none() | st.integers(1, 300))
def test_every_example_comes_once_with_the_totals_of_its_step(lengths, size, world, accumulation, epoch, budget):
    steps = steps_of(lengths, world, accumulation, epoch, batch_size=size, batch_tokens=budget, sort_window=2)
    assert sorted(row for step in steps for row in rows_of(step)) == list(range(len(lengths)))
    assert lengths[rows_of(steps[0])].sum(1).max() == lengths.sum(1).max()
    for step in steps:
        rows, counts = rows_of(step), [len(share.indices) for share in step]
        assert {share.totals for share in step} == {Totals(len(rows), sum(lengths[rows, 0]), sum(lengths[rows, 1]))}
        assert max(counts) - min(counts) <= 1
        for batch in (share.indices for share in step if len(share.indices) > 1):
            assert len(batch) * lengths[batch].sum(1).max() <= budget if budget else len(batch) <= size


@given(lengths, few, few, few)
def test_a_step_depends_only_on_the_total_batch_size(lengths, size, world, accumulation):
    dealt = steps_of(lengths, world, accumulation, batch_size=size, sort_window=3)
    whole = steps_of(lengths, batch_size=size * world * accumulation, sort_window=3)
    assert list(map(rows_of, dealt)) == list(map(rows_of, whole))


def test_the_order_follows_seed_and_epoch():
    def order(seed, epoch):
        return str(steps_of(LENGTHS, epoch=epoch, batch_size=8, seed=seed))

    assert order(0, 1) == order(0, 1)
    assert len({order(0, 0), order(0, 1), order(1, 0)}) == 3


def test_sorting_brings_like_lengths_together():
    def padding(window):
        steps = steps_of(LENGTHS, batch_size=8, sort_window=window)
        return sum(8 * LENGTHS[rows_of(step)].sum(1).max() for step in steps) / LENGTHS.sum()

    assert padding(50) < 1.05 < 1.4 < padding(1)


@given(lengths, few, few)
def test_evaluation_deals_rows_in_order_and_repeats_none(lengths, size, world):
    ranks = [list(OrderedSampler(lengths, batch_size=size, rank=rank, world_size=world)) for rank in range(world)]
    assert [row for step in zip(*ranks, strict=True) for row in rows_of(step)] == list(range(len(lengths)))
    assert all(share.indices == sorted(share.indices) for shares in ranks for share in shares)
