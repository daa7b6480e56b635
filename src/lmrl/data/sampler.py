"""Which examples make each optimizer step, and each device's share of them.

Every rank works out the same steps from the same seed, so none needs to ask another for a step's totals.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lmrl.models.batching import longest_first, within_budget


class Totals(NamedTuple):
    """Sums over a whole optimizer step, on all devices and accumulated batches. Losses divide by them."""

    examples: int
    prompt_tokens: int
    completion_tokens: int


class Share(NamedTuple):
    """The rows of one batch, which may be none, and the totals of its step."""

    indices: list[int]
    totals: Totals


class StepSampler(ABC):
    """Deals each step like cards to its batches, so that no example is repeated or dropped to even them out.

    `lengths` has each example's prompt and completion tokens. Shape: (examples, 2).
    """

    def __init__(self, lengths: np.ndarray, rank: int, world_size: int, accumulation: int) -> None:
        self.lengths = lengths
        self.rank = rank
        self.world_size = world_size
        self.accumulation = accumulation
        self.batches_per_step = world_size * accumulation

    @abstractmethod
    def steps(self) -> list[np.ndarray]:
        """The rows of each step of this epoch."""

    def __len__(self) -> int:
        return len(self.steps()) * self.accumulation

    def __iter__(self) -> Iterator[Share]:
        for step in self.steps():
            yield from self.deal(step)

    def deal(self, step: np.ndarray) -> list[Share]:
        """This device's batches of a step."""
        totals = Totals(len(step), *self.lengths[step].sum(0).tolist())
        batches = range(self.rank, self.batches_per_step, self.world_size)
        return [Share(step[batch :: self.batches_per_step].tolist(), totals) for batch in batches]


class OrderedSampler(StepSampler):
    """Examples in input order, for evaluation."""

    def __init__(self, lengths: np.ndarray, *, batch_size: int, rank: int = 0, world_size: int = 1) -> None:
        super().__init__(lengths, rank, world_size, accumulation=1)
        self.batch_size = batch_size

    def steps(self) -> list[np.ndarray]:
        return _chunks(np.arange(len(self.lengths)), self.batch_size * self.world_size)


class SortishSampler(StepSampler):
    """Shuffled steps of examples of like length. The longest comes first, so that a lack of memory shows at once.

    With `batch_size`, each `sort_window` steps of a shuffle are sorted together. With `batch_tokens`, all examples
    are sorted, ties at random, which gives every epoch the same number of steps.
    """

    def __init__(
        self,
        lengths: np.ndarray,
        *,
        batch_size: int,
        batch_tokens: int | None = None,
        sort_window: int = 50,
        seed: int = 0,
        rank: int = 0,
        world_size: int = 1,
        accumulation: int = 1,
    ) -> None:
        super().__init__(lengths, rank, world_size, accumulation)
        self.sizes = lengths.sum(1)
        self.step_size = batch_size * self.batches_per_step
        self.batch_tokens = batch_tokens
        self.sort_window = sort_window
        self.seed = seed
        self.epoch = 0

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def steps(self) -> list[np.ndarray]:
        random = np.random.default_rng([self.seed, self.epoch])
        shuffled = random.permutation(len(self.sizes))
        if self.batch_tokens is None:
            windows = _chunks(shuffled, self.step_size * self.sort_window)
            steps = [step for rows in windows for step in _chunks(longest_first(rows, self.sizes), self.step_size)]
        else:
            steps = list(within_budget(shuffled, self.sizes, self.batch_tokens, self.batches_per_step))
        steps = [steps[index] for index in random.permutation(len(steps))]
        longest = int(np.argmax([self.sizes[step[0]] for step in steps]))
        steps[0], steps[longest] = steps[longest], steps[0]
        return steps


def _chunks(rows: np.ndarray, size: int) -> list[np.ndarray]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]
