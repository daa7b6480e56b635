"""Is the household sample as hard as ALFRED? Compare them under one cheap learner, at equal training size.

The learner finds the training goals nearest to a new goal by TF-IDF, and lets them vote on its plan.

    python benchmarks/difficulty.py ALFRED_FOLDER
"""

import argparse
import json
import random
import re
from collections import Counter, defaultdict
from itertools import pairwise
from pathlib import Path
from statistics import mean

import numpy as np
from rich.console import Console
from rich.table import Table

from lmrl.data.samples.bundled import load_sample
from lmrl.data.samples.grammar import Row

NEIGHBOURS = 10
SHARPNESS = 4  # A neighbour's vote is its cosine similarity to this power.


def terms(goal: str) -> set[str]:
    """A goal's words and pairs of words, without articles."""
    words = [word for word in re.findall(r"\w+", goal.lower()) if word not in {"a", "an", "the"}]
    return {*words, *map(" ".join, pairwise(words))}


def predict(train: list[Row], goals: list[str]) -> list[str]:
    """The plan that each goal's nearest training goals vote for."""
    holders = defaultdict(list)
    for index, row in enumerate(train):
        for term in sorted(terms(row["goal"])):
            holders[term].append(index)
    squared_idf = {term: np.log(len(train) / len(rows)) ** 2 for term, rows in holders.items()}

    def overlap(known_terms: list[str]) -> np.ndarray:
        total = np.zeros(len(train))
        for term in known_terms:
            total[holders[term]] += squared_idf[term]
        return total

    norms = np.sqrt(overlap(list(holders)))
    plans = []
    for goal in goals:
        similarity = overlap(sorted(terms(goal) & holders.keys())) / norms
        votes: defaultdict[str, float] = defaultdict(float)
        for index in np.argsort(-similarity, kind="stable")[:NEIGHBOURS]:
            votes[train[index]["plan"]] += similarity[index] ** SHARPNESS
        plans.append(max(votes, key=votes.__getitem__))
    return plans


def first_step_guessed(train: list[Row], test: list[Row]) -> float:
    """How often the first step is the commonest one for the object that is picked up next."""
    starts = defaultdict(Counter)
    for row in train:
        first, second, *_ = row["plan"].splitlines()
        starts[second][first] += 1
    usual = {second: counts.most_common(1)[0][0] for second, counts in starts.items()}
    return mean(usual.get(second) == first for first, second, *_ in (row["plan"].splitlines() for row in test))


def measure(train: list[Row], test: list[Row]) -> dict[str, float]:
    """The learner's accuracy on `test`, and the shape of `train`."""
    guesses = predict(train, [row["goal"] for row in test])
    pairs = [(guess.splitlines(), row["plan"].splitlines()) for guess, row in zip(guesses, test, strict=True)]
    return {
        "Whole plans right, %": 100 * mean(guess == plan for guess, plan in pairs),
        "Right without the first step, %": 100 * mean(guess[1:] == plan[1:] for guess, plan in pairs),
        "First step guessed from the object, %": 100 * first_step_guessed(train, test),
        "Goals that say 'from', %": 100 * mean("from" in terms(row["goal"]) for row in train),
        "Steps in a plan": mean(len(row["plan"].splitlines()) for row in train),
        "Words in a goal": mean(len(row["goal"].split()) for row in train),
        "Distinct plans": len({row["plan"] for row in train}),
        "Distinct words": len({term for row in train for term in terms(row["goal"]) if " " not in term}),
    }


def read(path: Path) -> list[Row]:
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("alfred", type=Path, help="the folder that `lmrl prepare source=alfred` wrote")
    folder = parser.parse_args().alfred

    sample = load_sample("household").rows
    alfred_train = random.Random(0).sample(read(folder / "train.jsonl"), len(sample["train"]))
    ours = measure(sample["train"], sample["test"])
    theirs = measure(alfred_train, read(folder / "valid_seen.jsonl"))

    table = Table(f"{len(alfred_train):,} training rows", "household, test", "ALFRED, valid_seen")
    for figure in ours:
        table.add_row(figure, f"{round(ours[figure], 1):,}", f"{round(theirs[figure], 1):,}")
    Console().print(table)


if __name__ == "__main__":
    main()
