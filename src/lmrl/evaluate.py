"""Measure a model on held-out data. A run brings its own data, template and decoding settings.

Examples:
    lmrl evaluate model.name=runs/a split=test
    lmrl evaluate model.name=runs/a data.path=other.jsonl decoding.num_samples=8
    lmrl evaluate experiment=summarize_t5 model.name=google-t5/t5-small data.path=cnn/ run_dir=runs/e
"""

import sys
from collections.abc import Sequence
from pathlib import Path

from lmrl.imports import quick_imports
from lmrl.metrics.report import Figures
from lmrl.runs.command import run_command
from lmrl.runs.config import Config, compose
from lmrl.runs.folder import RunFolder, run_of
from lmrl.runs.overrides import parse
from lmrl.runs.stored import for_evaluation


def configure(overrides: Sequence[str]) -> Config:
    run = _run(overrides)
    return compose("evaluate", overrides, for_evaluation(run, parse(overrides)) if run else None)


def evaluate(overrides: Sequence[str]) -> Figures:
    """Evaluate as the command does, on the same words, and return the content of `metrics.json`."""
    config, run = configure(overrides), _run(overrides)
    folder = RunFolder(config["run_dir"], "evaluate")
    folder.check_free()
    with quick_imports():  # Only now, so that a mistyped key does not wait for torch.
        from lmrl.runs import held_out, jobs

    # A single file is all test data, unless the run was trained on it: then only its held-out part is.
    whole_file = not (run and held_out.is_own_data(run, config))
    return jobs.evaluate(config, folder, ["evaluate", *overrides], whole_file)


def _run(overrides: Sequence[str]) -> Path | None:
    named = [word for word in overrides if word.startswith("model.name=")]
    return run_of(compose("evaluate", named)["model"]["name"])


def main(words: Sequence[str]) -> None:
    run_command("evaluate", __doc__, evaluate, words, configure)


if __name__ == "__main__":
    main(sys.argv[1:])
