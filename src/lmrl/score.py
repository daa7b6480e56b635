"""Compare predictions with references, from files alone, and print one JSON object.

    lmrl score metric=rouge predictions=test.hypo references=test.target
    lmrl score metric=bleu predictions=out.jsonl references=test.target language=de
    lmrl score metric=plan predictions=runs/a/predictions.jsonl
    lmrl score metric=punctuation predictions=punctuated.txt references=test.tsv

The metrics are plan, rouge, bleu and punctuation. A file has one example on each line, or is a table with the usual
column names. With no references=, they are read from the table of predictions. For punctuation, each file is one
stream of words in any format that training reads, and marks= lists the marks to score.
"""

import json
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lmrl.data.files import PREDICTIONS, REFERENCES, paired, read_texts, with_prompts
from lmrl.data.labelled_words import (
    PREDICTED_COLUMNS,
    TRUE_COLUMNS,
    WordReader,
    read_vocabulary,
    require_marks,
    stand_ins,
)
from lmrl.data.readers import is_table, read_rows
from lmrl.errors import require, suggest
from lmrl.metrics.choice import METRICS, metric_named
from lmrl.metrics.punctuation import Spelling, aligned, punctuation_report
from lmrl.runs.command import run_command
from lmrl.runs.config import Config, compose
from lmrl.schema import as_type
from lmrl.text.marks import DEFAULT_MARKS, label_set

PUNCTUATION = "punctuation"


def score(overrides: Sequence[str]) -> dict[str, Any]:
    """Score as the command does, on the same words, and return the figures."""
    config = compose("score", overrides)
    name, names = config["metric"], (*METRICS, PUNCTUATION)
    require(name, f"Set metric= to one of {', '.join(names)}.")
    require(name in names, f"There is no metric '{name}'. {suggest(name, names)}")
    require(config["marks"] is None or name == PUNCTUATION, "marks= is for metric=punctuation. Leave it out.")
    require(config["predictions"], "Set predictions= to a file.")
    predicted = Path(config["predictions"]).expanduser()
    referred = Path(config["references"] or predicted).expanduser()
    require(config["references"] or is_table(predicted), "Set references= to a file.")
    return (_score_marks if name == PUNCTUATION else _score_texts)(config, predicted, referred)


def _score_texts(config: Config, predicted: Path, referred: Path) -> dict[str, Any]:
    metric = metric_named(config["metric"], config["language"])
    usual = REFERENCES if config["references"] else REFERENCES[:2]
    samples, asked = with_prompts(read_texts(predicted, PREDICTIONS, config["column"], "column"))
    references, meant = with_prompts(read_texts(referred, usual, config["reference_column"], "reference_column"))
    require(
        asked == meant or Counter(asked) != Counter(meant),
        f"{predicted} and {referred} have the same prompts in another order. Put their rows in one order.",
    )
    samples, references = paired(samples, references, predicted, referred)
    return metric(samples, references, {}).figures | {"examples": len(samples)}


def _score_marks(config: Config, predicted: Path, referred: Path) -> dict[str, Any]:
    def read(path: Path, key: str, usual: Sequence[str]) -> tuple[list[str], list[str]]:
        pairs = list(WordReader("auto", config[key], key, usual).file(path))
        require(pairs, f"{path} has no words.")
        return [word for word, _ in pairs], [label for _, label in pairs]

    true_words, true = read(referred, "reference_column", TRUE_COLUMNS if config["references"] else TRUE_COLUMNS[:2])
    words, made = read(predicted, "column", PREDICTED_COLUMNS)
    require_marks(true, str(referred))
    of_a_run = not config["references"] and TRUE_COLUMNS[0] in next(read_rows(referred))
    usual = [*DEFAULT_MARKS, *true, *made] if of_a_run else read_vocabulary(referred.parent).values() or DEFAULT_MARKS
    marks = as_type(str | Sequence[str] | None, config["marks"], "marks")
    labels = label_set(usual if marks is None else marks)

    def spelled(words: list[str], found: list[str], path: Path) -> Spelling:
        used = stand_ins(labels, Counter(found), str(path))
        return Spelling(words, [used[label] for label in found])

    report = punctuation_report(aligned(spelled(true_words, true, referred), spelled(words, made, predicted)), labels)
    confusion = {label: dict(zip(labels, counts, strict=True)) for label, *counts in report.tables[-1].rows}
    return {**report.figures, "confusion": confusion}


def main(words: Sequence[str]) -> None:
    run_command("score", __doc__, lambda overrides: print(json.dumps(score(overrides))), words)


if __name__ == "__main__":
    main(sys.argv[1:])
