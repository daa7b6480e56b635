"""What an objective is: the owner of one training step."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol

from torch import Tensor, nn

from lmrl.models.policy import Policy


class Totals(Protocol):
    """Sums over a whole optimizer step: every device, and every accumulated batch."""

    @property
    def examples(self) -> int: ...
    @property
    def prompt_tokens(self) -> int: ...
    @property
    def completion_tokens(self) -> int: ...


class Batch(Protocol):
    """What objectives read of a batch. `lmrl.data.collate.Batch` is one."""

    @property
    def indices(self) -> list[int]: ...
    @property
    def prompts(self) -> list[str]: ...
    @property
    def prompt_ids(self) -> list[list[int]]: ...
    @property
    def completion_ids(self) -> list[list[int]]: ...
    @property
    def columns(self) -> dict[str, list[Any]]: ...
    @property
    def totals(self) -> Totals: ...


class Mean(NamedTuple):
    """A statistic as a sum and its number of terms, so that it adds over batches and devices."""

    total: float
    terms: int

    @classmethod
    def of(cls, values: Tensor) -> "Mean":
        return cls(float(values.detach().sum()), values.numel())


def pooled(statistics: Iterable[dict[str, Mean]]) -> dict[str, float]:
    by_name = defaultdict(list)
    for part in statistics:
        for name, mean in part.items():
            if mean.terms:
                by_name[name].append(mean)
    return {name: sum(m.total for m in means) / sum(m.terms for m in means) for name, means in by_name.items()}


class Outcome(NamedTuple):
    loss: Tensor | None
    """This batch's share of the step's loss: the shares add up. None where there is nothing to learn."""
    statistics: dict[str, Mean]
    samples: Sequence[Mapping[str, Any]] = ()
    """A few rows of prompt, completion and reward, for the loggers' tables."""


Update = Sequence[Callable[[], Outcome]]
"""The parts of one optimizer update. Each is called in turn, and its gradient taken before the next."""


def one_update(outcome: Callable[[Any], Outcome], batches: Sequence[Any]) -> list[Update]:
    """The usual step: a single update, with a part for each batch that is not empty."""
    return [[partial(outcome, batch) for batch in batches if batch.indices]]


class Objective(nn.Module, ABC):
    """Its parameters are trained with the policy's, and its `state_dict` is all that a resume restores."""

    warm_start_steps: int = 0
    """Steps of cross-entropy that come first, with a learning rate and a schedule of their own."""
    warm_start_lr: float | None = None

    @abstractmethod
    def step(self, policy: Policy, batch: Batch, step: int) -> Outcome:
        """The loss of a batch that is not empty, in optimizer step `step`, counted from 0."""

    def updates(self, policy: Policy, batches: Sequence[Batch], step: int) -> Iterable[Update]:
        """The optimizer updates of a step, from this device's batches. Every device must yield as many."""
        return one_update(lambda batch: self.step(policy, batch, step), batches)

    def attach(self, policy: Policy) -> None:
        """Called once, before training, to make any layers of its own."""

    def needs_completions(self) -> str | None:
        """What needs the data to have completions, if anything does."""
        return None

    def end_warm_start(self, policy: Policy) -> None:
        """Called once, before the first step that follows the warm start, even if that has no steps."""

    def end_step(self, statistics: dict[str, float]) -> None:
        """Called after each optimizer step, with its statistics over all devices."""
