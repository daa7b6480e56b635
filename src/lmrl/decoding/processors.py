"""Users' logits processors, called in a way that makes sense for rows that come, fork and go."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from itertools import groupby
from typing import Protocol, runtime_checkable

import torch
import transformers
from torch import Tensor

from lmrl.decoding.rows import Row
from lmrl.errors import require
from lmrl.models.batching import pad
from lmrl.models.codec import Codec

Processor = Callable[[Tensor, Tensor], Tensor]
"""`(input_ids, scores) -> scores`, as a `transformers.LogitsProcessor` is."""

_COUNT_FROM_PROMPT = (
    "ExponentialDecayLengthPenalty",
    "MinNewTokensLengthLogitsProcessor",
    "SuppressTokensAtBeginLogitsProcessor",
)
_FOLLOW_ONE_ROW = ("SynthIDTextWatermarkLogitsProcessor", "UnbatchedClassifierFreeGuidanceLogitsProcessor")


@runtime_checkable
class Stateful(Protocol):
    """A processor with state for each row. It is called once a step, with all the rows, padded on the left."""

    def select_rows(self, parents: list[int | None], lengths: list[int]) -> None:
        """Before each call: the row of the last call that each row continues (None if new), and its real length."""


@runtime_checkable
class Steering(Protocol):
    """A processor of lmrl's own, which reads the loop's rows as they are."""

    def steer_rows(self, rows: Sequence[Row], scores: Tensor, codec: Codec) -> Tensor: ...


def flattened(processors: Sequence[Processor]) -> Iterator[Processor]:
    """With each `LogitsProcessorList` replaced by its members."""
    for processor in processors:
        yield from flattened(processor) if isinstance(processor, transformers.LogitsProcessorList) else [processor]


def check_processors(processors: Sequence[Processor], rows: int, lengths: int) -> None:
    """Refuse those of transformers' own processors that would misread this many rows, or lengths of prompt."""
    for processor in flattened(processors):
        name = type(processor).__name__
        if isinstance(processor, Stateful):
            continue
        counts_from_prompt = name in _COUNT_FROM_PROMPT or getattr(processor, "prompt_ignore_length", None)
        require(
            lengths == 1 or not counts_from_prompt,
            f"{name} holds one prompt length, and these prompts differ in length. Give each prompt a call of its own.",
        )
        sources = len(getattr(processor, "encoder_input_ids", getattr(processor, "generated_ngrams", ())))
        require(sources <= 1, f"{name} holds {sources} prompts. Give each prompt a call and a processor of its own.")
        require(
            rows == 1 or name not in _FOLLOW_ONE_ROW,
            f"{name} keeps state but has no select_rows, so it can follow only one prompt, sample and beam.",
        )


def _for_prompt(processor: Processor, number: int) -> Processor:
    """The processor as it applies to one prompt, whose place in the input stands for transformers' `batch_id`."""
    if not isinstance(processor, transformers.PrefixConstrainedLogitsProcessor):
        return processor
    allowed, bound = processor._prefix_allowed_tokens_fn, copy(processor)
    bound._prefix_allowed_tokens_fn = lambda _, tokens: allowed(number, tokens)
    return bound


def apply_processors(
    processors: Sequence[Processor], scores: Tensor, rows: Sequence[Row], codec: Codec, num_beams: int
) -> Tensor:
    """A processor without state sees one prompt's rows at a time, unpadded, so its batch cannot change a result."""
    histories = [codec.lead(row.request.prompt) + row.tokens for row in rows]
    for processor in flattened(processors):
        if isinstance(processor, Steering):
            scores = processor.steer_rows(rows, scores, codec)
            continue
        if isinstance(processor, Stateful):
            processor.select_rows([row.parent for row in rows], [len(history) for history in histories])
            scores = processor(pad(histories, scores.device, left=True)[0], scores)
            continue
        parts = []
        for request, group in groupby(range(len(rows)), key=lambda index: rows[index].request):
            live = list(group)
            shown = live + live[-1:] * (num_beams - len(live))  # Some processors count on a full set of beams.
            input_ids = torch.tensor([histories[index] for index in shown], device=scores.device)
            parts.append(_for_prompt(processor, request.number)(input_ids, scores[shown])[: len(live)])
        scores = torch.cat(parts)
    return scores
