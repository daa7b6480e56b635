"""The cache of a causal model's fast path: a slot of keys and values for each live row, and no padded tokens."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from lmrl.models.attention import additive, attention, read_flat
from lmrl.models.cache import Feed
from lmrl.models.head import head_reads

HEADROOM = 1.5


class _Span(NamedTuple):
    """Neighbouring slots that attend in one call."""

    slots: slice
    tokens: slice
    length: int
    mask: Tensor | None
    ragged: tuple[Tensor, Tensor] | None
    """Where rows read different numbers of tokens: the token for each padded place, and the real places."""


class SlotCache:
    """Rows of any length, read as one flat row of tokens. Only attention knows which token belongs to which."""

    ragged = True
    mixes_lengths = True
    shares_prompts = False

    def __init__(self, model: PreTrainedModel, dtype: torch.dtype) -> None:
        config = model.config
        heads = getattr(config, "num_key_value_heads", None) or config.num_attention_heads
        width = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
        self._model = model
        # layer, key or value, slot, head, position, width
        self._store = torch.zeros(config.num_hidden_layers, 2, 0, heads, 0, width, dtype=dtype, device=model.device)
        self._slots: list[int] = []

    def step(self, feeds: Sequence[Feed]) -> Tensor:
        running = self._seat(feeds)
        seated = [feed for _, feed in sorted(zip(self._slots, feeds, strict=True))]
        stops = list(accumulate(len(feed.tokens) for feed in seated))
        places = [
            (token, slot, position)
            for slot, feed in enumerate(seated)
            for position, token in enumerate(feed.tokens, feed.kept)
        ]
        tokens, self._token_slots, self._positions = self._tensor(places).T.contiguous()
        # New prompts attend apart from running rows, which would otherwise be padded to a prompt's width.
        bounds = [(0, running), (running, len(feeds))]
        self._spans = [self._span(seated, stops, first, last) for first, last in bounds if first < last]
        ends = [stops[slot] for slot in self._slots]
        wanted = [index for end, feed in zip(ends, feeds, strict=True) for index in range(end - feed.wanted, end)]
        with head_reads(self._model, self._tensor(wanted)):
            return read_flat(self._model, tokens, self._positions, self)

    def attend(self, layer: nn.Module, query: Tensor, key: Tensor, value: Tensor, **options: Any) -> Tensor:
        keys, values = self._layers[layer.layer_idx]  # type: ignore[index]
        keys[self._token_slots, :, self._positions] = key[0].transpose(0, 1).to(keys.dtype)
        values[self._token_slots, :, self._positions] = value[0].transpose(0, 1).to(keys.dtype)
        outputs = []
        for slots, tokens, length, mask, ragged in self._spans:
            queries = query[0, :, tokens].transpose(0, 1)
            queries = queries[ragged[0]] if ragged else queries.unflatten(0, (slots.stop - slots.start, -1))
            output = attention(
                queries.transpose(1, 2), keys[slots, :, :length], values[slots, :, :length], mask, **options
            )
            output = output.transpose(1, 2).flatten(0, 1)
            outputs.append(output[ragged[1]] if ragged else output)
        return (outputs[0] if len(outputs) == 1 else torch.cat(outputs))[None]

    def _seat(self, feeds: Sequence[Feed]) -> int:
        """Give running rows the first slots and new rows the next, and return how many are running.

        A row stays in its parent's slot where it can, so only forks and the rows that close a gap are copied.
        """
        sources = {row: self._slots[feed.parent] for row, feed in enumerate(feeds) if feed.parent is not None}
        self._make_room(feeds, slots_read=max(sources.values(), default=-1) + 1)
        running = len(sources)
        heirs = {slot: row for row, slot in sources.items() if slot < running}
        gaps = (slot for slot in range(running) if slot not in heirs)
        fresh = iter(range(running, len(feeds)))
        self._slots = []
        for row, feed in enumerate(feeds):
            if row not in sources:
                slot = next(fresh)
            elif heirs.get(sources[row]) == row:
                slot = sources[row]
            else:
                slot = next(gaps)
                self._store[:, :, slot, :, : feed.kept] = self._store[:, :, sources[row], :, : feed.kept]
            self._slots.append(slot)
        return running

    def _make_room(self, feeds: Sequence[Feed], slots_read: int) -> None:
        """Grow by a factor, so that the store is seldom allocated and yet follows the rows' real lengths."""
        layers, _, slots, heads, length, width = self._store.shape
        needed = max(feed.kept + len(feed.tokens) for feed in feeds)
        if len(feeds) <= slots and needed <= length:
            return
        forking = len(feeds) > slots_read > 0
        slots = max(slots_read, int(len(feeds) * (HEADROOM if forking else 1)))
        store = self._store.new_zeros(layers, 2, slots, heads, int(needed * HEADROOM) + 16, width)
        kept = max(feed.kept for feed in feeds)
        store[:, :, :slots_read, :, :kept] = self._store[:, :, :slots_read, :, :kept]
        self._store, self._layers = store, [tuple(layer) for layer in store]

    def _span(self, seated: list[Feed], stops: list[int], first: int, last: int) -> _Span:
        counts = [len(feed.tokens) for feed in seated[first:last]]
        lengths = [feed.kept + len(feed.tokens) for feed in seated[first:last]]
        tokens = slice(stops[first] - counts[0], stops[last - 1])
        width, length = max(counts), max(lengths)
        if width == 1 and min(lengths) == length:
            return _Span(slice(first, last), tokens, length, None, None)
        count = self._tensor(counts)[:, None]
        columns = torch.arange(width, device=count.device)
        padded = count.cumsum(0) - count + columns.minimum(count - 1)
        visible = torch.arange(length, device=count.device) <= self._positions[tokens][padded][:, None, :, None]
        ragged = (padded, (columns < count).flatten().nonzero()[:, 0]) if min(counts) < width else None
        return _Span(slice(first, last), tokens, length, additive(visible, self._store.dtype), ragged)

    def _tensor(self, values: Sequence[Any]) -> Tensor:
        return torch.tensor(values, device=self._store.device)
