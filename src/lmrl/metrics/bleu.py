"""BLEU and chrF by sacrebleu, with the tokenizer that the target language needs."""

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import zip_longest
from statistics import fmean
from typing import TYPE_CHECKING, Any

import regex
from numpy.typing import NDArray

from lmrl.errors import UserError
from lmrl.metrics.bootstrap import bootstrap_interval
from lmrl.metrics.report import Report, check_examples
from lmrl.metrics.words import count_words, is_unspaced

if TYPE_CHECKING:
    from sacrebleu.metrics import BLEU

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
        # sacrebleu takes all the first references, then all the second ones, with None where one is missing.
        streams = list(zip_longest(*references))
        bleu, chrf = BLEU(tokenize=tokenizer, references=streams), CHRF(references=streams)
        corpora = list(zip(*samples, strict=True))
        statistics = [
            [_statistics(text, own_references, tokenizer) for text in texts]
            for texts, own_references in zip(samples, references, strict=True)
        ]
        low, high = bootstrap_interval(statistics, lambda totals: fmean(map(_corpus_bleu, totals)), self.seed)
        return Report(
            {
                "bleu": fmean(bleu.corpus_score(corpus, None).score for corpus in corpora),
                "bleu_low": low,
                "bleu_high": high,
                "chrf": fmean(chrf.corpus_score(corpus, None).score for corpus in corpora),
                "signature": str(bleu.get_signature()),
                "chrf_signature": str(chrf.get_signature()),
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


def _statistics(sample: str, references: Sequence[str], tokenizer: str) -> list[int]:
    """The counts that add up over a corpus: matches and totals for each of four orders, and the two lengths."""
    score = sentence_bleu(tokenizer).sentence_score(sample, references)
    return [*score.counts, *score.totals, score.sys_len, score.ref_len]


def _corpus_bleu(statistics: NDArray[Any]) -> float:
    from sacrebleu.metrics import BLEU

    *counts, sample_length, reference_length = statistics.tolist()
    return BLEU.compute_bleu(counts[:4], counts[4:], sample_length, reference_length, smooth_method="exp").score
