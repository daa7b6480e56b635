"""The rows that need no model: ROUGE, and start-up."""

import subprocess
import sys
from statistics import fmean

from benchmarks import inputs
from benchmarks.harness import REPEATS, Bench, Cases, repeated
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


def startup_help(bench: Bench) -> Cases:
    return _command(bench, "train", "--help")


def startup_score(bench: Bench) -> Cases:
    files = f"predictions={bench.data / inputs.BART_SUMMARIES}", f"references={bench.data / inputs.HIGHLIGHTS}"
    return _command(bench, "score", "metric=rouge", *files)


def _command(bench: Bench, *words: str) -> Cases:
    def run(command: list[str]) -> list[str]:
        return subprocess.check_output(command, text=True).splitlines()

    return {"": repeated(run, [[sys.executable, "-m", "lmrl", *words]] * (1 + bench.size(REPEATS, 1)))}
