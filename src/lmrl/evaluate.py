"""Measure a model on held-out data. A run brings its own data, template and decoding settings.

Examples:
    lmrl evaluate model.name=runs/a split=test
    lmrl evaluate model.name=runs/a data.path=other.jsonl decoding.num_samples=8
    lmrl evaluate experiment=summarize_t5 model.name=google-t5/t5-small data.path=cnn/ run_dir=runs/e
"""

import logging
import re
import sys
from collections.abc import Sequence
from pathlib import Path

import yaml

from lmrl.runs.command import run_command
from lmrl.runs.config import Config, compose, parse
from lmrl.runs.folder import RunFolder, run_of

log = logging.getLogger("lmrl.evaluate")


def evaluate(overrides: Sequence[str]) -> dict[str, float | str]:
    """Evaluate as the command does, on the same words, and return the content of `metrics.json`."""
    named = [word for word in overrides if word.startswith("model.name=")]
    run = run_of(compose("evaluate", named)["model"]["name"])
    stored = _for_evaluation(run, parse(overrides)) if run else None
    config = compose("evaluate", overrides, stored)
    folder = RunFolder(config["run_dir"], "evaluate")
    folder.check_free()
    from lmrl.runs import jobs  # Only now, so that a mistyped key does not wait for torch.

    # A single file is all test data, unless the run was trained on it: then only its held-out part is.
    path, trained_on = config["data"]["path"], stored and stored["data"]["path"]
    whole_file = not (path and trained_on and Path(path).expanduser().resolve() == Path(trained_on))
    return jobs.evaluate(config, folder, ["evaluate", *overrides], whole_file)


def _for_evaluation(run: Path, given: dict[str, str]) -> Config:
    """A run's config, less what belongs to its training alone, and less any code that the folder would have run."""
    stored = yaml.safe_load((run / "config.yaml").read_bytes())
    data = {key: value for key, value in stored["data"].items() if key != "_target_"}
    if "data.path" in given:  # The run's limits on size were for its own data.
        data |= {"n_val": None, "n_test": None}
    kept = {key: stored[key] for key in ("seed", "metrics", "rollout")}
    kept |= {"data": data, "model": {"task": stored["model"]["task"]}}
    if _is_trusted(stored["reward"], run):
        kept["reward"] = stored["reward"]
    elif "reward" not in given:
        log.warning("The run's reward is code that came with it, so it is not run. Give reward= to measure it.")
    return kept


def _is_trusted(reward: Config, run: Path) -> bool:
    """One of lmrl's own rewards, and if it calls a function, one that is not in the run's folder."""
    built_in = not reward or re.fullmatch(r"lmrl\.rewards\.\w+\.(\w+Reward|reward_for)", str(reward.get("_target_")))
    source = str(reward.get("function")).rpartition(":")[0]
    file = Path(source if source.endswith(".py") else source.replace(".", "/")).expanduser().resolve()
    return bool(built_in) and not (source and file.is_relative_to(run.resolve()))


def main(words: Sequence[str]) -> None:
    run_command("evaluate", __doc__, evaluate, words)


if __name__ == "__main__":
    main(sys.argv[1:])
