"""Exact sampling with no sort, from noise that is a function of what is being drawn.

Each draw has a key, made of the seed, the prompt, the sample and the position. So a sample does not depend on its
batch or its device, and checking a draft is only comparing tokens. Gumbel-max makes that robust: rounding noise in the
logits changes a draw only at a near-tie, where an inverted cumulative sum would shift every later token.
"""

import math

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

Keys = NDArray[np.uint64]
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def fold(keys: Keys, values: ArrayLike) -> Keys:
    """New keys from old keys and integers, by SplitMix64. The shapes broadcast."""
    bits = keys + (np.atleast_1d(values).astype(np.uint64) + np.uint64(1)) * _GOLDEN
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


def key_of(*numbers: int) -> int:
    """One key from several integers."""
    key = np.zeros(1, np.uint64)
    for number in numbers:
        key = fold(key, np.array([number % 2**64], np.uint64))
    return int(key[0])


def draw(probs: Tensor, rows: Tensor, keys: Keys, top_p: float | None = None) -> Tensor:
    """One token for each key, from row `rows[i]` of `probs`, kept to the nucleus of mass `top_p`.

    A token is in the nucleus if the mass strictly above it is below `top_p`. One that is not is drawn again from the
    likelier tokens alone, since no other can be inside.
    """
    tokens = _gumbel_max(probs, rows, keys)
    if top_p is None:
        return tokens
    top_p = max(top_p, torch.finfo(probs.dtype).tiny)  # Rounded to zero, it would shut out even the likeliest token.
    doubtful = (probs[rows, tokens] <= 1 - top_p).nonzero()[:, 0]  # A token of more mass than that must be inside.
    while len(doubtful):
        candidates = probs[rows[doubtful]]
        likelier = candidates.masked_fill_(candidates <= candidates.gather(1, tokens[doubtful, None]), 0)
        outside = (likelier.sum(1) >= top_p).nonzero()[:, 0]
        doubtful, keys = doubtful[outside], fold(keys, -2)
        if len(doubtful):
            tokens[doubtful] = _gumbel_max(likelier, outside, keys[doubtful.cpu().numpy()])
    return tokens


def _gumbel_max(mass: Tensor, rows: Tensor, keys: Keys) -> Tensor:
    """In two levels, a block by its mass and then a token in it, so a draw needs 2·√vocabulary random numbers."""
    vocabulary = mass.shape[1]
    size = math.isqrt(vocabulary)
    whole = vocabulary // size * size
    blocks = torch.cat([mass[:, :whole].unflatten(1, (-1, size)).sum(2), mass[:, whole:].sum(1, keepdim=True)], dim=1)
    for_blocks, for_tokens = (
        _exponential(keys, blocks.shape[1] + size).to(mass.device).split([blocks.shape[1], size], 1)
    )
    first = (blocks[rows] / for_blocks).argmax(1) * size
    members = first[:, None] + torch.arange(size, device=mass.device)
    inside = mass[rows[:, None], members.clamp_max(vocabulary - 1)] * (members < vocabulary)
    return first + (inside / for_tokens).argmax(1)


def _exponential(keys: Keys, count: int) -> Tensor:
    """Exp(1) noise: the largest mass / noise is the largest log-mass + Gumbel noise. Shape: (keys, count)."""
    uniform = ((fold(keys[:, None], np.arange(count)) >> np.uint64(12)).view(np.int64) + 0.5) * 2.0**-52
    return torch.from_numpy(uniform).log_().neg_().float()
