"""What a metric takes and what it gives back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from lmrl.errors import UserError, require

Figures = dict[str, float | str]

LOWER_IS_BETTER = ("loss", "perplexity", "unparsed", "seconds")
"""The ends of the names of such figures."""


@dataclass(frozen=True)
class Table:
    """A breakdown of the figures, for people to read."""

    title: str
    header: list[str]
    rows: list[list[str | float | int]]


@dataclass(frozen=True)
class Report:
    """A metric's result. Scores run from 0 to 100."""

    figures: Figures
    tables: list[Table] = field(default_factory=list)


class Metric(Protocol):
    """Scores a whole set of examples. With several samples for each, a figure is the mean over samples."""

    def __call__(
        self,
        samples: Sequence[Sequence[str]],
        references: Sequence[Sequence[str]],
        columns: Mapping[str, Sequence[Any]],
    ) -> Report:
        """Take each example's samples and references, and the data's other columns."""
        ...


def check_examples(samples: Sequence[Sequence[str]], references: Sequence[Sequence[str]]) -> None:
    """Refuse input that would be scored wrongly, such as a bare string, which reads as a list of characters."""
    require(
        len(samples) == len(references),
        f"There are predictions for {len(samples)} examples and references for {len(references)}.",
    )
    require(len(samples) > 0, "There are no examples to score.")
    for number, (own_samples, own_references) in enumerate(zip(samples, references, strict=True), start=1):
        check_texts(own_samples, f"The samples of example {number}")
        check_texts(own_references, f"The references of example {number}")
        require(
            len(own_samples) == len(samples[0]),
            f"Example {number} has {len(own_samples)} samples and example 1 has {len(samples[0])}. "
            "Give each example the same number.",
        )


def check_texts(texts: object, name: str) -> None:
    """Refuse anything but a list of one or more strings."""
    if not (isinstance(texts, list | tuple) and texts and all(isinstance(text, str) for text in texts)):
        raise UserError(f"{name} must be a list of one or more strings, not {texts!r:.200}.")
