"""The LightningModule of causal and encoder-decoder models. The policy hides which it has, the objective which loss."""

import inspect
import logging
import math
import time
from collections.abc import Callable
from typing import Any, TypeVar

import torch
from lightning import LightningModule
from torch import Tensor
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LambdaLR

from lmrl.data.collate import Batch
from lmrl.data.module import TextDataModule
from lmrl.errors import require
from lmrl.models.policy import Policy
from lmrl.objectives.base import Mean, Objective, Outcome, pooled
from lmrl.tasks.evaluation import Evaluator, Record, Results, perplexity
from lmrl.tasks.schedules import Schedule

log = logging.getLogger(__name__)

T = TypeVar("T")


class LanguageModelTask(LightningModule):
    def __init__(
        self,
        policy: Policy,
        objective: Objective,
        evaluator: Evaluator,
        optimizer: Callable[..., Optimizer] = torch.optim.AdamW,
        schedule: Schedule | None = None,
        embedding_lr_scale: float = 1.0,
    ) -> None:
        """`embedding_lr_scale` is for a new vocabulary, whose embeddings have much further to go than the rest."""
        super().__init__()
        self.policy, self.objective, self.evaluator = policy.train(), objective, evaluator
        self.make_optimizer, self.schedule = optimizer, schedule or Schedule()
        self.embedding_lr_scale = embedding_lr_scale
        self.latest: dict[str, float] = {}
        """The statistics of the last optimizer step."""
        self.results: dict[str, Results] = {}
        """The last evaluation of each of `val`, `test` and `warm_start`."""
        self._records: list[Record] = []

    @property
    def data(self) -> TextDataModule:
        return self.trainer.datamodule  # type: ignore[attr-defined]

    def transfer_batch_to_device(self, batch: Batch, device: torch.device, dataloader_idx: int) -> Batch:
        return batch  # Lists, from which the policy builds its own tensors.

    # Training

    def configure_optimizers(self) -> Any:
        model = self.policy.model
        tables = {model.get_input_embeddings().weight, model.get_output_embeddings().weight}
        weights = [weight for weight in self.parameters() if weight.requires_grad]
        groups = [
            {"params": [weight for weight in weights if weight.ndim > 1 and weight not in tables]},
            {"params": [weight for weight in weights if weight.ndim <= 1], "weight_decay": 0.0},
            {"params": [weight for weight in weights if weight in tables]},
        ]
        # With a loss scaler, a fused optimizer unscales the gradient itself, too late for clipping.
        fused = "fused" in inspect.signature(self.make_optimizer).parameters and not self._scales_loss
        optimizer = self.make_optimizer(groups, **({"fused": True} if fused else {}))
        optimizer.param_groups[-1]["lr"] *= self.embedding_lr_scale
        steps = self.trainer.estimated_stepping_batches
        require(steps > 0, "The schedule needs an end. Set trainer.max_steps or trainer.max_epochs.")
        warm_steps, rate = min(self.objective.warm_start_steps, int(steps)), optimizer.defaults["lr"]

        if warm_steps == steps:
            message = "All %d steps lie within loss.warm_start_steps=%d, so none learns from the reward. %s"
            log.warning(message, steps, self.objective.warm_start_steps, "Lower it, or raise trainer.max_steps.")

        def factor(step: int) -> float:
            if step < warm_steps:
                return self.schedule.factor(step, warm_steps) * (self.objective.warm_start_lr or rate) / rate
            return self.schedule.factor(step - warm_steps, int(steps) - warm_steps)

        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": LambdaLR(optimizer, factor), "interval": "step"}}

    def on_train_batch_start(self, batch: Batch, batch_idx: int) -> None:
        if batch_idx % self.trainer.accumulate_grad_batches:
            return
        if self.global_step == self.objective.warm_start_steps:
            self._end_warm_start()
        self._step, self._started = self.global_step, time.perf_counter()
        self._statistics: list[dict[str, Mean]] = []
        self._extra = {"train/lr": self.trainer.optimizers[0].param_groups[0]["lr"]}

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        loss, statistics = self.objective.step(self.policy, batch, self.global_step) if batch else Outcome(None, {})
        if loss is None:  # A zero gradient for every weight keeps this device in step with the others.
            loss = torch.stack([w.flatten()[0] for w in self.parameters() if w.requires_grad]).sum() * 0
        # Lightning averages over devices and accumulated batches, and their shares of the loss should add up.
        loss = loss * self.trainer.world_size * self.trainer.accumulate_grad_batches
        self._statistics.append({"loss": Mean.of(loss), **statistics})
        self._require_finite("loss", self._statistics[-1]["loss"].total)
        return loss

    def configure_gradient_clipping(
        self, optimizer: Optimizer, gradient_clip_val: float | None = None, gradient_clip_algorithm: str | None = None
    ) -> None:
        """Also the last moment to stop before a bad gradient reaches the weights."""
        weights = [weight for weight in self.parameters() if weight.grad is not None]
        norm = torch.nn.utils.get_total_norm([weight.grad for weight in weights if weight.grad is not None])
        self._extra["train/grad_norm"] = float(norm)
        if not self._scales_loss:  # A scaler expects some overflows, and skips those steps.
            self._require_finite("gradient", float(norm))
        if gradient_clip_val and gradient_clip_algorithm == "value":
            torch.nn.utils.clip_grad_value_(weights, gradient_clip_val)
        elif gradient_clip_val and norm > gradient_clip_val:
            torch.nn.utils.clip_grads_with_norm_(weights, gradient_clip_val, norm)

    def optimizer_step(self, *args: Any, **kwargs: Any) -> None:
        super().optimizer_step(*args, **kwargs)
        statistics = pooled(self._from_all_devices(self._statistics))
        self.objective.end_step(statistics)
        if "nll" in statistics:
            statistics["perplexity"] = perplexity(statistics.pop("nll"))
        self.latest = {f"train/{name}": value for name, value in statistics.items()} | self._extra
        self.latest["time/step_seconds"] = time.perf_counter() - self._started
        done, last = self._step + 1, self._step + 1 == self.trainer.estimated_stepping_batches
        every = self.trainer.log_every_n_steps  # type: ignore[attr-defined]
        if last or (every and done % every == 0):
            self._report(self.latest, done)
        self.trainer.should_stop |= last  # So told, Lightning validates once more, even in mid-epoch.

    def _end_warm_start(self) -> None:
        if self.objective.warm_start_steps:
            self.trainer.optimizers[0].state.clear()  # Adam's moments have the scale of the other loss.
            if "test" in self.data.splits:
                with self.trainer.precision_plugin.test_step_context():
                    for batch in self.data.test_dataloader():
                        self._evaluate(batch, "test")
                self._summarize("warm_start", "test")
        self.objective.end_warm_start(self.policy)

    @property
    def _scales_loss(self) -> bool:
        return getattr(self.trainer.precision_plugin, "scaler", None) is not None

    def _require_finite(self, what: str, value: float) -> None:
        require(
            math.isfinite(value),
            f"The {what} is {'NaN' if math.isnan(value) else 'infinite'} at step {self.global_step + 1}, so training "
            "stops. Checkpoints saved so far stand. Lower optimizer.lr (or loss.warm_start_lr in a warm start).",
        )

    # Evaluation

    def validation_step(self, batch: Batch, batch_idx: int) -> None:
        self._evaluate(batch, "val")

    def test_step(self, batch: Batch, batch_idx: int) -> None:
        self._evaluate(batch, "test")

    def on_validation_epoch_end(self) -> None:
        self._summarize("val", "val")

    def on_test_epoch_end(self) -> None:
        self._summarize("test", "test")

    def _evaluate(self, batch: Batch, split: str) -> None:
        self._records += self.evaluator.run(self.policy, batch, len(self.data.splits[split]))

    def _summarize(self, name: str, split: str) -> None:
        records, self._records = self._from_all_devices(self._records), []
        results = self.results[name] = self.evaluator.summarize(records)
        results.figures["examples"] = self.data.count_examples(split, [record.index for record in records])
        numbers = {f"{name}/{key}": value for key, value in results.figures.items() if not isinstance(value, str)}
        if not self.trainer.sanity_checking:
            self._report(numbers, self.global_step)

    def _report(self, figures: dict[str, float], step: int) -> None:
        """To the loggers, and to callbacks such as early stopping."""
        self.trainer.callback_metrics.update({name: torch.tensor(value) for name, value in figures.items()})
        for logger in self.loggers:
            logger.log_metrics(figures, step)

    def _from_all_devices(self, items: list[T]) -> list[T]:
        if self.trainer.world_size == 1:
            return items
        parts: list[list[T]] = [[] for _ in range(self.trainer.world_size)]
        torch.distributed.all_gather_object(parts, items)
        return [item for part in parts for item in part]
