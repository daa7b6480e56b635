"""Examples as token ids that fit the model, cached on disk."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa
from datasets import Dataset

from lmrl.data.cache import Columns, as_columns, batches_of, cached_table, column, digest, list_lengths
from lmrl.data.examples import Examples
from lmrl.errors import UserError


class Codec(Protocol):
    """What the data needs to know of a model: its tokenizer and its context."""

    @property
    def fingerprint(self) -> str:
        """Changes with anything that changes the ids: the tokenizer, the languages, the context."""

    def encode_prompts(self, texts: list[str]) -> list[list[int]]:
        """Whole prompts. None is empty, even for an empty text."""

    def encode_completions(self, texts: list[str]) -> list[list[int]]:
        """Whole completions, each with the end token."""

    def fit_prompt(self, ids: list[int], limit: int | None) -> list[int]:
        """The prompt cut to the limit. Raises UserError if it is still too long for the context."""

    def require_embedded(self, ids: list[int], side: str) -> None:
        """Raises UserError for a token that the model has no embedding for."""

    def room(self, prompt_length: int) -> int:
        """The most tokens that a completion may have after such a prompt; at least 1."""


class _Sequence(NamedTuple):
    example: int
    prompt_ids: list[int]
    completion_ids: list[int]
    cut_prompts: bool = False
    cut_completions: bool = False


_IDS = pa.list_(pa.int32())
_SCHEMA = pa.schema(zip(_Sequence._fields, (pa.int64(), _IDS, _IDS, pa.bool_(), pa.bool_()), strict=True))


@dataclass(frozen=True)
class Tokens:
    """A split's sequences: one for each example, or for each window of a long plain text."""

    examples: Examples
    table: Dataset

    @cached_property
    def lengths(self) -> np.ndarray:
        """Prompt and completion tokens. Shape: (sequences, 2)."""
        return np.stack([list_lengths(self.table, "prompt_ids"), list_lengths(self.table, "completion_ids")], axis=1)

    @property
    def cut(self) -> dict[str, int]:
        """How many prompts and completions lost tokens."""
        return {name: int(column(self.table, name).sum()) for name in ("cut_prompts", "cut_completions")}

    def fetch(self, indices: list[int]) -> dict[str, list[Any]]:
        """The fields of these sequences and of their examples."""
        sequences = self.table[indices]
        return sequences | self.examples.table[sequences["example"]]


@dataclass(frozen=True)
class Encoder:
    """A codec with the user's limits on length."""

    codec: Codec
    max_prompt_tokens: int | None
    max_completion_tokens: int | None

    def tokenize(self, examples: Examples, split: str) -> Tokens:
        """Tokenize a split, unless the cache holds it under the same content, template, codec and limits."""
        limits = self.max_prompt_tokens, self.max_completion_tokens
        key = digest(examples.fingerprint, examples.template, self.codec.fingerprint, limits)
        return Tokens(examples, cached_table(key, _SCHEMA, self._batches(examples, split), f"Tokenizing {split}"))

    def _batches(self, examples: Examples, split: str) -> Iterator[Columns]:
        plain, done = examples.layout.kind == "text", 0
        fit, side = (self._windows, "text") if plain else (self._pair, "completion")
        for prompts, references in batches_of(examples.whole, "prompt", "references", rows=examples.rows):
            prompt_ids = self.codec.encode_prompts(prompts)
            firsts = [texts[0] for texts in references if texts]
            completion_ids = self.codec.encode_completions(firsts) if firsts else [[] for _ in prompts]
            sequences: list[_Sequence] = []
            for row, (prompt, completion) in enumerate(zip(prompt_ids, completion_ids, strict=True), done):
                try:
                    self.codec.require_embedded(completion, side)
                    sequences += fit(row, prompt, completion)
                except UserError as error:
                    raise UserError(f"{_describe(examples, split, row)}: {error}") from None
            done += len(prompts)
            yield as_columns(sequences, _SCHEMA)

    def _pair(self, row: int, prompt: list[int], completion: list[int]) -> Iterator[_Sequence]:
        """A cut completion loses its end token, so that the model does not learn to stop there."""
        fitted = self.codec.fit_prompt(prompt, self.max_prompt_tokens)
        room = self._room(fitted)
        yield _Sequence(row, fitted, completion[:room], len(fitted) < len(prompt), len(completion) > room)

    def _windows(self, row: int, prompt: list[int], text: list[int]) -> Iterator[_Sequence]:
        """Each window is prompted by the token before it, so that every token is a target exactly once."""
        start = 0
        while start < len(text):
            window = text[start : start + self._room(prompt)]
            yield _Sequence(row, prompt, window)
            prompt, start = window[-1:], start + len(window)

    def _room(self, prompt: list[int]) -> int:
        room = self.codec.room(len(prompt))
        return min(room, self.max_completion_tokens or room)


def _describe(examples: Examples, split: str, row: int) -> str:
    example = examples.table[row]
    return f"{examples.name}, {example['place']} (row {row + 1} of {split}), which starts {example['input'][:60]!r}"
