"""The keys of `model.*` for a FUDGE predictor, and the predictor that they describe."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from lmrl.errors import require
from lmrl.models.loading import ModelSpec
from lmrl.models.policy import Policy
from lmrl.models.predictor import SEQ2SEQ_WEIGHT, WEIGHT, Predictor, PredictorSettings, holds_predictor, load_predictor
from lmrl.models.stores import open_store

EMBEDDING_SCALE = 0.3
"""The standard deviation that the generator's embeddings are brought to, whatever their own."""


@dataclass(frozen=True)
class PredictorSpec:
    name: str
    """The generator whose vocabulary it reads. Or a predictor, to evaluate it or to train it further."""
    tokenizer: str | None = None
    params: str | None = None
    embedding_size: PositiveInt | None = None
    """The width of embeddings that are learnt from nothing. By default they are the generator's, and frozen."""
    hidden_size: PositiveInt = 128
    layers: PositiveInt = 1
    dropout: float = 0.0
    """On the embeddings."""
    temperature: PositiveFloat = 1.0
    reads_repeats: bool = True
    weight: NonNegativeFloat | None = None
    """The λ that it will steer with. By default, by the kind of generator."""

    def __post_init__(self) -> None:
        require(0 <= self.dropout < 1, f"model.dropout must be from 0 to below 1, not {self.dropout}.")

    @cached_property
    def trained(self) -> Predictor | None:
        """The predictor that `name` stands for, if it is not a generator."""
        return load_predictor(self.name, self.dropout) if holds_predictor(open_store(self.name, self.params)) else None

    @cached_property
    def generator(self) -> ModelSpec:
        return ModelSpec(self.trained.settings.generator if self.trained else self.name, self.tokenizer, self.params)

    def make(self, generator: Policy, classes: Sequence[str]) -> Predictor:
        """A new predictor, in the generator's vocabulary."""
        table = generator.model.get_input_embeddings().weight.detach().cpu()
        name = str(path.resolve()) if (path := Path(self.name).expanduser()).exists() else self.name
        sizes = self.embedding_size or table.shape[1], self.hidden_size, self.layers
        usual = SEQ2SEQ_WEIGHT if generator.model.config.is_encoder_decoder else WEIGHT
        weight = usual if self.weight is None else self.weight
        shape = PredictorSettings(name, len(table), tuple(classes), *sizes, frozen=not self.embedding_size)
        settings = replace(shape, temperature=self.temperature, reads_repeats=self.reads_repeats, weight=weight)
        predictor = Predictor(settings, generator.codec.tokenizer, self.dropout)
        with torch.no_grad():  # A token that training never shows then says nothing, or what its neighbours say.
            own = predictor.embedding.weight
            if settings.frozen:
                own.copy_(table - table.mean(0)).mul_(EMBEDDING_SCALE / own.std())
            else:
                own.mul_(0.1)
        return predictor
