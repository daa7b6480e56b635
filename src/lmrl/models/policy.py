"""The one interface behind which causal and encoder-decoder models differ."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from lmrl.models.attention import use_layouts
from lmrl.models.cache import Cache
from lmrl.models.codec import Codec
from lmrl.models.head import Distribution, Reading, Scores, head_reads
from lmrl.models.layers import swap_layers
from lmrl.models.lora import merged_weights
from lmrl.models.memory import keep_freed_memory


class Policy(nn.Module, ABC):
    """A transformers model that can `read` completions, to score them, and open a `cache`, to write them."""

    def __init__(self, model: PreTrainedModel, codec: Codec) -> None:
        super().__init__()
        self.model = model
        self.codec = codec
        self.fast = self.fits_fast_path()
        keep_freed_memory()
        swap_layers(model)
        if self.fast:
            use_layouts(model)

    @abstractmethod
    def fits_fast_path(self) -> bool:
        """Whether the model is known to take attention layouts, and to have a head that can be applied apart."""

    @abstractmethod
    def read(self, prompts: Sequence[list[int]], completions: Sequence[list[int]]) -> Reading:
        """Pass each completion through the model after its prompt. What they share is computed once."""

    @abstractmethod
    def cache(self) -> Cache:
        """An empty cache to decode with."""

    def forward(
        self, prompts: Sequence[list[int]], completions: Sequence[list[int]], distribution: Distribution | None = None
    ) -> Scores:
        """Read and score in one call."""
        return self.read(prompts, completions).score(distribution)

    @property
    def device(self) -> torch.device:
        return self.model.device

    @property
    def activation_dtype(self) -> torch.dtype:
        kind = self.device.type
        return torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) else self.model.dtype

    @contextmanager
    def without_dropout(self) -> Iterator[None]:
        if not self.model.training:
            yield
            return
        self.model.eval()
        try:
            yield
        finally:
            self.model.train()

    @contextmanager
    def remembering_prompts(self) -> Iterator[None]:
        """While the weights stand still, a policy may keep what it makes of a prompt, to score and to decode it."""
        yield

    def save_pretrained(self, folder: Path) -> None:
        """Write the model as plain transformers loads it, with any adapter merged in. The model stays as it is."""
        self.model.save_pretrained(folder, state_dict=merged_weights(self.model.state_dict()))

    def _head(self, states: Tensor) -> Tensor:
        return self.model.get_output_embeddings()(states)

    def _reading(
        self,
        prompts: Sequence[list[int]],
        completions: Sequence[list[int]],
        forward: Callable[[], Tensor],
        paths: Sequence[Sequence[int]],
    ) -> Reading:
        """Run `forward`, which returns logits. `paths` are the places in its flattened batch that predict a target."""
        vocabulary = len(self.model.get_output_embeddings().weight)
        if self.fast:
            with head_reads(self.model, None) as sent:
                forward()
            return Reading(
                prompts, completions, sent[0], paths, lambda at: self._head(sent[0].index_select(0, at)), vocabulary
            )
        # An unknown model may scale or cap its logits, so it applies its own head, at the targets alone.
        rows = {place: row for row, place in enumerate(dict.fromkeys(place for path in paths for place in path))}
        targets = torch.tensor(list(rows), device=self.device)
        with head_reads(self.model, targets) as sent:
            logits = forward().flatten(0, -2)
        paths = [[rows[place] for place in path] for path in paths]
        return Reading(prompts, completions, sent[0][targets], paths, partial(logits.index_select, 0), vocabulary)
