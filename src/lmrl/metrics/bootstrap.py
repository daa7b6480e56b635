"""Confidence intervals by resampling examples."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

RESAMPLES = 1000


def bootstrap_interval(statistics: ArrayLike, score: Callable[[NDArray[Any]], ArrayLike], seed: int) -> list[Any]:
    """The low and high ends of the 95% percentile interval of a score.

    `statistics` has a row for each example, and `score` takes the sum of the rows. An example's samples are in its
    row, so they are drawn together.
    """
    rows = np.asarray(statistics, float)
    random = np.random.default_rng(seed)
    counts = (np.bincount(random.integers(len(rows), size=len(rows)), minlength=len(rows)) for _ in range(RESAMPLES))
    scores = [score(np.tensordot(times_drawn, rows, 1)) for times_drawn in counts]
    return np.percentile(np.array(scores), [2.5, 97.5], axis=0).tolist()
