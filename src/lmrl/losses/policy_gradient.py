"""The REINFORCE estimator."""

import torch
from torch import Tensor


def reinforce(logprobs: Tensor, lengths: Tensor, advantages: Tensor, samples: int) -> Tensor:
    """Minus the mean of advantage × log-probability of the whole sample (Williams 1992).

    `samples` counts those of the whole step. Dividing by lengths instead would bias the gradient.
    Shapes: logprobs (tokens,), sample after sample; lengths and advantages (samples here,).
    """
    return -(advantages.repeat_interleave(lengths) * logprobs).sum() / samples


def sum_by_sample(values: Tensor, lengths: Tensor) -> Tensor:
    """Shapes: (tokens,) to (samples,)."""
    return values.new_zeros(len(lengths)).index_add(0, torch.repeat_interleave(lengths), values)
