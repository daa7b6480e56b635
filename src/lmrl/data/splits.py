"""Seeded choices of rows: held-out splits that share no prompt or group with training, and subsets."""

from collections.abc import Collection, Sequence

import numpy as np

HELD_OUT_SHARE = 0.1
HELD_OUT_MOST = 2000


def subset(size: int, count: int | None, seed: int) -> np.ndarray:
    """`count` of `size` rows, in input order. A smaller subset lies within a larger one."""
    return np.sort(np.random.default_rng(seed).permutation(size)[:count])


def to_hold_out(present: Collection[str]) -> list[str]:
    """The splits that must come out of `train`. Data that brings its own `val` is left as it is."""
    return [name for name in ("test", "val") if name not in present and "train" in present and "val" not in present]


def carve(keys: Sequence[np.ndarray], names: Sequence[str], seed: int) -> dict[str, np.ndarray]:
    """The rows of `train` and of each split in `names`. Rows that share a value of any key stay together.

    Each named split gets a tenth of the rows, up to `HELD_OUT_MOST`, as nearly as whole groups allow. The largest
    group always trains, so with too few groups the last names get no split.
    """
    _, groups, sizes = np.unique(_link(keys), return_inverse=True, return_counts=True)
    target = min(max(round(len(groups) * HELD_OUT_SHARE), 1), HELD_OUT_MOST)
    order = np.random.default_rng(seed).permutation(len(sizes))
    free = np.delete(order, sizes[order].argmax())
    held_out = {}
    for name in names:
        if len(free):
            taken = _fill(free, sizes, target)
            held_out[name] = np.isin(groups, taken)
            free = free[~np.isin(free, taken)]
    train = ~np.any([np.zeros(len(groups), bool), *held_out.values()], axis=0)
    return {name: np.flatnonzero(mask) for name, mask in {"train": train, **held_out}.items()}


def _fill(groups: np.ndarray, sizes: np.ndarray, room: int) -> list[int]:
    """The first groups that fit into `room` rows, or the smallest if none does."""
    taken = []
    for group in groups:
        if sizes[group] <= room:
            taken.append(group)
            room -= sizes[group]
        if room == 0:
            break
    return taken or [groups[sizes[groups].argmin()]]


def _link(keys: Sequence[np.ndarray]) -> np.ndarray:
    """For each row, the first row that a chain of shared key values joins it to (connected components)."""
    leaders = []
    for key in keys:
        _, first, inverse = np.unique(key, return_index=True, return_inverse=True)
        leaders.append(first[inverse])
    roots = np.arange(len(keys[0]))
    while True:
        before = roots.copy()
        for leader in leaders:
            ours, theirs = roots.copy(), roots[leader]
            np.minimum.at(roots, np.maximum(ours, theirs), np.minimum(ours, theirs))
            while not np.array_equal(jumped := roots[roots], roots):
                roots = jumped
        if np.array_equal(roots, before):
            return roots
