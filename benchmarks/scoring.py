"""The rows of ROUGE."""

from statistics import fmean

from benchmarks import inputs
from benchmarks.harness import Bench, Cases, Timing, repeated
from lmrl.metrics.words import _stemmed
from lmrl.rewards.overlap import RougeReward
from lmrl.text.sentences import split_sentences

KINDS = ["rouge1", "rouge2", "rougeL"]
DIGITS = 9
Repeats = list[list[tuple[str, ...]]]


def rouge_lmrl(bench: Bench) -> Cases:
    return {"": _lmrl(KINDS, inputs.rouge(bench)), "Lsum": _lmrl(["rougeLsum"], _summaries(bench))}


def rouge_score(bench: Bench) -> Cases:
    return {"": _peer(KINDS, inputs.rouge(bench)), "Lsum": _peer(["rougeLsum"], _summaries(bench))}


def _summaries(bench: Bench) -> Repeats:
    """With a sentence on each line, since rouge-score splits at nothing else without a download."""
    repeats = inputs.summaries(bench)
    return [[tuple("\n".join(split_sentences(text)) for text in pair) for pair in pairs] for pairs in repeats]


def _lmrl(kinds: list[str], repeats: Repeats) -> Timing:
    reward = RougeReward(kinds)

    def score(pairs: list[tuple[str, str]]) -> list[float]:
        _stemmed.cache_clear()
        completions, references = [text for text, _ in pairs], [[reference] for _, reference in pairs]
        values = reward(prompts=[""] * len(pairs), completions=completions, references=references)
        return [round(value, DIGITS) for value in values]

    return repeated(score, repeats)


def _peer(kinds: list[str], repeats: Repeats) -> Timing:
    from rouge_score.rouge_scorer import RougeScorer  # Only here, so that it is not in lmrl's memory.

    scorer = RougeScorer(kinds, use_stemmer=True)

    def score(pairs: list[tuple[str, str]]) -> list[float]:
        scores = (scorer.score(reference, text).values() for text, reference in pairs)
        return [round(fmean(kind.fmeasure for kind in kinds), DIGITS) for kinds in scores]

    return repeated(score, repeats)
