"""FUDGE (Yang and Klein 2021): add λ·log P(attribute | prefix + candidate) to the scores of the top k candidates."""

from collections.abc import Sequence
from os import PathLike, fspath
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor
from transformers import LogitsProcessor, PreTrainedTokenizerBase

from lmrl.decoding.analysis import Analysis
from lmrl.decoding.rows import Row
from lmrl.errors import require
from lmrl.models.codec import Codec
from lmrl.models.predictor import Predictor, load_predictor
from lmrl.models.predictor_cache import PredictorCache
from lmrl.schema import as_type

TOP_K = 200


class Goal(NamedTuple):
    """A class of one predictor, and its λ, which by default is the predictor's own."""

    predictor: Predictor
    label: int | str | None
    weight: float | None = None


class FudgeProcessor(LogitsProcessor):
    """Steers towards all of its goals at once, in lmrl's loop or in transformers' `generate()`.

    In hard mode only the top k survive. In `soft` mode the other tokens survive too, shifted by the log of the
    candidates' probability-weighted mean of P^λ, so that being unscored is neither a gain nor a loss.
    """

    def __init__(
        self,
        goals: Sequence[Goal],
        top_k: int = TOP_K,
        soft: bool = False,
        analysis_file: str | PathLike[str] | None = None,
    ) -> None:
        require(goals, "Set processor.predictor to a run of experiment=fudge_predictor.")
        self.top_k, self.soft = as_type(int, top_k, "processor.top_k"), as_type(bool, soft, "processor.soft")
        require(self.top_k > 0, f"processor.top_k must be above 0, not {top_k}.")
        self.predictors = [goal.predictor for goal in goals]
        self.classes = [goal.predictor.class_number(goal.label) for goal in goals]
        weights = (goal.predictor.settings.weight if goal.weight is None else goal.weight for goal in goals)
        self.weights: list[float] = [as_type(float, weight, "processor.weight") for weight in weights]
        require(min(self.weights) >= 0, "processor.weight must be 0 or more. To steer away, name another label.")
        tokenizer = self.predictors[0].tokenizer
        for other in self.predictors[1:]:
            other.require_vocabulary(tokenizer)
        self.analysis = Analysis(Path(analysis_file).expanduser(), tokenizer) if analysis_file else None
        self._caches = [PredictorCache(predictor) for predictor in self.predictors]
        self._checked: PreTrainedTokenizerBase | None = None

    @classmethod
    def load(
        cls,
        predictor: str | Path | Sequence[str | Path] | None,
        label: int | str | Sequence[int | str] | None = None,
        weight: float | Sequence[float | None] | None = None,
        top_k: int = TOP_K,
        soft: bool = False,
        analysis_file: str | Path | None = None,
    ) -> "FudgeProcessor":
        """From a predictor's run, or a list of runs. `label` and `weight` are then one for all, or one for each."""
        names = [] if predictor is None else [predictor] if isinstance(predictor, str | PathLike) else predictor
        labels, weights = _for_each(label, len(names), "label"), _for_each(weight, len(names), "weight")
        predictors = [load_predictor(fspath(name)) for name in names]
        return cls(list(map(Goal, predictors, labels, weights)), top_k, soft, analysis_file)

    def require_vocabulary(self, tokenizer: PreTrainedTokenizerBase) -> None:
        """Refuse a model's tokenizer unless it is the predictors'. lmrl's loop calls this by itself."""
        if tokenizer is not self._checked:
            for predictor in self.predictors:
                predictor.require_vocabulary(tokenizer)
            self._checked = tokenizer

    def reached(self, texts: Sequence[list[int]]) -> list[bool]:
        """Whether every predictor finds its goal the likeliest class of each text."""
        last = torch.tensor([text[-1:] for text in texts], device=self.predictors[0].head.weight.device)
        guesses = [cache.logprobs([text[:-1] for text in texts], last)[:, 0].argmax(1) for cache in self._caches]
        return [own == self.classes for own in torch.stack(guesses, dim=1).tolist()]

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        """As transformers calls it. That shows nothing of the model's vocabulary but its size."""
        for settings in (predictor.settings for predictor in self.predictors if self._checked is None):
            require(
                scores.shape[1] == settings.vocabulary,
                f"The predictor was made for the vocabulary of {settings.generator}, of {settings.vocabulary} tokens, "
                f"and this model has {scores.shape[1]}. If its table is only padded or extended, "
                "call require_vocabulary(tokenizer) first.",
            )
        prefixes = input_ids.tolist()
        return self._steer(prefixes, scores, self.analysis.of_batch(prefixes) if self.analysis else [])

    def steer_rows(self, rows: Sequence[Row], scores: Tensor, codec: Codec) -> Tensor:
        """As lmrl's loop calls it."""
        self.require_vocabulary(codec.tokenizer)
        prefixes = [codec.lead(row.request.prompt) + row.tokens for row in rows]
        return self._steer(prefixes, scores, self.analysis.of_rows(rows) if self.analysis else [])

    def _steer(self, prefixes: list[list[int]], scores: Tensor, places: list[dict[str, Any]]) -> Tensor:
        before, candidates = scores.topk(min(self.top_k, scores.shape[1]))
        before = after = before.float()
        for cache, number, weight in zip(self._caches, self.classes, self.weights, strict=True):
            if weight:
                after = after + weight * cache.logprobs(prefixes, candidates)[..., number]
        if self.soft:  # The candidates' total mass after, over that before, is their weighted mean of P^λ.
            shift = after.logsumexp(1, keepdim=True) - before.logsumexp(1, keepdim=True)
            steered = scores + shift.nan_to_num(0.0).to(scores.dtype)  # NaN where a row has no possible token
        else:
            steered = torch.full_like(scores, -torch.inf)
        if self.analysis:
            self.analysis.write(places, prefixes, candidates, before, after)
        return steered.scatter_(1, candidates, after.to(scores.dtype))


def plot_analyses(processors: Sequence[object]) -> None:
    """Draw the analysis files that any of these processors have written."""
    for processor in processors:
        if isinstance(processor, FudgeProcessor) and processor.analysis:
            processor.analysis.plot()


def _for_each(value: object, count: int, key: str) -> list[Any]:
    if isinstance(value, str) or not isinstance(value, Sequence):
        return [value] * count
    require(len(value) == count, f"processor.{key} has {len(value)} values for {count} predictors. Give one for each.")
    return list(value)
