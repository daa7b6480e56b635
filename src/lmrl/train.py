"""Fine-tune a model by cross-entropy or by reward.

Examples:
    lmrl train experiment=reinforce_gpt2
    lmrl train experiment=reinforce_gpt2 data.path=alfred/ run_dir=runs/a
    lmrl train experiment=ce_gpt2 data.path=pairs.csv model.name=HuggingFaceTB/SmolLM2-135M
    lmrl train experiment=summarize_t5 data.path=cnn/ trainer.max_steps=2000
"""

import sys
from collections.abc import Sequence

from lmrl.runs.command import run_command
from lmrl.runs.config import compose, parse
from lmrl.runs.console import show_logs
from lmrl.runs.folder import RunFolder


def fit(overrides: Sequence[str]) -> dict[str, float | str]:
    """Train as the command does, on the same words, and return the content of `metrics.json`."""
    config = compose("train", overrides)
    folder = RunFolder(config["run_dir"], parse(overrides).get("experiment", "train"))
    folder.check_free()
    show_logs()
    from lmrl.runs import jobs  # Only now, so that a mistyped key does not wait for torch.

    return jobs.train(config, folder, ["train", *overrides])


def main(words: Sequence[str]) -> None:
    run_command("train", __doc__, fit, words)


if __name__ == "__main__":
    main(sys.argv[1:])
