"""Text to tokens and back, as a model needs it.

A prompt and its completion are always encoded apart, so they meet at the same tokens in training as in generation.
"""

import hashlib
import json
import sys
from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

from transformers import PreTrainedModel, PreTrainedTokenizerBase

from lmrl.errors import UserError, require

PROBE = "A probe,  with 2 numbers: 3.5 Größen"


class Codec(ABC):
    """A tokenizer, with the model's context and the tokens that it starts and ends with."""

    forced_first: int | None = None
    forced_last: int | None = None
    banned: tuple[int, ...] = ()

    def __init__(self, tokenizer: PreTrainedTokenizerBase, model: PreTrainedModel) -> None:
        self.tokenizer = tokenizer
        self._rows = len(model.get_input_embeddings().weight)
        limits = (getattr(model.config, name, None) for name in ("max_position_embeddings", "max_seq_len"))
        self.context: int = next(filter(None, limits), sys.maxsize)
        ends = model.generation_config.eos_token_id
        self.end_tokens = frozenset([*(ends if isinstance(ends, list) else [ends]), tokenizer.eos_token_id]) - {None}

    @cached_property
    def fingerprint(self) -> str:
        """A digest of all that decides which tokens a text becomes."""
        facts = [type(self).__name__, self.context, rules_of(self.tokenizer)]
        facts += [self.encode_prompts([PROBE]), self.encode_completions([PROBE])]
        return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()

    def fit_prompt(self, ids: list[int], limit: int | None) -> list[int]:
        """The prompt, cut to the limit if there is one. A prompt is never cut unasked."""
        if limit is not None and len(ids) > limit:
            ids = self._cut(ids, limit)
        if len(ids) > self.context or self.room(len(ids)) < 1:
            raise UserError(
                f"The prompt has {len(ids)} tokens, too many for the model's context of {self.context}. "
                "Shorten it, or set data.max_prompt_tokens to have it cut."
            )
        self.require_embedded(ids, "prompt")
        return ids

    def require_embedded(self, ids: list[int], side: str) -> None:
        """A tokenizer may know tokens that its model does not."""
        if ids and (unknown := max(ids)) >= self._rows:
            raise UserError(f"The {side} holds {self.pieces([unknown])[0]}, which the model has no embedding for.")

    def pieces(self, ids: list[int]) -> list[str]:
        """Each token as text."""
        return [self.tokenizer.decode([token]) for token in ids]

    def as_whole_texts(
        self, prompts: list[list[int]], completions: list[list[int]]
    ) -> tuple[list[list[int]], list[list[int]]]:
        """The same pairs, with all but the first token of each prompt moved to its completion."""
        raise UserError("loss.whole_text needs a causal model: an encoder does not predict its source.")

    @abstractmethod
    def encode_prompts(self, texts: list[str]) -> list[list[int]]: ...

    @abstractmethod
    def encode_completions(self, texts: list[str]) -> list[list[int]]:
        """Each with the end token."""

    @abstractmethod
    def decode(self, ids: list[int]) -> str:
        """The text of a completion."""

    @abstractmethod
    def lead(self, prompt: list[int]) -> list[int]:
        """What the decoder has read when it writes its first token."""

    @abstractmethod
    def room(self, prompt_length: int) -> int:
        """How many tokens the context leaves for a completion."""

    @abstractmethod
    def _cut(self, ids: list[int], limit: int) -> list[int]: ...


class CausalCodec(Codec):
    def __init__(self, tokenizer: PreTrainedTokenizerBase, model: PreTrainedModel) -> None:
        super().__init__(tokenizer, model)
        # SentencePiece marks the start of a text with a space. A completion is no start, so it follows this anchor.
        self._anchor = self._encode(["\n"], special=False)[0]
        self._anchor_text = self._text(self._anchor)
        self._start = tokenizer.eos_token_id if tokenizer.bos_token_id is None else tokenizer.bos_token_id

    def encode_prompts(self, texts: list[str]) -> list[list[int]]:
        return [ids or [self._start] for ids in self._encode(texts, special=True)]

    def encode_completions(self, texts: list[str]) -> list[list[int]]:
        require(self.tokenizer.eos_token_id is not None, "The tokenizer has no end token, so it cannot be trained on.")
        size = len(self._anchor)
        anchored = self._encode(["\n" + text for text in texts], special=False)
        return [
            (ids[size:] if ids[:size] == self._anchor else self._encode([text], special=False)[0])
            + [self.tokenizer.eos_token_id]
            for ids, text in zip(anchored, texts, strict=True)
        ]

    def decode(self, ids: list[int]) -> str:
        body = ids[:-1] if ids and ids[-1] in self.end_tokens else ids
        text = self._text(self._anchor + body)
        return text.removeprefix(self._anchor_text) if text.startswith(self._anchor_text) else self._text(body)

    def as_whole_texts(
        self, prompts: list[list[int]], completions: list[list[int]]
    ) -> tuple[list[list[int]], list[list[int]]]:
        rests = [prompt[1:] + completion for prompt, completion in zip(prompts, completions, strict=True)]
        return [prompt[:1] for prompt in prompts], rests

    def lead(self, prompt: list[int]) -> list[int]:
        return prompt

    def room(self, prompt_length: int) -> int:
        return self.context - prompt_length

    def _cut(self, ids: list[int], limit: int) -> list[int]:
        """Keep the end, which the completion continues, and any start token."""
        start = ids[:1] if ids[0] == self.tokenizer.bos_token_id and limit > 1 else []
        return start + ids[len(ids) - limit + len(start) :]

    def _encode(self, texts: list[str], special: bool) -> list[list[int]]:
        options = {"add_special_tokens": special, "return_attention_mask": False, "verbose": False}
        return self.tokenizer(texts, **options)["input_ids"] if texts else []

    def _text(self, ids: list[int]) -> str:
        return self.tokenizer.decode(ids, clean_up_tokenization_spaces=False)


class Seq2SeqCodec(Codec):
    def __init__(self, tokenizer: PreTrainedTokenizerBase, model: PreTrainedModel) -> None:
        super().__init__(tokenizer, model)
        settings = model.generation_config
        starts = (settings.decoder_start_token_id, getattr(model.config, "decoder_start_token_id", None))
        self._start: int = next((token for token in starts if token is not None), settings.bos_token_id)
        self.forced_first, self.forced_last = settings.forced_bos_token_id, settings.forced_eos_token_id
        self.banned = tuple(word[0] for word in settings.bad_words_ids or () if len(word) == 1)  # Marian's pad token
        empty = self.encode_prompts([""])[0]
        self._suffix = len(empty) - len(_split_at_last(empty, tokenizer.eos_token_id)[0])
        if getattr(tokenizer, "tgt_lang", None):
            # mBART-50 and its kin put the language before the text. mBART puts it after, and starts the decoder on it.
            before, after = _split_at_last(tokenizer(text_target="")["input_ids"], tokenizer.eos_token_id)
            self.forced_first = settings.forced_bos_token_id = before[0] if before else None
            self._start = settings.decoder_start_token_id = after[0] if after else self._start

    def encode_prompts(self, texts: list[str]) -> list[list[int]]:
        return self.tokenizer(texts, return_attention_mask=False, verbose=False)["input_ids"] if texts else []

    def encode_completions(self, texts: list[str]) -> list[list[int]]:
        encoded = self.tokenizer(text_target=texts, verbose=False)["input_ids"] if texts else []
        end = self.tokenizer.eos_token_id
        return [[*_split_at_last(ids, end)[0], end] for ids in encoded]

    def decode(self, ids: list[int]) -> str:
        return self.tokenizer.decode(ids, skip_special_tokens=True)

    def lead(self, prompt: list[int]) -> list[int]:
        return [self._start]

    def room(self, prompt_length: int) -> int:
        return self.context - 1

    def _cut(self, ids: list[int], limit: int) -> list[int]:
        """Keep the start, and the end and language tokens."""
        return ids[: max(0, limit - self._suffix)] + ids[len(ids) - self._suffix :]


def rules_of(tokenizer: PreTrainedTokenizerBase) -> list[Any]:
    """What tells one tokenizer from another, as plain values. What it makes of `PROBE` shows its other options."""
    if hasattr(tokenizer, "backend_tokenizer"):
        rules = json.loads(tokenizer.backend_tokenizer.to_str()) | {"truncation": None, "padding": None}
    else:
        rules = tokenizer.get_vocab()
    return [type(tokenizer).__name__, tokenizer.split_special_tokens, rules]


def _split_at_last(ids: list[int], token: int) -> tuple[list[int], list[int]]:
    """What stands before the last such token, and what stands after it."""
    place = len(ids) - 1 - ids[::-1].index(token) if token in ids else len(ids)
    return ids[:place], ids[place + 1 :]
