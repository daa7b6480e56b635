"""Fine-tune a model by cross-entropy or by reward.

Examples:
    lmrl train experiment=reinforce_gpt2
    lmrl train experiment=reinforce_gpt2 data.path=alfred/ run_dir=runs/a
    lmrl train experiment=ce_gpt2 data.path=pairs.csv model.name=HuggingFaceTB/SmolLM2-135M
    lmrl train experiment=summarize_t5 data.path=cnn/ trainer.max_steps=2000
    lmrl train run_dir=runs/a resume=true
    lmrl train -m experiment=reinforce_gpt2 optimizer.lr=2e-5,4e-5 seed=0,1
"""

import sys
from collections.abc import Sequence
from pathlib import Path

from lmrl.errors import require
from lmrl.imports import quick_imports
from lmrl.metrics.report import Figures
from lmrl.runs.command import run_command
from lmrl.runs.config import Config, compose
from lmrl.runs.console import show_logs
from lmrl.runs.folder import RunFolder, run_of
from lmrl.runs.overrides import parse
from lmrl.runs.stored import resumed


def configure(overrides: Sequence[str]) -> Config:
    """A run that is resumed brings its own settings."""
    resume, run_dir = _resume(overrides)
    run = run_of(str(run_dir if resume is True else resume)) if resume else None
    return resumed(run, overrides) if run else compose("train", overrides)


def fit(overrides: Sequence[str]) -> Figures:
    """Train as the command does, on the same words, and return the content of `metrics.json`."""
    config, (resume, run_dir) = configure(overrides), _resume(overrides)
    folder = RunFolder(run_dir, parse(overrides).get("experiment", "train"), resume)
    folder.check_free()
    show_logs()
    with quick_imports():  # Only now, so that a mistyped key does not wait for torch.
        from lmrl.runs import jobs

    return jobs.train(config, folder, ["train", *overrides])


def _resume(overrides: Sequence[str]) -> tuple[bool | Path, str | None]:
    """Whether to resume, or from which checkpoint, and the run's folder if one is named or implied."""
    config = compose("train", [word for word in overrides if word.startswith(("resume=", "run_dir="))])
    word, run_dir = str(config["resume"]), config["run_dir"]
    if word.lower() in ("true", "false", "none"):
        require(run_dir or word.lower() != "true", "resume=true needs the run's folder. Add run_dir=.")
        return word.lower() == "true", run_dir
    path = Path(word).expanduser()
    path = path / "checkpoints" / "last.ckpt" if path.is_dir() else path
    require(path.is_file(), f"resume={word}: there is no checkpoint at {path}. Give a .ckpt file, or resume=true.")
    own = run_of(str(path)) if path.name == "last.ckpt" else None  # From an earlier one, a new run branches off.
    return path, run_dir or (str(own) if own else None)


def main(words: Sequence[str]) -> None:
    run_command("train", __doc__, fit, words, configure)


if __name__ == "__main__":
    main(sys.argv[1:])
