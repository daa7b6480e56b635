"""An encoder's rows laid end to end, with no padding. Only attention is told where each one stops."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from lmrl.models.attention import NAME, as_mask, attention, use_layouts

_FROM_ZERO = ("bert", "distilbert", "ernie")
_AFTER_PADDING = ("roberta", "xlm-roberta")
"""The encoders whose tokens meet only in attention, by where their positions start."""


class EndToEnd:
    """Neighbouring rows of one length attend together, with no mask."""

    def __init__(self, lengths: Sequence[int]) -> None:
        self._runs = [(len(list(run)), length) for length, run in groupby(lengths)]

    def attend(self, layer: nn.Module, query: Tensor, key: Tensor, value: Tensor, **options: Any) -> Tensor:
        sizes = [rows * length for rows, length in self._runs]
        outputs = []
        for run, *parts in zip(self._runs, *(each[0].split(sizes, 1) for each in (query, key, value)), strict=True):
            query, key, value = (part.unflatten(1, run).transpose(0, 1) for part in parts)
            output = attention(query, key, value, **options)
            outputs.append(output.transpose(1, 2).flatten(0, 1))
        return torch.cat(outputs)[None]


def lay_end_to_end(model: PreTrainedModel) -> None:
    """Have `token_logits` read this model's rows so, if it is of a kind that can."""
    if model.config.model_type in _FROM_ZERO + _AFTER_PADDING:
        use_layouts(model)


def token_logits(model: PreTrainedModel, rows: Sequence[Sequence[int]]) -> Tensor:
    """Of a token classifier, for every token of every row. Shape: (tokens, labels)."""
    config, lengths = model.config, [len(row) for row in rows]
    ids = torch.tensor([token for row in rows for token in row], device=model.device)
    places = torch.arange(max(lengths), device=ids.device).expand(len(rows), -1)
    real = places < ids.new_tensor(lengths)[:, None]
    if config._attn_implementation == NAME:
        positions = places[real] + (config.pad_token_id + 1 if config.model_type in _AFTER_PADDING else 0)
        return model(ids[None], attention_mask=as_mask(EndToEnd(lengths)), position_ids=positions[None]).logits[0]
    padded = ids.new_full(real.shape, config.pad_token_id or 0).masked_scatter(real, ids)
    return model(padded, attention_mask=real.long()).logits[real]
