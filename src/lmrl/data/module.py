"""The DataModule of causal and seq2seq models alike: `load`, then `tokenize`, then the loaders."""

import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from datasets import Dataset
from pydantic import NonNegativeInt, PositiveInt, validate_call

from lmrl.data.base import StepDataModule
from lmrl.data.cache import column
from lmrl.data.collate import Batch, trim_batch
from lmrl.data.columns import ColumnChoice, Kind, normalize, with_plain_names
from lmrl.data.examples import Examples, read_examples
from lmrl.data.sampler import Share
from lmrl.data.sources import SPLIT_NAMES, Source, open_path, open_sample
from lmrl.data.splits import carve, subset, to_hold_out
from lmrl.data.tokens import Codec, Encoder, Tokens
from lmrl.errors import UserError, require, suggest
from lmrl.text.template import fields, literal

log = logging.getLogger(__name__)

_KINDS = {"pairs": "prompts with completions", "prompts": "prompts alone", "text": "plain text"}


class TextDataModule(StepDataModule):
    """Prompts with completions, prompts alone or plain text, from files, the hub or a bundled sample.

    docs/data.md describes each option.
    """

    kind: Kind
    splits: dict[str, Dataset]
    column_names: list[str]  # the keys of `Batch.columns`
    prompt_template: str  # prefix and template as one, in which the prompt column is `{prompt}`
    cut: dict[str, int]

    @validate_call
    def __init__(
        self,
        *,
        path: str | None = None,
        sample: str | None = None,
        subset: str | None = None,
        prompt_column: str | None = None,
        completion_column: str | None = None,
        group_column: str | None = None,
        template: str | None = None,
        prefix: str | None = None,
        source_lang: str | None = None,
        target_lang: str | None = None,
        batch_size: PositiveInt = 16,
        batch_tokens: PositiveInt | None = None,
        sort_window: PositiveInt = 50,
        n_train: PositiveInt | None = None,
        n_val: NonNegativeInt | None = None,
        n_test: NonNegativeInt | None = None,
        max_prompt_tokens: PositiveInt | None = None,
        max_completion_tokens: PositiveInt | None = None,
        text_is_prompt: bool = False,
        split_seed: NonNegativeInt = 0,
        seed: NonNegativeInt = 0,
    ) -> None:
        super().__init__()
        require(
            path or sample,
            "There is no data. Set data.path to a file, a folder or a hub data set. "
            "For ALFRED, run `lmrl prepare source=alfred output=alfred/` and set data.path=alfred/.",
        )
        require(template is None or fields(template), f"data.template={template!r} reads no column. Add {{prompt}}.")
        self.path, self.sample, self.subset = path, sample, subset
        self.prompt_column, self.completion_column, self.group_column = prompt_column, completion_column, group_column
        self.template, self.prefix, self.text_is_prompt = template, prefix, text_is_prompt
        self.source_lang, self.target_lang = source_lang, target_lang
        self.batch_size, self.batch_tokens, self.sort_window = batch_size, batch_tokens, sort_window
        self.counts = {"train": n_train, "val": n_val, "test": n_test}
        self.max_prompt_tokens, self.max_completion_tokens = max_prompt_tokens, max_completion_tokens
        self.split_seed, self.seed = split_seed, seed
        self.examples: dict[str, Examples] = {}
        self._tokens: dict[str, Tokens] = {}

    def load(self, whole_as: str | None = None, only: str | None = None) -> None:
        """Read and check the data, or `only` one split. It needs no model, so mistakes show before one loads.

        A single file is split by `split_seed`, unless `whole_as` names the split that all of it is.
        """
        if whole_as is not None and whole_as not in SPLIT_NAMES:
            raise UserError(f"There is no split '{whole_as}'. {suggest(whole_as, SPLIT_NAMES)}")
        named = self._choice().named
        sources = open_path(self.path, self.subset, whole_as, named) if self.path else open_sample(str(self.sample))
        whole = whole_as and self.path and Path(self.path).expanduser().is_file()
        missing = [] if whole else to_hold_out(sources)
        if only:
            self._require_usable(only, [*sources, *missing])
            sources, missing = (
                ({"train": sources["train"]}, missing) if only in missing else ({only: sources[only]}, [])
            )
        found = {
            split: self._read(source, None if missing and split == "train" else self.counts[split])
            for split, source in sources.items()
        }
        first = next(iter(found.values()))
        self.kind, self.prompt_template = first.layout.kind, first.template
        for other in found.values():
            require(other.layout.kind == self.kind, f"{_holds(first)}, but {_holds(other)}. The splits must agree.")
        if missing:
            found |= self._hold_out(found["train"], missing)
        self.examples = {
            split: found[split].select(subset(len(found[split].table), count, self.split_seed))
            for split, count in self.counts.items()
            if split in found and count != 0 and only in (None, split)
        }
        self.splits = {split: examples.table for split, examples in self.examples.items()}
        self.fingerprints = {split: examples.fingerprint for split, examples in self.examples.items()}
        names = [name for examples in found.values() for name in examples.layout.columns]
        self.column_names = list(dict.fromkeys(names if self.kind == "prompts" else [*names, "references"]))
        sizes = ", ".join(f"{len(table):,} {split}" for split, table in self.splits.items())
        log.info("Examples: %s, as %s.", sizes, _reading(first))

    def require_completions(self, reason: str) -> None:
        """Refuse data that has no completions, or may have them under an unknown name. `reason` is what needs them."""
        for examples in self.examples.values():
            layout = examples.layout
            if layout.kind == "prompts" or layout.doubtful:
                plain = ", or to text to learn that column as plain text" if layout.doubtful else ""
                raise UserError(
                    f"{reason.rstrip('.')}, but no column of {examples.name} has a usual name for completions. "
                    f"The columns are: {', '.join(layout.columns)}. "
                    f"Set data.completion_column to the one that holds them{plain}."
                )

    def require_split(self, split: str) -> None:
        """Refuse data that lacks this split."""
        self._require_usable(split, list(self.examples))

    def texts(self) -> Iterator[str]:
        """The training prompts and completions, to train a tokenizer on."""
        self.require_split("train")
        for prompt, references in self.examples["train"].stream("prompt", "references"):
            yield from filter(None, [prompt, *references[:1]])

    def references(self, split: str) -> Iterator[str]:
        """Every reference of a split, whole."""
        self.require_split(split)
        for (references,) in self.examples[split].stream("references"):
            yield from references

    def tokenize(self, codec: Codec) -> None:
        """Turn the loaded splits into token ids that fit the model, and report what had to be cut."""
        encoder = Encoder(codec, self.max_prompt_tokens, self.max_completion_tokens)
        self._tokens = {split: encoder.tokenize(examples, split) for split, examples in self.examples.items()}
        self.cut = {}
        for split, tokens in self._tokens.items():
            for name, count in tokens.cut.items():
                self.cut[f"{split}/{name}"] = count
                if count:
                    side = name.removeprefix("cut_")
                    message = "Cut %d of %d %s %s to fit data.max_%s_tokens or the model's context."
                    log.warning(message, count, len(tokens.table), split, side, side.removesuffix("s"))

    @property
    def completion_lengths(self) -> tuple[int, int]:
        """The tokens of the shortest and of the longest training completion."""
        lengths = self._tokens["train"].lengths[:, 1]
        return int(lengths.min()), int(lengths.max())

    def count_examples(self, split: str, indices: list[int]) -> int:
        """How many examples these sequences come from: a long plain text has several."""
        return len(set(column(self._tokens[split].table, "example")[indices]))

    def lengths(self, split: str, epoch: int) -> np.ndarray:
        self.require_split(split)
        return self._tokens[split].lengths

    def batch(self, split: str, epoch: int, share: Share) -> Batch:
        return trim_batch(share, self._tokens[split].fetch(share.indices), self.column_names)

    def _require_usable(self, split: str, present: list[str]) -> None:
        require(self.counts[split] != 0, f"data.n_{split}=0 leaves no {split} split. Set data.n_{split}=null.")
        has = f" Its splits are: {', '.join(present)}." if present else ""
        fix = " Set split=val, or data.path= to other data." if split == "test" and "val" in present else ""
        require(split in present, f"{self.path or self.sample} has no {split} split.{has}{fix}")

    def _read(self, source: Source, count: int | None) -> Examples:
        return read_examples(source.pick(count, self.split_seed) if source.pick and count else source, self._choice())

    def _choice(self) -> ColumnChoice:
        template = with_plain_names(literal(self.prefix or "") + (self.template or "{prompt}"))
        chosen = self.prompt_column, self.completion_column, self.group_column
        prompt, completion, group = (name and normalize(name) for name in chosen)
        languages = self.source_lang, self.target_lang
        return ColumnChoice(prompt, completion, group, template, *languages, self.text_is_prompt)

    def _hold_out(self, train: Examples, names: list[str]) -> dict[str, Examples]:
        keys = [column(train.table, "prompt_key"), column(train.table, "group_key")]
        parts = carve(keys, names, self.split_seed)
        for name in names:
            if name not in parts:
                log.warning("%s has too few distinct prompts or groups to hold out a %s split.", train.name, name)
        return {name: train.select(rows) for name, rows in parts.items()}


def _reading(examples: Examples) -> str:
    layout = examples.layout
    return f"{_KINDS[layout.kind]} ({', '.join(dict.fromkeys(filter(None, [layout.prompt, layout.completion])))})"


def _holds(examples: Examples) -> str:
    return f"{examples.name} holds {_reading(examples)}"
