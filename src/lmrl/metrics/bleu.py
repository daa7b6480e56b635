"""BLEU and chrF by sacrebleu, with the tokenizer that the target language needs."""

from collections.abc import Mapping, Sequence
from functools import cache
from statistics import fmean
from typing import TYPE_CHECKING, Any

import numpy as np
import regex
from numpy.typing import NDArray

from lmrl.errors import UserError
from lmrl.metrics.bootstrap import bootstrap_interval
from lmrl.metrics.report import Report, check_examples
from lmrl.metrics.words import count_words, is_unspaced

if TYPE_CHECKING:
    from sacrebleu.metrics import BLEU
    from sacrebleu.metrics.base import Metric

_LANGUAGES = {
    "zh": {"zh", "zho", "cmn", "yue", "chinese", "mandarin", "cantonese"},
    "ja-mecab": {"ja", "jpn", "japanese"},
    "ko-mecab": {"ko", "kor", "korean"},
}


class BleuMetric:
    """Corpus BLEU with its 95% interval, chrF, their signatures, and the mean length in words.

    The first samples of all examples are one corpus, the second samples another, and the scores are averaged.
    """

    def __init__(self, language: str | None = None, seed: int = 0) -> None:
        self.tokenizer = tokenizer_for_language(language)
        self.seed = seed

    def __call__(
        self,
        samples: Sequence[Sequence[str]],
        references: Sequence[Sequence[str]],
        columns: Mapping[str, Sequence[Any]],
    ) -> Report:
        from sacrebleu.metrics import BLEU, CHRF

        check_examples(samples, references)
        tokenizer = self.tokenizer or tokenizer_for_texts([text for texts in references for text in texts])
        bleu, chrf = (_Counts(scorer, samples, references) for scorer in (BLEU(tokenize=tokenizer), CHRF()))
        low, high = bootstrap_interval(bleu.rows, bleu.score, self.seed)
        return Report(
            {
                "bleu": bleu.score(bleu.rows.sum(0)),
                "bleu_low": low,
                "bleu_high": high,
                "chrf": chrf.score(chrf.rows.sum(0)),
                "signature": bleu.signature,
                "chrf_signature": chrf.signature,
                "length": fmean(count_words(text) for texts in samples for text in texts),
            }
        )


def tokenizer_for_language(language: str | None) -> str | None:
    """sacrebleu's tokenizer for a code or name such as `zh_CN` or `Japanese`, where the language has its own."""
    words = regex.findall(r"\w+", regex.sub(r"[-_].*", "", language or "").lower())
    tokenizer = next((name for name, languages in _LANGUAGES.items() if languages.intersection(words)), None)
    if tokenizer is not None:
        try:
            sentence_bleu(tokenizer)
        except RuntimeError as error:
            extra = tokenizer.removesuffix("-mecab")
            raise UserError(f"BLEU for '{language}' needs MeCab. Run: pip install 'sacrebleu[{extra}]'") from error
    return tokenizer


def tokenizer_for_texts(references: Sequence[str]) -> str:
    """sacrebleu's tokenizer for the script of the references. Its default, 13a, needs spaces between words."""
    text = " ".join(references)
    if not is_unspaced(text):
        return "13a"
    chinese = len(regex.findall(r"\p{Han}", text))
    others = len(regex.findall(r"[\p{Hiragana}\p{Katakana}\p{Line_Break=Complex_Context}]", text))
    return "zh" if chinese > 20 * others else "char"


@cache
def sentence_bleu(tokenizer: str) -> "BLEU":
    """sacrebleu's scorer for single sentences: exponential smoothing, over the n-gram orders that a sentence has."""
    from sacrebleu.metrics import BLEU

    return BLEU(tokenize=tokenizer, effective_order=True)


class _Counts:
    """The counts that add up over a corpus, as sacrebleu's own significance tests take them.

    Its `corpus_score` would hold every reference's n-grams at once, and count them again for the interval.
    """

    def __init__(self, scorer: "Metric", samples: Sequence[Sequence[str]], references: Sequence[Sequence[str]]) -> None:
        self._scorer = scorer
        self.rows = np.array(
            [
                scorer._extract_corpus_statistics(texts, [[reference] * len(texts) for reference in own])
                for texts, own in zip(samples, references, strict=True)
            ]
        )
        """Shape: (examples, samples, counts)."""
        sizes = set(map(len, references))
        scorer.num_refs = sizes.pop() if len(sizes) == 1 else -1  # Which the signature spells `var`.
        self.signature = str(scorer.get_signature())

    def score(self, totals: NDArray[Any]) -> float:
        """The mean over the corpora, from the sum of some rows."""
        return fmean(self._scorer._compute_score_from_stats(counts).score for counts in totals.astype(int).tolist())
