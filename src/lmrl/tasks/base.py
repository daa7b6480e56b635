"""What every LightningModule shares: the step, its statistics, evaluation over devices, and its stored state.

Lightning's batch is a whole step, and the task runs the optimizer itself. A loss can therefore see all of a step's
accumulated batches before it takes a gradient, and update the weights several times on one set of samples.
"""

import math
import random
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning import LightningModule
from torch import nn
from torch.optim import Optimizer

from lmrl.data.base import StepDataModule
from lmrl.decoding.sampling import key_of
from lmrl.devices import from_all_devices
from lmrl.errors import UserError, require
from lmrl.metrics.report import Table
from lmrl.objectives.base import Mean, Outcome, Update, pooled
from lmrl.tasks.optimization import Optimization
from lmrl.tasks.parallel import Replicated, laid_out_as, whole
from lmrl.tasks.results import Results, TableLogger, sample_table

STEPS_BETWEEN_SAMPLES = 10
ROWS_LOGGED = 16


class Task(LightningModule, ABC):
    model: nn.Module
    monitored: tuple[str, ...] = ("loss",)
    """The first of these figures that a validation gives chooses the best checkpoint."""
    warm_start_steps = 0

    def __init__(self, optimization: Optimization | None = None) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.optimization = optimization or Optimization()
        self.parallel = Replicated(self)
        self.latest: dict[str, float] = {}
        """The statistics of the last step."""
        self.results: dict[str, Results] = {}
        """The last evaluation of each of `val`, `test` and `warm_start`."""
        self._records: list[Any] = []
        self._optimizer_state: dict[int, dict[str, Any]] = {}

    @abstractmethod
    def updates(self, batches: Sequence[Any]) -> Iterable[Update]:
        """The optimizer updates of a step, from this device's batches. Every device must give as many."""

    @abstractmethod
    def evaluate(self, batch: Any, split: str) -> list[Any]:
        """A record for each row of a batch that is not empty, with the row's number as its `index`."""

    @abstractmethod
    def summarize(self, records: list[Any], split: str) -> Results:
        """The results of a whole split, from the records of all devices, in input order."""

    @abstractmethod
    def figure_names(self) -> list[str]:
        """The numbers that `summarize` will give, known before anything is evaluated."""

    @abstractmethod
    def save_model(self, folder: Path, weights: bool = True) -> None:
        """Write `model/`, or without the weights, what a checkpoint needs in order to open on its own."""

    def embeddings(self) -> set[nn.Parameter]:
        """The weights that `embedding_lr_scale` applies to."""
        return {layer.weight for layer in self.model.modules() if isinstance(layer, nn.Embedding)}  # type: ignore[misc]

    def rate(self, step: int) -> float:
        """The learning rate of a step, as a share of `optimizer.lr`."""
        return self.optimization.schedule.factor(step, self.trainer.max_steps, self.current_epoch)

    def end_step(self, statistics: dict[str, float]) -> None:
        """Called with each step's statistics over all devices, before they are logged."""

    @property
    def data(self) -> StepDataModule:
        return self.trainer.datamodule  # type: ignore[attr-defined]

    def transfer_batch_to_device(self, batch: Any, device: torch.device, dataloader_idx: int) -> Any:
        return batch  # Models build their own tensors.

    def setup(self, stage: str) -> None:
        steps = set(from_all_devices([self.global_step]))
        require(len(steps) == 1, f"The processes found checkpoints of steps {steps}. All must see the same run_dir.")

    # Training

    def configure_optimizers(self) -> Optimizer:
        # With a loss scaler, a fused optimizer unscales the gradient itself, too late for clipping.
        optimizer = self.optimization.make_optimizer(self.parameters(), self.embeddings(), not self._scales_loss)
        if stored := self._optimizer_state:
            weights = [weight for group in optimizer.param_groups for weight in group["params"]]
            state = {n: {name: laid_out_as(weights[n], v) for name, v in own.items()} for n, own in stored.items()}
            optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
            self._optimizer_state = {}
        return optimizer

    def on_train_start(self) -> None:
        self.parallel.gather()

    def training_step(self, batches: Sequence[Any], batch_idx: int) -> None:
        step, started = self.global_step, time.perf_counter()
        optimizer: Any = self.optimizers()
        _seed(key_of(self.data.seed, step, self.global_rank))
        for group in optimizer.param_groups:
            group["lr"] = group["initial_lr"] * self.rate(step)
        self._outcomes: list[Outcome] = []
        self._norms: list[float] = []
        for update in self.updates(batches):
            self._update(update, optimizer.optimizer)
            self.parallel.gather()
        self.trainer.fit_loop.epoch_loop.manual_optimization.optim_step_progress.increment_completed()
        self._end_step(started, optimizer.param_groups[0]["lr"])

    def _update(self, update: Update, optimizer: Optimizer) -> None:
        without_autocast = partial(torch.autocast, self.device.type, enabled=False)
        total = 0.0
        for number, part in enumerate(update or [lambda: Outcome(None, {})], 1):
            outcome = part()
            loss = None if outcome.loss is None else outcome.loss * self.trainer.world_size  # Devices are averaged.
            with without_autocast():
                self.parallel.backward(loss, last=number >= len(update))
            total += 0.0 if loss is None else float(loss.detach())
            self._outcomes.append(outcome._replace(loss=None))
        self._outcomes.append(Outcome(None, {"loss": Mean(total, 1)}))
        self._require_finite("loss", total)
        with without_autocast():
            self.trainer.strategy.optimizer_step(optimizer, lambda: None)
        optimizer.zero_grad()

    def on_before_optimizer_step(self, optimizer: Optimizer) -> None:
        """The last moment to stop before a bad gradient reaches the weights."""
        self._norms.append(self.optimization.clip_gradients(self.parameters()))
        if not self._scales_loss:  # A scaler expects some overflows, and skips those steps.
            self._require_finite("gradient", self._norms[-1])

    def _end_step(self, started: float, rate: float) -> None:
        statistics = pooled(from_all_devices([outcome.statistics for outcome in self._outcomes]))
        self.end_step(statistics)
        statistics |= {"lr": rate, "grad_norm": sum(self._norms) / len(self._norms)}
        self.latest = {f"train/{name}": value for name, value in statistics.items()}
        self.latest["time/step_seconds"] = time.perf_counter() - started
        done, last = self.global_step, self.global_step == self.trainer.max_steps
        every = self.trainer.log_every_n_steps  # type: ignore[attr-defined]
        if last or (every and done % every == 0):
            self._report(self.latest)
        samples = [row for outcome in self._outcomes for row in outcome.samples]
        if samples and (last or done % STEPS_BETWEEN_SAMPLES == 0):
            self._report_table(sample_table("train/samples", samples, ROWS_LOGGED))
        self.trainer.should_stop |= last  # So told, Lightning validates once more, even in mid-epoch.

    @property
    def _scales_loss(self) -> bool:
        return getattr(self.trainer.precision_plugin, "scaler", None) is not None

    def _require_finite(self, what: str, value: float) -> None:
        require(
            math.isfinite(value),
            f"The {what} is {'NaN' if math.isnan(value) else 'infinite'} at step {self.global_step + 1}, so training "
            "stops. Checkpoints saved so far stand. Lower optimizer.lr (or loss.warm_start_lr in a warm start).",
        )

    # Checkpoints

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """The same file for any number of devices."""
        for stored in checkpoint["optimizer_states"]:
            stored["state"] = {n: {k: whole(v) for k, v in own.items()} for n, own in stored["state"].items()}
        checkpoint["figures"] = {stage: results.figures for stage, results in self.results.items()}

    def restore(self, checkpoint: dict[str, Any]) -> None:
        """Take up a checkpoint's state, before training goes on."""
        own, stored = self.state_dict(), checkpoint["state_dict"]
        weights = {*dict(self.named_parameters()), *stored}
        shapes = [{name: getattr(value, "shape", ()) for name, value in state.items()} for state in (own, stored)]
        if odd := sorted(name for name in weights if shapes[0].get(name) != shapes[1].get(name)):
            raise UserError(f"The checkpoint is of another model or loss: {len(odd)} weights differ, such as {odd[0]}.")
        self.load_state_dict(own | stored)
        self._optimizer_state = checkpoint["optimizer_states"][0]["state"]
        self.results = {stage: Results(figures) for stage, figures in checkpoint.get("figures", {}).items()}

    # Evaluation

    def validation_step(self, batch: Any, batch_idx: int) -> None:
        self._evaluate(batch, "val")

    def test_step(self, batch: Any, batch_idx: int) -> None:
        self._evaluate(batch, "test")

    def on_validation_epoch_end(self) -> None:
        self._summarize("val", "val")

    def on_test_epoch_end(self) -> None:
        self._summarize("test", "test")

    def test_as(self, stage: str) -> None:
        """Test the model as it is now, in the middle of training, and keep the results under this name."""
        with torch.no_grad(), self.trainer.precision_plugin.test_step_context():
            for number, batch in enumerate(self.data.test_dataloader()):
                self._evaluate(batch, "test")
                for callback in self.trainer.callbacks:  # type: ignore[attr-defined]
                    callback.on_test_batch_end(self.trainer, self, None, batch, number)
        self._summarize(stage, "test")

    def _evaluate(self, batch: Any, split: str) -> None:
        self._records += self.evaluate(batch, split) if batch else []

    def _summarize(self, stage: str, split: str) -> None:
        records, self._records = sorted(from_all_devices(self._records), key=lambda record: record.index), []
        results = self.results[stage] = self.summarize(records, split)
        if self.trainer.sanity_checking:
            return
        self._report({f"{stage}/{key}": value for key, value in results.figures.items() if not isinstance(value, str)})
        samples = [sample_table("predictions", results.predictions, ROWS_LOGGED)] if results.predictions else []
        for table in (*results.tables, *samples):
            self._report_table(replace(table, title=f"{stage}/{table.title}"))

    def _report(self, figures: dict[str, float]) -> None:
        """To the loggers, and to callbacks such as early stopping."""
        self.trainer.callback_metrics.update({name: torch.tensor(value) for name, value in figures.items()})
        for logger in self.loggers:
            logger.log_metrics(figures, self.global_step)

    def _report_table(self, table: Table) -> None:
        for logger in self.loggers:
            if isinstance(logger, TableLogger):
                logger.log_table(table, self.global_step)


def _seed(key: int) -> None:
    """Dropout, and a reward that draws random numbers, then depend on the step and on nothing that came before it."""
    torch.manual_seed(key)
    random.seed(key)
    np.random.seed(key % 2**32)
