"""The keys of `model.*`, and the policy that they describe."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property

from torch import nn
from transformers import GenerationConfig, PreTrainedModel, PreTrainedTokenizerBase
from transformers.pytorch_utils import Conv1D

from lmrl.errors import require, suggest
from lmrl.models.causal import CausalPolicy
from lmrl.models.codec import CausalCodec, Seq2SeqCodec
from lmrl.models.lora import USUAL_RANK, add_adapter
from lmrl.models.policy import Policy
from lmrl.models.recompute import recompute_layers
from lmrl.models.seq2seq import Seq2SeqPolicy
from lmrl.models.stores import Store, open_store
from lmrl.models.trained_tokenizer import adopt_tokenizer
from lmrl.models.usage import TaskName

_DROPOUT = re.compile(r"dropout(_rate|_prob)?$|pdrop$")


@dataclass(frozen=True)
class ModelSpec:
    name: str
    """A hub name, a transformers folder, a run, a checkpoint, or an OpenLM run or checkpoint."""
    tokenizer: str | None = None
    """Where the model's own tokenizer is, if not with the model."""
    params: str | None = None
    """OpenLM's `params.txt`, if not with the checkpoint."""
    task: TaskName | None = None
    """Whose `task_specific_params` are the defaults."""
    dropout: float | None = None
    freeze: str | Sequence[str] = ()
    """`embeddings`, `encoder`, or patterns of parameter names."""
    lora: bool | int | None = False
    """The rank of an adapter that is trained in place of the weights, or true for the usual rank."""
    lora_alpha: float | None = None
    lora_targets: str | Sequence[str] = ()
    """Patterns of the names of the linear layers to adapt. By default all but the head."""
    gradient_checkpointing: bool = False

    def __post_init__(self) -> None:
        require(0 <= (self.dropout or 0) < 1, f"model.dropout must be from 0 to below 1, not {self.dropout}.")
        require((self.lora or 0) >= 0, f"model.lora must be true, false or a rank, not {self.lora}.")
        require(self.lora_alpha is None or self.lora_alpha > 0, "model.lora_alpha must be above 0.")
        require(
            self.lora or not (self.lora_alpha or self.lora_targets),
            "model.lora_alpha and model.lora_targets describe an adapter. Add one with model.lora=true.",
        )

    @cached_property
    def store(self) -> Store:
        return open_store(self.name, self.params)

    @property
    def seq2seq(self) -> bool:
        return getattr(self.store.config, "is_encoder_decoder", False)

    @property
    def generation_config(self) -> GenerationConfig | None:
        """Where a seq2seq model of one task, such as Marian, keeps its beams and lengths."""
        with suppress(OSError):
            return GenerationConfig.from_pretrained(self.store.location) if self.seq2seq else None
        return None

    def load(
        self,
        source_lang: str | None = None,
        target_lang: str | None = None,
        new_tokenizer: PreTrainedTokenizerBase | None = None,
    ) -> Policy:
        """With a `new_tokenizer`, the model moves to that vocabulary."""
        if self.seq2seq:
            require(not new_tokenizer, "A trained tokenizer is for causal models. Set tokenizer=pretrained.")
        tokenizer = (open_store(self.tokenizer) if self.tokenizer else self.store).tokenizer()
        set_languages(tokenizer, source_lang, target_lang)
        model = self.store.model()
        if new_tokenizer:
            adopt_tokenizer(model, tokenizer, new_tokenizer)
            tokenizer = new_tokenizer
        if self.dropout is not None:
            set_dropout(model, self.dropout)
        if self.lora:
            rank = USUAL_RANK if self.lora is True else self.lora
            add_adapter(model, adaptable_layers(model, _listed(self.lora_targets)), rank, self.lora_alpha or 2 * rank)
            if new_tokenizer:  # No adapter could learn a new vocabulary.
                model.get_input_embeddings().requires_grad_()
                model.get_output_embeddings().requires_grad_()
        freeze(model, self.freeze)
        if self.gradient_checkpointing:
            recompute_layers(model)
        return make_policy(model, tokenizer)


def make_policy(model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> Policy:
    """The policy of a model that is already loaded. It takes the model over, and swaps faster layers into it."""
    rows = len(model.get_input_embeddings().weight)
    require(  # A special token may lack a row, as `<mask>` does in bart-large-cnn.
        set(range(rows, tokenizer.vocab_size)) <= set(tokenizer.all_special_ids),
        f"The tokenizer has {tokenizer.vocab_size} tokens and the model only {rows}. "
        "Name the model's own with model.tokenizer=.",
    )
    if model.config.is_encoder_decoder:
        return Seq2SeqPolicy(model, Seq2SeqCodec(tokenizer, model))
    return CausalPolicy(model, CausalCodec(tokenizer, model))


def set_languages(tokenizer: PreTrainedTokenizerBase, source: str | None, target: str | None) -> None:
    """Tell a multilingual tokenizer its languages. `de` stands for `de_DE`."""
    special = tokenizer.extra_special_tokens if hasattr(tokenizer, "tgt_lang") else ()  # Where NLLB keeps its codes.
    codes = list(map(str, getattr(tokenizer, "lang_code_to_id", special)))
    for attribute, key, language in (("src_lang", "source_lang", source), ("tgt_lang", "target_lang", target)):
        if codes and language:
            matches = [code for code in codes if language in (code, code.partition("_")[0])]
            require(matches, f"The model knows no language '{language}' (data.{key}). {suggest(language, codes)}")
            setattr(tokenizer, attribute, matches[0])
            tokenizer.init_kwargs[attribute] = matches[0]
    require(not codes or tokenizer.tgt_lang, "This model is multilingual. Set data.source_lang and data.target_lang.")


def set_dropout(model: PreTrainedModel, rate: float) -> None:
    """Models keep their rates in dropout layers, in plain attributes and in the config."""
    for holder in (model.config, *model.modules()):
        if isinstance(holder, nn.Dropout):
            holder.p = rate
        for name, value in list(vars(holder).items()):
            if _DROPOUT.search(name) and isinstance(value, int | float) and not isinstance(value, bool):
                setattr(holder, name, rate)


def freeze(model: PreTrainedModel, parts: str | Sequence[str]) -> None:
    """A weight that two parts share is frozen with either, except that `encoder` leaves shared embeddings free."""
    named = dict(model.named_parameters(remove_duplicate=False))
    for part in _listed(parts):
        if part == "embeddings":  # Token and position tables, and T5's table of relative positions.
            chosen = {layer.weight for layer in model.modules() if isinstance(layer, nn.Embedding)}
        elif part == "encoder":
            require(model.config.is_encoder_decoder, "model.freeze=encoder needs an encoder-decoder model.")
            chosen = set(model.get_encoder().parameters()) - set(model.get_decoder().parameters())
        else:
            chosen = {weight for name, weight in named.items() if _matches(name, part)}
        require(chosen, f"model.freeze: '{part}' matches no weight. They have names such as {list(named)[2]}.")
        for weight in chosen:
            weight.requires_grad_(False)
    require(any(weight.requires_grad for weight in named.values()), "model.freeze leaves nothing to train.")


def adaptable_layers(model: PreTrainedModel, parts: Sequence[str]) -> list[str]:
    """The names of the linear layers within these parts, or within any. The head is left out: it may be tied."""
    head = model.get_output_embeddings()
    names = [
        name for name, layer in model.named_modules() if isinstance(layer, nn.Linear | Conv1D) and layer is not head
    ]
    for part in parts:
        found = any(_matches(name, part) for name in names)
        require(found, f"model.lora_targets: '{part}' matches no linear layer. They have names such as {names[0]}.")
    return [name for name in names if not parts or any(_matches(name, part) for part in parts)]


def _matches(name: str, part: str) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in (part, f"{part}.*", f"*.{part}", f"*.{part}.*"))


def _listed(parts: str | Sequence[str]) -> Sequence[str]:
    return [parts] if isinstance(parts, str) else parts
