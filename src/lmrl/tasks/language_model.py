"""The LightningModule of causal and encoder-decoder models. The policy hides which it has, the objective which loss."""

import logging
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from torch import nn

from lmrl.data.collate import Batch
from lmrl.data.module import TextDataModule
from lmrl.errors import require
from lmrl.models.policy import Policy
from lmrl.models.usage import Usage
from lmrl.objectives.base import Objective, Update
from lmrl.tasks.base import Task
from lmrl.tasks.evaluation import Evaluator, Record
from lmrl.tasks.likelihood import perplexity
from lmrl.tasks.optimization import Optimization
from lmrl.tasks.results import Results

log = logging.getLogger(__name__)


class LanguageModelTask(Task):
    data: TextDataModule
    monitored = ("attribute_rate", "plan_accuracy", "bleu", "rouge2", "reward", "loss")

    def __init__(
        self,
        policy: Policy,
        objective: Objective,
        evaluator: Evaluator,
        usage: Usage | None = None,
        optimization: Optimization | None = None,
    ) -> None:
        super().__init__(optimization)
        objective.attach(policy)
        self.policy, self.objective, self.evaluator = policy.train(), objective, evaluator
        self.usage, self.warm_start_steps = usage or Usage(), objective.warm_start_steps

    @property
    def model(self) -> nn.Module:  # type: ignore[override]
        return self.policy.model

    # Training

    def updates(self, batches: Sequence[Batch]) -> Iterable[Update]:
        return self.objective.updates(self.policy, batches, self.global_step)

    def embeddings(self) -> set[nn.Parameter]:
        return {self.policy.model.get_input_embeddings().weight, self.policy.model.get_output_embeddings().weight}

    def rate(self, step: int) -> float:
        """The warm start and the steps after it each run through the whole schedule."""
        schedule, steps = self.optimization.schedule, self.trainer.max_steps
        warm_steps, peak = min(self.warm_start_steps, steps), self.trainer.optimizers[0].defaults["lr"]
        if step < warm_steps:
            return schedule.factor(step, warm_steps, self.current_epoch) * (self.objective.warm_start_lr or peak) / peak
        return schedule.factor(step - warm_steps, steps - warm_steps, self.current_epoch)

    def on_train_start(self) -> None:
        super().on_train_start()
        if (steps := self.trainer.max_steps) <= self.warm_start_steps:
            message = "All %d steps lie within loss.warm_start_steps=%d, so none learns from the reward. %s"
            log.warning(message, steps, self.warm_start_steps, "Lower it, or raise trainer.max_steps.")

    def on_train_batch_start(self, batches: Sequence[Batch], batch_idx: int) -> None:
        if self.global_step != self.warm_start_steps:
            return
        with self.parallel.editing():
            if self.warm_start_steps:
                self.trainer.optimizers[0].state.clear()  # Adam's moments have the scale of the other loss.
                if "test" in self.data.splits:
                    self.test_as("warm_start")
            self.objective.end_warm_start(self.policy)

    def end_step(self, statistics: dict[str, float]) -> None:
        self.objective.end_step(statistics)
        if "nll" in statistics:
            statistics["perplexity"] = perplexity(statistics.pop("nll"))

    # Evaluation

    def evaluate(self, batch: Batch, split: str) -> list[Record]:
        return self.evaluator.run(self.policy, batch, len(self.data.splits[split]))

    def summarize(self, records: list[Record], split: str) -> Results:
        results = self.evaluator.summarize(records)
        results.figures["examples"] = self.data.count_examples(split, [record.index for record in records])
        return results

    def figure_names(self) -> list[str]:
        return self.evaluator.figure_names(self.data.kind != "prompts")

    # Storage

    def save_model(self, folder: Path, weights: bool = True) -> None:
        """A folder that plain transformers loads."""
        if weights:
            self.policy.save_pretrained(folder)
        else:
            self.policy.model.config.save_pretrained(folder)
            self.policy.model.generation_config.save_pretrained(folder)
        self.policy.codec.tokenizer.save_pretrained(folder)
        self.usage.save(folder)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_save_checkpoint(checkpoint)
        if isinstance(reference := getattr(self.objective, "reference", None), nn.Module):
            checkpoint["reference"] = reference.state_dict()

    def restore(self, checkpoint: dict[str, Any]) -> None:
        if checkpoint["global_step"] > self.warm_start_steps:
            self.objective.end_warm_start(self.policy)
        super().restore(checkpoint)
        if isinstance(reference := getattr(self.objective, "reference", None), nn.Module):
            require("reference" in checkpoint, "The checkpoint holds no reference model. Start from it by model.name=.")
            reference.load_state_dict(checkpoint["reference"])
