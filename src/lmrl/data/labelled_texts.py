"""The DataModule of a FUDGE predictor: texts, each with its class."""

import logging
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from datasets import Dataset
from transformers import PreTrainedTokenizerBase

from lmrl.data.base import StepDataModule
from lmrl.data.cache import Columns, batches_of, cached_table, digest, list_lengths, rows_of
from lmrl.data.module import TextDataModule
from lmrl.data.sampler import Share, Totals
from lmrl.errors import UserError, require, suggest
from lmrl.models.codec import PROBE, rules_of
from lmrl.models.predictor import Predictor

log = logging.getLogger(__name__)

_SCHEMA = pa.schema({"tokens": pa.list_(pa.int32())})


@dataclass
class LabelledBatch:
    indices: list[int]
    texts: list[str]
    tokens: list[list[int]]
    classes: list[int]
    totals: Totals

    def __len__(self) -> int:
        return len(self.indices)


class LabelledDataModule(StepDataModule):
    """The tables of `Labelled` rows that were made of a `source`, whose keys say how to batch them. Then `tokenize`."""

    splits: dict[str, Dataset]
    cut: dict[str, int]

    def __init__(self, source: TextDataModule, splits: dict[str, Dataset]) -> None:
        super().__init__()
        self.splits, self.seed, self._limit = splits, source.seed, source.max_completion_tokens
        self.batch_size, self.batch_tokens = source.batch_size, source.batch_tokens
        self.sort_window = source.sort_window
        self.fingerprints = {split: digest(rows_of(table, "text", "label")) for split, table in splits.items()}

    def training_classes(self) -> list[str]:
        """Numbers in their order, and names in the alphabet's."""
        counts = Counter(label for (label,) in rows_of(self.splits["train"], "label"))
        require(len(counts) > 1, f"Every training text has the label '{min(counts)}'. A predictor needs two or more.")
        spellings = Counter(map(str.casefold, counts))
        if alike := sorted(name for name in counts if spellings[name.casefold()] > 1):
            raise UserError(f"The labels {', '.join(alike)} differ only in case. Write each class in one way.")
        classes = sorted(counts, key=int if all(re.fullmatch(r"-?\d+", name) for name in counts) else str)
        log.info("Classes: %s.", ", ".join(f"{name} ({counts[name]:,})" for name in classes))
        return classes

    def require_classes(self, classes: Sequence[str]) -> None:
        for label, place in (row for table in self.splits.values() for row in rows_of(table, "label", "place")):
            if label not in classes:
                raise UserError(f"{place}: no training text has the label '{label}'. {suggest(label, classes)}")

    def tokenize(self, predictor: Predictor) -> None:
        self._classes = {name: number for number, name in enumerate(predictor.settings.classes)}
        tokenizer = predictor.tokenizer
        rules = digest(rules_of(tokenizer), tokenizer(text_target=PROBE)["input_ids"])
        self._tokens = {
            split: cached_table(digest(table._fingerprint, rules), _SCHEMA, _encoded(table, tokenizer), "Tokenizing")
            for split, table in self.splits.items()
        }
        self.cut = {}
        for split, table in self._tokens.items():
            if self._limit and (count := int((list_lengths(table, "tokens") > self._limit).sum())):
                self.cut[f"{split}/cut_completions"] = count
                log.warning("Cut %d of %d %s texts to fit data.max_completion_tokens.", count, len(table), split)

    def lengths(self, split: str, epoch: int) -> np.ndarray:
        lengths = list_lengths(self._tokens[split], "tokens").clip(0, self._limit)
        return np.stack([np.zeros_like(lengths), lengths], axis=1)

    def batch(self, split: str, epoch: int, share: Share) -> LabelledBatch:
        rows = self.splits[split][share.indices]
        tokens = [ids[: self._limit] for ids in self._tokens[split][share.indices]["tokens"]]
        classes = [self._classes[label] for label in rows["label"]]
        return LabelledBatch(share.indices, rows["text"], tokens, classes, share.totals)


def _encoded(table: Dataset, tokenizer: PreTrainedTokenizerBase) -> Iterator[Columns]:
    """As targets, since some translation models cut their sources into other pieces. A sample keeps its own tokens."""
    options = {"add_special_tokens": False, "return_attention_mask": False, "verbose": False}
    for texts, written, places in batches_of(table, "text", "tokens", "place"):
        tokens = written if all(written) else tokenizer(text_target=texts, **options)["input_ids"]
        if not all(tokens):
            raise UserError(f"{places[tokens.index([])]}: the text is empty. Fill it in or remove it.")
        yield {"tokens": tokens}
