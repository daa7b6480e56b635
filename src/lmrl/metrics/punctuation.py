"""Precision, recall and F1 of punctuation marks. A word with no mark is never a hit, so it cannot pad the scores."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from os.path import commonprefix
from statistics import fmean
from typing import NamedTuple

from lmrl.errors import UserError
from lmrl.metrics.report import Figures, Report, Table
from lmrl.text.marks import NO_MARK


class Scores(NamedTuple):
    precision: float
    recall: float
    f1: float
    support: int

    @classmethod
    def of(cls, hits: int, predicted: int, support: int) -> "Scores":
        return cls(
            100 * hits / (predicted or 1), 100 * hits / (support or 1), 200 * hits / (predicted + support or 1), support
        )


def punctuation_report(pairs: Iterable[tuple[str, str]], labels: Sequence[str]) -> Report:
    """From each word's true and predicted label. The macro average is over the marks that occur on either side."""
    counts = Counter(pairs)
    marks = [label for label in labels if label != NO_MARK]
    tallies = {
        mark: (
            counts[mark, mark],
            sum(counts[true, mark] for true in labels),
            sum(counts[mark, made] for made in labels),
        )
        for mark in marks
    }
    scores = {mark: Scores.of(*tally) for mark, tally in tallies.items()}
    micro = Scores.of(*map(sum, zip(*tallies.values(), strict=True)))
    seen = [scores[mark] for mark in marks if any(tallies[mark])] or [micro]
    precision, recall, f1, _ = map(fmean, zip(*seen, strict=True))
    overall = {"macro": Scores(precision, recall, f1, micro.support), "micro": micro}
    figures: Figures = {
        f"{name}_{group.lower()}": value
        for group, own in (overall | scores).items()
        for name, value in own._asdict().items()
        if name != "support" or group in scores
    }
    rows = scores | {f"OVERALL ({group})": own for group, own in overall.items()}
    tables = [
        Table(
            "By mark", ["Mark", "Precision", "Recall", "F1", "Support"], [[name, *own] for name, own in rows.items()]
        ),
        Table(
            "Confusion",
            ["True \\ predicted", *labels],
            [[true, *(counts[true, made] for made in labels)] for true in labels],
        ),
    ]
    return Report(figures | {"examples": counts.total()}, tables)


class Spelling:
    """Labelled words as bare letters and digits, in which `it 's` and `It's` are the same text."""

    def __init__(self, words: Sequence[str], labels: Sequence[str]) -> None:
        bare = ["".join(c for c in word.casefold() if c.isalpha() or c.isdecimal()) for word in words]
        self.words, self.letters, self.ends = words, "".join(bare), list(accumulate(map(len, bare)))
        self.marks = {end: label for end, label in zip(self.ends, labels, strict=True) if label != NO_MARK}

    def quote(self, place: int) -> str:
        number = bisect_right(self.ends, place)
        shown = " ".join(self.words[number : number + 6])
        return f"have {shown!r:.80} at word {number + 1:,}" if shown else f"end after {number:,} words"


def aligned(references: Spelling, predictions: Spelling) -> Iterator[tuple[str, str]]:
    """The true and the predicted label wherever either side ends a word."""
    if references.letters != predictions.letters:
        place = len(commonprefix([references.letters, predictions.letters]))  # noqa: RUF071
        raise UserError(
            f"The words differ: the references {references.quote(place)}, and the predictions "
            f"{predictions.quote(place)}. Only marks, capitals and spacing may differ."
        )
    for place in sorted({*references.ends, *predictions.ends}):
        yield references.marks.get(place, NO_MARK), predictions.marks.get(place, NO_MARK)
