"""Checkpoints: the last, the best by a metric, and the latest few. Each opens on its own, and runs no code."""

import shutil
import tempfile
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.plugins import TorchCheckpointIO

from lmrl.errors import UserError, require, suggest
from lmrl.models.policy import Policy
from lmrl.models.usage import FORMAT_VERSION, Usage
from lmrl.runs.folder import RunFolder, replacing

_MONITORED = ("val/plan_accuracy", "val/bleu", "val/rouge2", "val/reward", "val/loss")
_LOWER_IS_BETTER = ("loss", "perplexity", "unparsed")


def save_model(policy: Policy, usage: Usage, folder: Path, weights: bool = True) -> None:
    """A folder that plain transformers loads."""
    if weights:
        policy.model.save_pretrained(folder)
    else:
        policy.model.config.save_pretrained(folder)
        policy.model.generation_config.save_pretrained(folder)
    policy.codec.tokenizer.save_pretrained(folder)
    usage.save(folder)


class AtomicIO(TorchCheckpointIO):
    """Writes beside the file and then renames, with no second copy in memory or in the temporary folder."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        Path(path).parent.mkdir(exist_ok=True)
        try:
            with replacing(Path(path)) as draft:
                torch.save(checkpoint, draft)
        except (OSError, RuntimeError) as error:
            raise UserError(f"Cannot write {path}; is the disk full? Earlier checkpoints stand. {error}") from error


class Checkpoints(Callback):
    def __init__(
        self,
        folder: RunFolder,
        usage: Usage,
        every_n_steps: int | None = None,
        keep_best: int = 1,
        keep_latest: int = 0,
        monitor: str | None = None,
    ) -> None:
        require(min(every_n_steps or 0, keep_best, keep_latest) >= 0, "The counts of checkpoint.* must be 0 or more.")
        self._folder, self._usage = folder, usage
        self.every_n_steps, self.keep_best, self.keep_latest = every_n_steps, keep_best, keep_latest
        self.monitor = monitor and f"val/{monitor.removeprefix('val/')}"
        self._saved_step = self._judged_step = 0
        self._best: list[tuple[float, Path]] = []  # the best first
        self._latest: list[Path] = []  # the newest first

    def require_monitor(self, names: list[str]) -> None:
        """Refuse a monitor that is not among these figures of a validation."""
        if monitor := self.monitor:
            figures = [f"val/{name}" for name in names]
            hint = suggest(monitor, figures) if figures else "The data has no validation split."
            require(monitor in figures, f"checkpoint.monitor: there is no '{monitor}'. {hint}")

    def on_save_checkpoint(self, trainer: Trainer, task: Any, checkpoint: dict[str, Any]) -> None:
        with tempfile.TemporaryDirectory() as folder:
            save_model(task.policy, self._usage, Path(folder), weights=False)
            files = {file.name: file.read_bytes() for file in Path(folder).iterdir() if file.is_file()}
        checkpoint |= {"format_version": FORMAT_VERSION, "model_files": files}

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        if self.every_n_steps and trainer.global_step % self.every_n_steps == 0:
            self._save(trainer)

    def on_validation_end(self, trainer: Trainer, task: LightningModule) -> None:
        if trainer.global_step == self._judged_step:  # A sanity check, or a check between accumulated batches.
            return
        self._judged_step = trainer.global_step
        self._save(trainer)
        figures = [name for name in trainer.callback_metrics if name.startswith("val/")]
        monitor = self.monitor or next((name for name in _MONITORED if name in figures), None)
        if not (monitor and self.keep_best and trainer.is_global_zero):
            return
        badness = float(trainer.callback_metrics[monitor]) * (1 if monitor.endswith(_LOWER_IS_BETTER) else -1)
        if len(self._best) < self.keep_best or badness < self._best[-1][0]:
            self._best = sorted([*self._best, (badness, self._copy(f"best-step-{trainer.global_step}"))])
            if len(self._best) > self.keep_best:
                self._best.pop()[1].unlink(missing_ok=True)

    def on_train_end(self, trainer: Trainer, task: LightningModule) -> None:
        self._save(trainer)

    @property
    def _last(self) -> Path:
        return self._folder.path / "checkpoints" / "last.ckpt"

    def _save(self, trainer: Trainer) -> None:
        if trainer.global_step == self._saved_step:
            return
        trainer.save_checkpoint(self._last, weights_only=False)
        self._saved_step = trainer.global_step
        if self.keep_latest and trainer.is_global_zero:
            self._latest.insert(0, self._copy(f"step-{trainer.global_step}"))
            if len(self._latest) > self.keep_latest:
                self._latest.pop().unlink(missing_ok=True)

    def _copy(self, name: str) -> Path:
        """`last.ckpt` under another name: a hard link, where the file system has them."""
        path = self._last.with_stem(name)
        with replacing(path) as draft:
            try:
                draft.hardlink_to(self._last)
            except OSError:
                shutil.copyfile(self._last, draft)
        return path
