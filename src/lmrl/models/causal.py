"""The policy of a decoder-only model."""

import inspect
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from transformers import Cache as TransformersCache
from transformers import PreTrainedModel

from lmrl.models.attention import read_flat
from lmrl.models.batching import pad
from lmrl.models.cache import Cache, Feed
from lmrl.models.head import Reading, head_reads
from lmrl.models.policy import Policy
from lmrl.models.slots import SlotCache
from lmrl.models.tree import PrefixTree

FAST_MODELS = {
    *("gpt2", "gpt_neox", "llama", "mistral", "olmo", "olmo2", "olmoe", "phi", "qwen2", "qwen3", "stablelm"),
    "open_lm_qk_norm",
}


class CausalPolicy(Policy):
    """Prefix trees and a slot cache where the model fits them, and otherwise plain padded batches."""

    def fits_fast_path(self) -> bool:
        config = self.model.config
        rope = (getattr(config, "rope_parameters", None) or {}).get("rope_type")
        depends_on_length = getattr(config, "sliding_window", None) or rope in ("dynamic", "longrope")
        return config.model_type in FAST_MODELS and not depends_on_length

    def read(self, prompts: Sequence[list[int]], completions: Sequence[list[int]]) -> Reading:
        sequences = [prompt + completion[:-1] for prompt, completion in zip(prompts, completions, strict=True)]
        paths: Sequence[Sequence[int]]
        if self.fast:
            tree = PrefixTree(sequences, self.device, self.activation_dtype)
            paths = tree.paths

            def forward() -> Tensor:
                return read_flat(self.model, tree.tokens, tree.positions, tree)
        else:
            tokens, mask = pad(sequences, self.device)
            paths = [range(row * tokens.shape[1], row * tokens.shape[1] + len(s)) for row, s in enumerate(sequences)]

            def forward() -> Tensor:
                return self.model(tokens, attention_mask=mask.long(), use_cache=False).logits

        targets = [path[len(prompt) - 1 :] for path, prompt in zip(paths, prompts, strict=True)]
        return self._reading(prompts, completions, forward, targets)

    def cache(self) -> Cache:
        return SlotCache(self.model, self.activation_dtype) if self.fast else PaddedCache(self.model)


class PaddedCache:
    """Left-padded rows that move in step, over the model's own cache. A model without one reads them again."""

    ragged = False
    shares_prompts = False

    def __init__(self, model: PreTrainedModel) -> None:
        self._model = model
        self._accepts = inspect.signature(model.forward).parameters
        self.mixes_lengths = "position_ids" in self._accepts

    def step(self, feeds: Sequence[Feed]) -> Tensor:
        tokens, mask = pad([feed.tokens for feed in feeds], self._model.device, left=True)
        if feeds[0].parent is None:
            self._tokens, self._mask, self._cache = tokens, mask, None
        else:
            parents = [feed.parent for feed in feeds]
            if self._cache is not None and parents != list(range(len(self._tokens))):
                self._cache.reorder_cache(torch.tensor(parents, device=tokens.device))
            self._tokens = torch.cat([self._tokens[parents], tokens], dim=1)
            self._mask = torch.cat([self._mask[parents], mask], dim=1)
        if self._cache is None:
            tokens = self._tokens
        rows, width = tokens.shape
        inputs: dict[str, Any] = {
            # Without padding there is no mask: Mamba would misread one that also covers the cached tokens.
            "attention_mask": self._mask.long() if self.mixes_lengths else None,
            "position_ids": (self._mask.cumsum(1) - 1).clamp_min(0)[:, -width:],
            "cache": self._cache,
            "use_cache": "cache" in self._accepts,
        }
        with head_reads(self._model, torch.arange(1, rows + 1, device=tokens.device) * width - 1):
            outputs = self._model(tokens, **{name: value for name, value in inputs.items() if name in self._accepts})
        cache = outputs.get("cache")
        self._cache = cache if isinstance(cache, TransformersCache) else None
        return outputs.logits[0]
