"""Cross-entropy, from the log-probabilities of the targets."""

from torch import Tensor


def cross_entropy(logprobs: Tensor, mean_logprobs: Tensor, smoothing: float, tokens: int) -> Tensor:
    """Cross-entropy against targets mixed with the uniform distribution (Szegedy et al. 2016).

    `tokens` counts the targets of the whole step, on every device, so that the batches' losses add up to its mean.
    Shapes: (targets,).
    """
    return -((1 - smoothing) * logprobs + smoothing * mean_logprobs).sum() / tokens
