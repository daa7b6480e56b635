"""Users' logits processors, called in a way that makes sense for rows that come, fork and go."""

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Protocol, runtime_checkable

import torch
from torch import Tensor

from lmrl.decoding.rows import Row
from lmrl.models.cache import pad
from lmrl.models.codec import Codec

Processor = Callable[[Tensor, Tensor], Tensor]
"""`(input_ids, scores) -> scores`, as a `transformers.LogitsProcessor` is."""


@runtime_checkable
class Stateful(Protocol):
    """A processor with state for each row. It is called once a step, with all the rows, padded on the left."""

    def select_rows(self, parents: list[int | None], lengths: list[int]) -> None:
        """Before each call: the row of the last call that each row continues (None if new), and its real length."""


def apply_processors(
    processors: Sequence[Processor], scores: Tensor, rows: Sequence[Row], codec: Codec, num_beams: int
) -> Tensor:
    """A processor without state sees one prompt's rows at a time, unpadded, so its batch cannot change a result."""
    histories = [codec.lead(row.request.prompt) + row.tokens for row in rows]
    for processor in processors:
        if isinstance(processor, Stateful):
            processor.select_rows([row.parent for row in rows], [len(history) for history in histories])
            scores = processor(pad(histories, scores.device, left=True)[0], scores)
            continue
        parts = []
        for _, group in groupby(range(len(rows)), key=lambda index: rows[index].request):
            live = list(group)
            shown = live + live[-1:] * (num_beams - len(live))  # Some processors count on a full set of beams.
            input_ids = torch.tensor([histories[index] for index in shown], device=scores.device)
            parts.append(processor(input_ids, scores[shown])[: len(live)])
        scores = torch.cat(parts)
    return scores
