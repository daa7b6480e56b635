"""The keys of `model.*` for punctuation, and the classifier that they describe."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import transformers
from transformers import ErnieConfig, PreTrainedConfig

from lmrl.errors import UserError, require
from lmrl.models.loading import freeze, set_dropout
from lmrl.models.pieces import Windowing
from lmrl.models.punctuation import MarkClassifier
from lmrl.models.stores import Store, open_store
from lmrl.models.usage import check_format
from lmrl.schema import checked

_STAND_INS = (
    "If the hub does not serve it, model.name=google-bert/bert-base-uncased can stand in for English, and "
    "model.name=google-bert/bert-base-multilingual-cased for Chinese. Add model.as_ernie=true to keep ERNIE's class."
)


@dataclass(frozen=True)
class EncoderSpec:
    name: str
    """A hub name, a transformers folder, a run or a checkpoint."""
    as_ernie: bool = False
    """Load BERT's weights into ERNIE's class, which has the same layers under other names."""
    dropout: float | None = None
    freeze: str | Sequence[str] = ()
    """`embeddings`, or patterns of parameter names."""
    window: int | None = None
    context: int | None = None
    """By default, those that a trained classifier was saved with, or else those of `Windowing`."""

    def __post_init__(self) -> None:
        require(0 <= (self.dropout or 0) < 1, f"model.dropout must be from 0 to below 1, not {self.dropout}.")

    @cached_property
    def store(self) -> Store:
        return open_store(self.name)

    @cached_property
    def config(self) -> PreTrainedConfig:
        store = self.store
        try:
            config = store.config
        except UserError as error:
            raise error if Path(store.name).exists() else UserError(f"{error}\n{_STAND_INS}") from None
        encodes = type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING
        require(
            encodes and type(config) in transformers.MODEL_FOR_TOKEN_CLASSIFICATION_MAPPING,
            f"{self.name} is not a BERT-like encoder, which punctuation needs. Set model.name to one, or to a run of "
            "experiment=punctuate_ernie.",
        )
        return config

    @property
    def trained_labels(self) -> list[str] | None:
        """Those of a classifier that lmrl trained. None for any other model."""
        names = self.config.id2label
        return [names[number] for number in sorted(names)] if hasattr(self.config, "punctuation") else None

    def require_trained(self) -> list[str]:
        labels = self.store.config and self.trained_labels  # Read so, a missing model is offered no stand-in.
        require(labels, f"{self.name} was not trained to punctuate. Train it: lmrl train experiment=punctuate_ernie.")
        return labels or []

    @cached_property
    def windowing(self) -> Windowing:
        stored = dict(getattr(self.config, "punctuation", {}))
        check_format(stored.pop("format_version", 0), Path(self.name))
        given = {"window": self.window, "context": self.context}
        return Windowing(**checked(Windowing, stored | {key: size for key, size in given.items() if size is not None}))

    def load(self, labels: Sequence[str]) -> MarkClassifier:
        """The head is new, unless the model was trained on these very labels."""
        windowing, tokenizer = self.windowing, self.store.tokenizer()
        config, options = self._as_ernie() if self.as_ernie else (deepcopy(self.config), {})
        config.id2label = dict(enumerate(labels))
        config.label2id = {label: number for number, label in enumerate(labels)}
        new = () if self.trained_labels == list(labels) else ("classifier.",)
        kind = transformers.MODEL_FOR_TOKEN_CLASSIFICATION_MAPPING[type(config)]
        model = self.store.pretrained(kind, config, new, **options)
        config.architectures = model.config.architectures = [kind.__name__]
        if new:  # One of the same shape, for other labels, would have been loaded.
            model.classifier.reset_parameters()
        if self.dropout is not None:
            set_dropout(model, self.dropout)
        freeze(model, self.freeze)
        return MarkClassifier(model, tokenizer, windowing)

    def _as_ernie(self) -> tuple[PreTrainedConfig, dict[str, Any]]:
        """Without the mapping of names, transformers would leave every weight random."""
        kind = self.config.model_type
        require(kind in ("bert", "ernie"), f"model.as_ernie needs BERT's weights, and {self.name} is a {kind} model.")
        settings = {key: value for key, value in self.config.to_dict().items() if key != "model_type"}
        return ErnieConfig(**settings), {"key_mapping": {r"^bert\.": "ernie."}} if kind == "bert" else {}
