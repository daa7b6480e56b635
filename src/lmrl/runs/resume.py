"""Going on from a checkpoint: whether it is the same run, and what its folder must hold."""

import logging
import shutil
from pathlib import Path
from typing import Any

from lmrl.errors import UserError, require
from lmrl.models.stores import read_checkpoint
from lmrl.runs.checkpoints import link
from lmrl.runs.config import Config, flat, with_absolute_paths
from lmrl.runs.folder import RunFolder, read_config, read_provenance, run_of

log = logging.getLogger(__name__)

_IDENTITY = ("task", "seed", "model.", "tokenizer.", "data.", "loss._target_", "reward._target_", "optimizer._target_")
"""The keys that make it another run."""
_FREE = ("model.gradient_checkpointing", "data.path", "data.batch_size")
_PLACE = ("run_dir", "resume", "data.path")


class Resume:
    def __init__(self, path: Path) -> None:
        self.path, self.checkpoint = path, read_checkpoint(path)
        self.step: int = self.checkpoint["global_step"]
        self._source = run_of(str(path))
        self._run = self.checkpoint.get("run") or self._run_of_folder()

    def require_same_settings(self, config: Config) -> None:
        """Another model or other data is refused. Any other change is logged."""
        before, now = flat(with_absolute_paths(self._run["config"])), flat(config)
        shared = [key for key in before if key in now or key.endswith("._target_")]
        shared += [key for key in now if key.endswith("._target_") and key not in before]
        changed = {key: f"{key} was {before.get(key)!r}, and is now {now.get(key)!r}." for key in shared}
        changed = {key: text for key, text in changed.items() if before.get(key) != now.get(key) and key not in _PLACE}
        self._refuse([text for key, text in changed.items() if key.startswith(_IDENTITY) and key not in _FREE])
        for text in changed.values():
            log.warning("%s", text)

    def require_same_data(self, fingerprints: dict[str, str], step_size: int) -> None:
        earlier = self._run["data"]
        changed = [split for split in earlier | fingerprints if earlier.get(split) != fingerprints.get(split)]
        differences = [f"The {split} data differs from the run's." for split in changed]
        if step_size != (before := self._run.get("step_size", step_size)):
            product = "data.batch_size × devices × trainer.accumulate_grad_batches"
            differences.append(f"A step's examples ({product}) were {before}, and are now {step_size}.")
        self._refuse(differences)

    def move_into(self, folder: RunFolder, steps: int) -> None:
        """Make it the folder's last checkpoint, with the history that led to it. A later one is kept beside it."""
        last, history = folder.last_checkpoint, folder.path / "history.csv"
        if last.exists():
            same = last.samefile(self.path)
            reached = self.step if same else read_checkpoint(last)["global_step"]
            if self.step < steps:
                folder.set_results_aside(reached)
            if same:
                return
            link(last, last.with_stem(f"superseded-{reached}"))
        if self._source and not history.exists() and (self._source / history.name).exists():
            shutil.copyfile(self._source / history.name, history)
        link(self.path, last)

    def _run_of_folder(self) -> dict[str, Any]:
        if self._source is None:
            raise UserError(f"{self.path} does not say which run it is from. Resume it from inside its run folder.")
        return {"config": read_config(self._source), "data": read_provenance(self._source)["data"]}

    def _refuse(self, differences: list[str]) -> None:
        require(
            not differences,
            "\n  ".join([f"{self.path} is from another run, so it cannot be resumed:", *differences])
            + "\nGive the run's own settings, or start a new run from its weights with model.name=.",
        )
