"""Compare predictions with references, from files alone, and print one JSON object.

    lmrl score metric=rouge predictions=test.hypo references=test.target
    lmrl score metric=bleu predictions=out.jsonl references=test.target language=de
    lmrl score metric=plan predictions=runs/a/predictions.jsonl

The metrics are plan, rouge and bleu. A file has one example on each line, or is a table with the usual column names.
With no references=, they are read from the table of predictions.
"""

import json
import sys
from collections.abc import Sequence
from pathlib import Path

from lmrl.data.files import PREDICTIONS, REFERENCES, read_texts
from lmrl.data.readers import is_table
from lmrl.errors import require
from lmrl.metrics.choice import METRICS, metric_named
from lmrl.runs.command import run_command
from lmrl.runs.config import compose


def score(overrides: Sequence[str]) -> dict[str, float | str]:
    """Score as the command does, on the same words, and return the figures."""
    config = compose("score", overrides)
    require(config["metric"], f"Set metric= to one of {', '.join(METRICS)}.")
    require(config["predictions"], "Set predictions= to a file.")
    metric = metric_named(config["metric"], config["language"])
    predicted = Path(config["predictions"]).expanduser()
    referred = Path(config["references"] or predicted).expanduser()
    require(config["references"] or is_table(predicted), "Set references= to a file.")
    usual = REFERENCES if config["references"] else REFERENCES[:2]
    samples = [texts for texts, _ in read_texts(predicted, PREDICTIONS, config["column"], "column")]
    references = [texts for texts, _ in read_texts(referred, usual, config["reference_column"], "reference_column")]
    require(
        len(samples) == len(references),
        f"{predicted} has {len(samples)} predictions and {referred} has {len(references)} references. "
        "They must match. A text file has one on each line, so put texts of several lines in JSON Lines.",
    )
    return metric(samples, references, {}).figures | {"examples": len(samples)}


def main(words: Sequence[str]) -> None:
    run_command("score", __doc__, lambda overrides: print(json.dumps(score(overrides))), words)


if __name__ == "__main__":
    main(sys.argv[1:])
