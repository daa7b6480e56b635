"""The rows of ROUGE."""

from statistics import fmean

from benchmarks import inputs
from benchmarks.harness import Bench, Cases, repeated
from lmrl.metrics.words import _stemmed
from lmrl.rewards.overlap import RougeReward

KINDS = ["rouge1", "rouge2", "rougeL"]
DIGITS = 9


def rouge_lmrl(bench: Bench) -> Cases:
    reward = RougeReward(KINDS)

    def score(pairs: list[tuple[str, str]]) -> list[float]:
        _stemmed.cache_clear()
        completions, references = [text for text, _ in pairs], [[reference] for _, reference in pairs]
        values = reward(prompts=[""] * len(pairs), completions=completions, references=references)
        return [round(value, DIGITS) for value in values]

    return {"": repeated(score, inputs.rouge(bench))}


def rouge_score(bench: Bench) -> Cases:
    from rouge_score.rouge_scorer import RougeScorer  # Only here, so that it is not in lmrl's memory.

    scorer = RougeScorer(KINDS, use_stemmer=True)

    def score(pairs: list[tuple[str, str]]) -> list[float]:
        scores = (scorer.score(reference, text).values() for text, reference in pairs)
        return [round(fmean(kind.fmeasure for kind in kinds), DIGITS) for kinds in scores]

    return {"": repeated(score, inputs.rouge(bench))}
