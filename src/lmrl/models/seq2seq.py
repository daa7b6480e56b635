"""The policy of an encoder-decoder model. A source is encoded once, and its samples and beams share the result."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from transformers import EncoderDecoderCache
from transformers.modeling_outputs import BaseModelOutput

from lmrl.models.attention import additive, as_mask, attention
from lmrl.models.batching import pad, within_budget
from lmrl.models.cache import Cache, Feed
from lmrl.models.head import Reading
from lmrl.models.policy import Policy

FAST_MODELS = {"bart", "marian", "mbart", "mt5", "pegasus", "t5"}
CPU_ENCODED_AT_ONCE = 2048
"""Padded tokens: enough for full speed, and few enough that a long source pads few others."""


class SharedSources:
    """The layout of cross-attention: all the rows of a source query its one set of keys and values together."""

    def __init__(self, owners: list[int], mask: Tensor, dtype: torch.dtype) -> None:
        seen: Counter[int] = Counter()
        ranks = []
        for owner in owners:
            ranks.append(seen[owner])
            seen[owner] += 1
        self._places = tuple(torch.tensor([owners, ranks], device=mask.device))
        self._rows = torch.zeros(len(mask), max(ranks) + 1, dtype=torch.long, device=mask.device)
        self._rows[self._places] = torch.arange(len(owners), device=mask.device)
        self._mask = additive(mask[:, None, None], dtype)

    def attend(self, layer: nn.Module, query: Tensor, key: Tensor, value: Tensor, **options: Any) -> Tensor:
        by_source = query.transpose(1, 2)[self._rows].flatten(1, 2).transpose(1, 2)
        output = attention(by_source, key, value, self._mask, **options)
        return output.transpose(1, 2).unflatten(1, (-1, query.shape[2]))[self._places]


class Seq2SeqPolicy(Policy):
    _remembered: dict[tuple[int, ...], Tensor] | None = None

    def fits_fast_path(self) -> bool:
        return self.model.config.model_type in FAST_MODELS

    def read(self, prompts: Sequence[list[int]], completions: Sequence[list[int]]) -> Reading:
        sources: dict[tuple[int, ...], int] = {}
        owners = [sources.setdefault(tuple(prompt), len(sources)) for prompt in prompts]
        states, mask = self.encode([list(source) for source in sources])
        pairs = list(zip(prompts, completions, strict=True))
        tokens, _ = pad([self.codec.lead(prompt) + completion[:-1] for prompt, completion in pairs], self.device)
        width = tokens.shape[1]
        paths = [range(row * width, row * width + len(completion)) for row, completion in enumerate(completions)]
        return self._reading(prompts, completions, lambda: self.decode(tokens, owners, states, mask).logits, paths)

    def cache(self) -> Cache:
        return SourceCache(self)

    @contextmanager
    def remembering_prompts(self) -> Iterator[None]:
        self._remembered = {}
        try:
            yield
        finally:
            self._remembered = None

    def encode(self, sources: Sequence[list[int]]) -> tuple[Tensor, Tensor]:
        """The encoder's states for the padded sources, and the mask of the real ones. Like lengths go together."""
        known = {} if self._remembered is None else self._remembered
        keys, lengths = list(map(tuple, sources)), np.array(list(map(len, sources)))
        budget = CPU_ENCODED_AT_ONCE if self.device.type == "cpu" else len(lengths) * lengths.max()
        for rows in within_budget(np.flatnonzero([key not in known for key in keys]), lengths, budget):
            tokens, mask = pad([sources[row] for row in rows], self.device)
            states = self.model.get_encoder()(input_ids=tokens, attention_mask=mask.long()).last_hidden_state
            known |= zip([keys[row] for row in rows], states[mask].split(lengths[rows].tolist()), strict=True)
        real = torch.cat([known[key] for key in keys])
        mask = torch.from_numpy(np.arange(lengths.max()) < lengths[:, None]).to(self.device)
        return real.new_zeros(*mask.shape, real.shape[1]).index_put((mask,), real), mask

    def decode(
        self, tokens: Tensor, owners: list[int], states: Tensor, mask: Tensor, use_cache: bool = False, **options: Any
    ) -> Any:
        """The model's outputs for rows of decoder tokens. Row i attends to the states of source `owners[i]`."""
        if self.fast:
            mask = as_mask(SharedSources(owners, mask, self.activation_dtype))
        else:
            states, mask = states[owners], mask[owners].long()
        encoded = BaseModelOutput(last_hidden_state=states)
        return self.model(
            encoder_outputs=encoded, attention_mask=mask, decoder_input_ids=tokens, use_cache=use_cache, **options
        )

    def _head(self, states: Tensor) -> Tensor:
        logits = super()._head(states)
        return logits + self.model.final_logits_bias if hasattr(self.model, "final_logits_bias") else logits


class SourceCache:
    """Rows that move in step, over transformers' cache. Forks and beams never copy the cross-attention half."""

    ragged = False
    mixes_lengths = True

    def __init__(self, policy: Seq2SeqPolicy) -> None:
        self._policy, self.shares_prompts = policy, policy.fast
        self._cache: EncoderDecoderCache | None = None

    def step(self, feeds: Sequence[Feed]) -> Tensor:
        policy = self._policy
        parents = [feed.parent for feed in feeds if feed.parent is not None]
        if parents:
            self._follow(parents)
            tokens = [feed.tokens for feed in feeds]
        else:
            self._states, self._mask = policy.encode([feed.tokens for feed in feeds])
            self._owners, self._cache = list(range(len(feeds))), None
            tokens = [policy.codec.lead(feed.tokens) for feed in feeds]
        latest = torch.tensor(tokens, device=policy.device)
        outputs = policy.decode(latest, self._owners, self._states, self._mask, use_cache=True, cache=self._cache)
        self._cache = outputs.cache
        return outputs.logits[:, -1]

    def _follow(self, parents: list[int]) -> None:
        assert self._cache is not None
        if parents == list(range(len(self._owners))):
            return
        self._owners = [self._owners[parent] for parent in parents]
        by_row = self._cache.self_attention_cache if self._policy.fast else self._cache
        by_row.reorder_cache(torch.tensor(parents, device=self._mask.device))
        live = sorted(set(self._owners))
        if self._policy.fast and len(live) <= 0.75 * len(self._mask):  # Dropping sources costs a copy of the rest.
            self._cache.cross_attention_cache.reorder_cache(torch.tensor(live, device=self._mask.device))
            self._states, self._mask = self._states[live], self._mask[live]
            self._owners = [live.index(owner) for owner in self._owners]
