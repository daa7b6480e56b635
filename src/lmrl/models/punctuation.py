"""An encoder with a linear head, which reads the mark after each word off the word's last piece."""

from collections.abc import Sequence
from dataclasses import asdict
from itertools import accumulate
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from lmrl.errors import require
from lmrl.models.batching import within_budget
from lmrl.models.end_to_end import lay_end_to_end, token_logits
from lmrl.models.layers import swap_layers
from lmrl.models.memory import keep_freed_memory
from lmrl.models.pieces import Pieces, Window, Windowing
from lmrl.models.usage import FORMAT_VERSION

BATCH_TOKENS, CPU_BATCH_TOKENS = 16384, 2048


class MarkClassifier:
    """It takes over one of transformers' token classifiers, whose `id2label` names the marks."""

    def __init__(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, windowing: Windowing) -> None:
        self.model, self.tokenizer, self.windowing = model, tokenizer, windowing
        self.labels: list[str] = [model.config.id2label[number] for number in range(model.config.num_labels)]
        self.pieces = Pieces(tokenizer)
        framed = tokenizer("a", return_special_tokens_mask=True)
        ids, special = framed["input_ids"], framed["special_tokens_mask"]
        self._opening, self._closing = ids[: special.index(0)], ids[len(ids) - special[::-1].index(0) :]
        longest = min(tokenizer.model_max_length, getattr(model.config, "max_position_embeddings", None) or 2**20)
        room = longest - len(self._opening) - len(self._closing)
        require(windowing.window <= room, f"window={windowing.window} is too long: the model reads {room} tokens.")
        keep_freed_memory()
        swap_layers(model)
        lay_end_to_end(model)

    def logits(self, windows: Sequence[Window]) -> Tensor:
        """For the words that the windows label, in order. Shape: (words, labels)."""
        rows = [[*self._opening, *window.ids, *self._closing] for window in windows]
        starts = accumulate(map(len, rows), initial=len(self._opening))
        places = [start + end for window, start in zip(windows, starts, strict=False) for end in window.ends]
        return token_logits(self.model, rows)[places].float()

    def sorted_logits(self, windows: Sequence[Window]) -> Tensor:
        """The same for any number of windows, read in batches of like length."""
        budget = CPU_BATCH_TOKENS if self.model.device.type == "cpu" else BATCH_TOKENS
        parts: dict[int, Tensor] = {}
        for batch in within_budget(np.arange(len(windows)), np.array([len(ids) for ids, _ in windows]), budget):
            logits = self.logits([windows[number] for number in batch])
            parts |= zip(batch, logits.split([len(windows[number].ends) for number in batch]), strict=True)
        return torch.cat([parts[number] for number in range(len(windows))])

    def save(self, folder: Path, weights: bool = True) -> None:
        """A folder that plain transformers loads. The config keeps the windowing."""
        self.model.config.punctuation = {"format_version": FORMAT_VERSION, **asdict(self.windowing)}
        (self.model if weights else self.model.config).save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)
