"""Rewards for overlap with a reference: ROUGE and BLEU."""

from collections.abc import Sequence
from functools import cache, partial
from statistics import fmean
from typing import Any

from lmrl.errors import UserError, require, suggest
from lmrl.metrics.bleu import sentence_bleu, tokenizer_for_language, tokenizer_for_texts
from lmrl.metrics.rouge import KINDS, Reference, rouge
from lmrl.metrics.words import is_accented


class RougeReward:
    """The mean F1 of some kinds of ROUGE, from 0 to 1, computed as the metric computes them."""

    columns: tuple[str, ...] = ("references",)

    def __init__(
        self,
        kinds: Sequence[str] = ("rouge1", "rouge2", "rougeL"),
        language: str | None = None,
        references: Sequence[str] = (),
    ) -> None:
        """Some of the data's `references` show the language, where that is not named."""
        self._accented = is_accented(references, language)
        self.kinds = (kinds,) if isinstance(kinds, str) else tuple(kinds)
        require(self.kinds, f"reward.kinds is empty. Choose from: {', '.join(KINDS)}.")
        for kind in self.kinds:
            if kind not in KINDS:
                raise UserError(f"reward.kinds: '{kind}' is no kind of ROUGE. {suggest(str(kind), KINDS)}")

    def __call__(self, *, prompts: list[str], completions: list[str], **columns: list[Any]) -> list[float]:
        prepare = cache(partial(Reference, accented=self._accented))
        return [
            fmean(rouge(completion, [prepare(text) for text in references], self.kinds))
            for completion, references in zip(completions, columns["references"], strict=True)
        ]


class BleuReward:
    """Smoothed sentence BLEU, from 0 to 1."""

    columns: tuple[str, ...] = ("references",)

    def __init__(self, language: str | None = None) -> None:
        self.tokenizer = tokenizer_for_language(language)

    def __call__(self, *, prompts: list[str], completions: list[str], **columns: list[Any]) -> list[float]:
        return [self._score(*pair) for pair in zip(completions, columns["references"], strict=True)]

    def _score(self, completion: str, references: list[str]) -> float:
        bleu = sentence_bleu(self.tokenizer or tokenizer_for_texts(references))
        return min(bleu.sentence_score(completion, references).score / 100, 1.0)  # a perfect score rounds above 100
