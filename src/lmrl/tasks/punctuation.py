"""The LightningModule of punctuation: cross-entropy on the mark after each word."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import torch
from pydantic import PositiveFloat
from torch import Tensor
from torch.nn.functional import cross_entropy

from lmrl.data.punctuation import PunctuationDataModule, WordBatch
from lmrl.data.words import Words
from lmrl.errors import require
from lmrl.metrics.punctuation import punctuation_report
from lmrl.models.punctuation import MarkClassifier
from lmrl.objectives.base import Mean, Outcome, Update, one_update
from lmrl.schema import as_type
from lmrl.tasks.base import Task
from lmrl.tasks.optimization import Optimization
from lmrl.tasks.results import Results
from lmrl.text.marks import label_named
from lmrl.text.restoring import joined


@dataclass(frozen=True)
class MarkLoss:
    class_weights: Any = None
    """By label, with 1 for those left out. `balanced` gives every label the same total weight."""

    def __post_init__(self) -> None:
        require(
            self.class_weights in (None, "balanced") or isinstance(self.class_weights, dict),
            'loss.class_weights must be balanced, or weights by label, such as "{COMMA: 2, QUESTION: 3}".',
        )

    def weights(self, labels: Sequence[str], trained_on: Iterable[str]) -> list[float]:
        if self.class_weights == "balanced":
            counts = Counter(trained_on)
            return [counts.total() / len(counts) / (counts[label] or 1) for label in labels]
        named = as_type(dict[str, PositiveFloat], self.class_weights or {}, "loss.class_weights")
        given = {label_named(name): weight for name, weight in named.items()}
        for label in given:
            require(label in labels, f"loss.class_weights names {label}, and the labels are {', '.join(labels)}.")
        return [given.get(label, 1.0) for label in labels]


class Record(NamedTuple):
    """What the classifier made of one window."""

    index: int  # type: ignore[assignment]
    predicted: list[int]
    loss: float


class PunctuationTask(Task):
    monitored = ("f1_micro",)
    data: PunctuationDataModule

    def __init__(
        self,
        classifier: MarkClassifier,
        class_weights: Sequence[float] | None = None,
        optimization: Optimization | None = None,
    ) -> None:
        super().__init__(optimization)
        self.classifier, self.model = classifier, classifier.model.train()
        self.class_weights = class_weights or [1.0] * len(classifier.labels)

    def updates(self, batches: Sequence[WordBatch]) -> list[Update]:
        return one_update(self._outcome, batches)

    def _outcome(self, batch: WordBatch) -> Outcome:
        """A weighted sum over the step's words, so that it does not depend on how they are dealt to batches."""
        logits, targets = self._read(batch)
        loss = cross_entropy(logits, targets, logits.new_tensor(self.class_weights), reduction="sum")
        accuracy = Mean.of(100.0 * (logits.argmax(1) == targets))
        return Outcome(loss / max(batch.totals.completion_tokens, 1), {"accuracy": accuracy})

    def evaluate(self, batch: WordBatch, split: str) -> list[Record]:
        logits, targets = self._read(batch)
        sizes = [len(window.ends) for window in batch.windows]
        predicted, losses = logits.argmax(1).split(sizes), cross_entropy(logits, targets, reduction="none").split(sizes)
        rows = zip(batch.indices, predicted, losses, strict=True)
        return [Record(index, own.tolist(), float(loss.sum())) for index, own, loss in rows]

    def summarize(self, records: list[Record], split: str) -> Results:
        words, labels = self.data.splits[split], self.classifier.labels
        predicted = [labels[number] for record in records for number in record.predicted]
        report = punctuation_report(zip(words.labels, predicted, strict=False), labels)
        bounds = pairwise(accumulate((len(record.predicted) for record in records), initial=0))
        rows = [_prediction(words[start:end], predicted[start:end]) for start, end in bounds]
        loss = sum(record.loss for record in records) / len(predicted)
        return Results(report.figures | {"loss": loss}, report.tables, rows)

    def figure_names(self) -> list[str]:
        return [*punctuation_report([], self.classifier.labels).figures, "loss"]

    def save_model(self, folder: Path, weights: bool = True) -> None:
        self.classifier.save(folder, weights)

    def _read(self, batch: WordBatch) -> tuple[Tensor, Tensor]:
        logits = self.classifier.logits(batch.windows)
        return logits, logits.new_tensor(batch.targets, dtype=torch.long)


def _prediction(words: Words, predicted: list[str]) -> dict[str, Any]:
    texts, labels = list(words.texts), list(words.labels)
    return {
        "prompt": joined(texts),
        "reference": joined(texts, labels),
        "completion": joined(texts, predicted),
        "words": texts,
        "reference_labels": labels,
        "labels": predicted,
    }
