"""Rows of many lengths: in batches of like length, and padded to one."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor


def longest_first(rows: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """These rows by their length. Equals keep their order."""
    return rows[np.argsort(-lengths[rows], kind="stable")]


def within_budget(rows: np.ndarray, lengths: np.ndarray, budget: int, batches: int = 1) -> Iterator[np.ndarray]:
    """The rows, longest first, so many at a time that `batches` padded batches would each fit a budget of tokens.

    A row that is over the budget is a batch of its own.
    """
    rows = longest_first(rows, lengths)
    while len(rows):
        count = max(budget // lengths[rows[0]], 1) * batches
        yield rows[:count]
        rows = rows[count:]


def pad(sequences: Sequence[list[int]], device: torch.device, left: bool = False) -> tuple[Tensor, Tensor]:
    """The sequences as one tensor, as wide as the longest, and the mask of their real tokens."""
    width = max(map(len, sequences))
    filled = [[-1] * (width - len(ids)) + ids if left else ids + [-1] * (width - len(ids)) for ids in sequences]
    tokens = torch.tensor(filled, device=device)
    return tokens.clamp_min(0), tokens >= 0
