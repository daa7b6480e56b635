"""Measure a model on held-out data. A run brings its own data, template and decoding settings.

lmrl evaluate model.name=runs/a split=test
lmrl evaluate model.name=runs/a data.path=other.jsonl decoding.num_samples=8
lmrl evaluate experiment=summarize_t5 model.name=google-t5/t5-small data.path=cnn/ run_dir=runs/e
"""

import sys
from collections.abc import Sequence
from pathlib import Path

from lmrl.runs.command import run_command
from lmrl.runs.config import Config, compose, parse
from lmrl.runs.folder import RunFolder, stored_config


def evaluate(overrides: Sequence[str]) -> dict[str, float | str]:
    """Evaluate as the command does, on the same words, and return the content of `metrics.json`."""
    named = [word for word in overrides if word.startswith("model.name=")]
    stored = stored_config(compose("evaluate", named)["model"]["name"])
    config = compose("evaluate", overrides, stored and _for_evaluation(stored, parse(overrides)))
    folder = RunFolder(config["run_dir"], "evaluate")
    folder.check_free()
    from lmrl.runs import jobs  # Only now, so that a mistyped key does not wait for torch.

    # A single file is all test data, unless the run was trained on it: then only its held-out part is.
    path, trained_on = config["data"]["path"], stored and stored["data"]["path"]
    whole_file = not (path and trained_on and Path(path).expanduser().resolve() == Path(trained_on))
    return jobs.evaluate(config, folder, ["evaluate", *overrides], whole_file)


def _for_evaluation(stored: Config, given: dict[str, str]) -> Config:
    """A run's config, less what belongs to its training alone: its folder, its devices and its first weights."""
    kept = {key: stored[key] for key in ("seed", "data", "reward", "metrics", "rollout")}
    if "data.path" in given:  # The run's limits on size were for its own data.
        kept["data"] = stored["data"] | {"n_val": None, "n_test": None, "subset": None}
    return kept | {"model": {"_target_": stored["model"]["_target_"], "task": stored["model"]["task"]}}


def main(words: Sequence[str]) -> None:
    run_command("evaluate", __doc__, evaluate, words)


if __name__ == "__main__":
    main(sys.argv[1:])
