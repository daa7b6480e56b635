"""The LightningModule of a FUDGE predictor: every prefix of a text is asked for the whole text's class."""

import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import torch
from torch import Tensor

from lmrl.data.labelled_texts import LabelledBatch
from lmrl.metrics.report import Figures
from lmrl.models.batching import pad
from lmrl.models.predictor import Predictor
from lmrl.objectives.base import Mean, Outcome, Update, one_update
from lmrl.tasks.base import Task
from lmrl.tasks.optimization import Optimization
from lmrl.tasks.results import Results

PREFIX_LENGTHS = (1, 2, 4, 8, 16, 32)


class Verdicts(NamedTuple):
    """What the predictor made of one text."""

    index: int  # type: ignore[assignment]
    text: str
    truth: int
    guesses: list[int]
    """After each token."""
    nll: float


class PredictorTask(Task):
    model: Predictor

    def __init__(self, predictor: Predictor, optimization: Optimization | None = None) -> None:
        super().__init__(optimization)
        self.model = predictor.train()

    def updates(self, batches: Sequence[LabelledBatch]) -> list[Update]:
        return one_update(self._outcome, batches)

    def _outcome(self, batch: LabelledBatch) -> Outcome:
        nll, guesses, truths = self._read(batch)
        return Outcome(
            nll.sum() / batch.totals.completion_tokens, {"prefix_accuracy": Mean.of(100 * (guesses == truths))}
        )

    def evaluate(self, batch: LabelledBatch, split: str) -> list[Verdicts]:
        nll, guesses, _ = self._read(batch)
        lengths = list(map(len, batch.tokens))
        by_text = [part.tolist() for part in guesses.split(lengths)], [float(part.sum()) for part in nll.split(lengths)]
        return list(map(Verdicts, batch.indices, batch.texts, batch.classes, *by_text))

    def summarize(self, records: list[Verdicts], split: str) -> Results:
        """`accuracy_at_N` is after a text's first N tokens, or all of a shorter one."""

        def accuracy(length: int | None) -> float:
            return 100 * fmean(record.guesses[:length][-1] == record.truth for record in records)

        prefixes = sum(len(record.guesses) for record in records)
        figures: Figures = {
            "accuracy": accuracy(None),
            **{f"accuracy_at_{length}": accuracy(length) for length in PREFIX_LENGTHS},
            "majority_accuracy": 100 * max(Counter(record.truth for record in records).values()) / len(records),
            "loss": math.fsum(record.nll for record in records) / prefixes,
            "examples": len(records),
        }
        names = self.model.settings.classes
        predictions = [{"text": r.text, "label": names[r.truth], "prediction": names[r.guesses[-1]]} for r in records]
        return Results(figures, predictions=predictions)

    def figure_names(self) -> list[str]:
        return list(self.summarize([Verdicts(0, "", 0, [0], 0.0)], "val").figures)

    def save_model(self, folder: Path, weights: bool = True) -> None:
        self.model.save(folder, weights)

    def _read(self, batch: LabelledBatch) -> tuple[Tensor, Tensor, Tensor]:
        """The loss, the guess and the truth at each prefix, text after text."""
        tokens, real = pad(batch.tokens, self.device)
        truths = torch.tensor(batch.classes, device=self.device)[:, None].expand_as(tokens)[real]
        logprobs = self.model.logits(tokens)[real].log_softmax(1)
        return -logprobs.gather(1, truths[:, None])[:, 0], logprobs.argmax(1), truths
