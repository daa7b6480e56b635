"""How likely a model finds some completions."""

import math
from collections.abc import Sequence

import numpy as np

from lmrl.models.batching import within_budget
from lmrl.models.policy import Policy

SCORED_AT_ONCE = 2048
"""Padded tokens."""


def negative_log_likelihoods(
    policy: Policy, prompts: Sequence[list[int]], completions: Sequence[list[int]]
) -> list[float]:
    """Of each completion, scored in chunks of like length. An empty one has 0."""
    lengths = np.array([len(prompt) + len(completion) for prompt, completion in zip(prompts, completions, strict=True)])
    result = [0.0] * len(completions)
    for rows in within_budget(np.flatnonzero([len(ids) for ids in completions]), lengths, SCORED_AT_ONCE):
        logprobs = policy.read([prompts[row] for row in rows], [completions[row] for row in rows]).score().logprobs
        for row, own in zip(rows, logprobs.split([len(completions[row]) for row in rows]), strict=True):
            result[row] = -float(own.sum())
    return result


def perplexity(nll: float) -> float:
    return math.exp(min(nll, 700))  # Beyond that it overflows.
