"""ROUGE F1 with stemming (Lin 2004): rouge-score's values, sooner, and in every script."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import chain, pairwise
from statistics import fmean
from typing import Any

from lmrl.metrics.bootstrap import bootstrap_interval
from lmrl.metrics.report import Figures, Report, check_examples
from lmrl.metrics.subsequences import Indexed
from lmrl.metrics.words import count_words, is_accented, tokenizer_for
from lmrl.text.sentences import split_sentences

KINDS = ("rouge1", "rouge2", "rougeL", "rougeLsum")


class RougeMetric:
    """The mean F1 of each kind of ROUGE with its 95% interval, and the mean length in words."""

    def __init__(self, language: str | None = None, seed: int = 0) -> None:
        self.language, self.seed = language, seed

    def __call__(
        self,
        samples: Sequence[Sequence[str]],
        references: Sequence[Sequence[str]],
        columns: Mapping[str, Sequence[Any]],
    ) -> Report:
        check_examples(samples, references)
        accented, rows = is_accented([text for own in references for text in own], self.language), []
        for texts, own_references in zip(samples, references, strict=True):
            prepared = [Reference(text, accented) for text in own_references]
            scores = [rouge(text, prepared, KINDS) for text in texts]
            rows.append([100 * fmean(values) for values in zip(*scores, strict=True)])
        lows, highs = bootstrap_interval(rows, lambda total: total / len(rows), self.seed)
        figures: Figures = {}
        for kind, values, low, high in zip(KINDS, zip(*rows, strict=True), lows, highs, strict=True):
            figures |= {kind: fmean(values), f"{kind}_low": low, f"{kind}_high": high}
        figures["length"] = fmean(count_words(text) for texts in samples for text in texts)
        return Report(figures)


class Reference:
    """A reference, tokenised and indexed once for all the samples that are scored against it."""

    def __init__(self, text: str, accented: bool = False) -> None:
        self._text = text
        self._tokenize = tokenizer_for(text, accented)
        words = self._tokenize(text)
        self._length = len(words)
        self._unigrams = Counter(words)
        self._bigrams = Counter(pairwise(words))
        self._whole = Indexed(words)

    def score(self, sample: str, kinds: Sequence[str]) -> list[float]:
        """The F1 of each kind, from 0 to 1."""
        words = self._tokenize(sample)
        scores = []
        for kind in kinds:
            if kind == "rouge1":
                scores.append(_f1(_shared(words, self._unigrams), len(words), self._length))
            elif kind == "rouge2":
                scores.append(_f1(_shared(pairwise(words), self._bigrams), len(words) - 1, self._length - 1))
            elif kind == "rougeL":
                scores.append(_f1(self._whole.common_length(words), len(words), self._length))
            else:
                scores.append(self._summary_level(sample))
        return scores

    @cached_property
    def _sentences(self) -> list[Indexed]:
        return [Indexed(self._tokenize(sentence)) for sentence in split_sentences(self._text)]

    def _summary_level(self, sample: str) -> float:
        """Each sentence against all of the sample's, whose words each serve once (Lin 2004, section 3.2)."""
        theirs = [self._tokenize(sentence) for sentence in split_sentences(sample)]
        common = (word for sentence in self._sentences for word in sentence.common_words(theirs))
        counts = Counter(chain.from_iterable(theirs))
        return _f1(_shared(common, counts), counts.total(), sum(len(sentence.words) for sentence in self._sentences))


def rouge(sample: str, references: Sequence[Reference], kinds: Sequence[str]) -> list[float]:
    """The F1 of each kind, all against the reference with the best ROUGE-1, as in SciTLDR (Cachola et al. 2020)."""
    best = references[0]
    if len(references) > 1:
        best = max(references, key=lambda reference: reference.score(sample, ["rouge1"]))
    return best.score(sample, kinds)


def _shared(ngrams: Iterable[Hashable], counts: Mapping[Any, int]) -> int:
    """How many of the n-grams find a partner among the counted ones, each of which serves once."""
    left = dict(counts)
    shared = 0
    for ngram in filter(left.get, ngrams):
        left[ngram] -= 1
        shared += 1
    return shared


def _f1(shared: int, sample_length: int, reference_length: int) -> float:
    if not shared:
        return 0.0
    precision, recall = shared / sample_length, shared / reference_length
    return 2 * precision * recall / (precision + recall)
