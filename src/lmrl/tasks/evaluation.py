"""Held-out evaluation: the likelihood of the references, metrics on decoded text, and the reward of samples."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean, stdev
from typing import Any

import torch
from lightning.pytorch.utilities import rank_zero_only

from lmrl.data.collate import Batch
from lmrl.decoding.drafts import Drafter
from lmrl.decoding.fudge import plot_analyses
from lmrl.decoding.loop import Prompt, decode
from lmrl.decoding.options import Decoding
from lmrl.decoding.processors import Processor
from lmrl.decoding.rows import Completion
from lmrl.decoding.sampling import key_of
from lmrl.metrics.report import Figures, Metric, Table
from lmrl.models.linear import packed
from lmrl.models.policy import Policy
from lmrl.objectives.rollouts import RolloutSampler, Samples
from lmrl.rewards.base import compute_rewards
from lmrl.tasks.likelihood import negative_log_likelihoods, perplexity
from lmrl.tasks.results import Results
from lmrl.tasks.steering import Measured, SteeringMetric

REWARD_EXAMPLES = 256
"""The reward is sampled on at most this many examples, evenly spaced."""
_EVALUATION = -1  # The step in the keys of its samples, so that every evaluation draws the same noise.


@dataclass
class Record:
    """What one example came to."""

    index: int
    prompt: str
    columns: dict[str, Any]
    nll: float = 0.0
    tokens: int = 0
    samples: list[str] = field(default_factory=list)
    reward: float | None = None
    measured: list[Measured] = field(default_factory=list)


@dataclass
class Evaluator:
    """Without `decoding` nothing is decoded, as for plain text. Without `rollouts` there is no reward."""

    decoding: Decoding | None
    metrics: Sequence[Metric] = ()
    rollouts: RolloutSampler | None = None
    seed: int = 0
    steering: SteeringMetric | None = None
    processors: Sequence[Processor] = ()
    """They steer what is decoded, and not the rollouts."""
    _drafter: Drafter = field(default_factory=Drafter)

    @torch.no_grad()
    def run(self, policy: Policy, batch: Batch, split_size: int) -> list[Record]:
        records = [
            Record(index, batch.inputs[row], {name: column[row] for name, column in batch.columns.items()})
            for row, index in enumerate(batch.indices)
        ]
        with policy.without_dropout(), policy.remembering_prompts(), packed(policy):
            nlls = negative_log_likelihoods(policy, batch.prompt_ids, batch.completion_ids)
            for record, nll, completion in zip(records, nlls, batch.completion_ids, strict=True):
                record.nll, record.tokens = nll, len(completion)
            if self.decoding:
                keys = (key_of(self.seed, _EVALUATION, index) for index in batch.indices)
                prompts = map(Prompt, batch.prompt_ids, keys, batch.indices)
                groups = list(decode(policy, prompts, self.decoding, processors=self.processors, drafter=self._drafter))
                for record, group in zip(records, groups, strict=True):
                    record.samples = [completion.text for completion in group]
                if self.steering:
                    self._measure(self.steering, policy, batch, groups, records)
            if self.rollouts and records[0].reward is None:
                share = min(1, REWARD_EXAMPLES / split_size)
                rows = [row for row, i in enumerate(batch.indices) if int((i + 1) * share) > int(i * share)]
                rewards = self.rollouts(policy, batch, _EVALUATION, rows).rewards.mean(1).tolist() if rows else []
                for row, reward in zip(rows, rewards, strict=True):
                    records[row].reward = reward
        return records

    def _measure(
        self,
        steering: SteeringMetric,
        policy: Policy,
        batch: Batch,
        groups: list[list[Completion]],
        records: list[Record],
    ) -> None:
        """Where rollouts would be drawn as these samples were, the samples' rewards also stand for theirs."""
        size = len(groups[0])
        owners = [row for row in range(len(batch)) for _ in range(size)]
        prompts = [batch.prompts[row] for row in owners]
        samples = Samples([batch.prompt_ids[row] for row in owners], [one for group in groups for one in group])
        rewards = None
        if self.rollouts:
            columns = {name: [column[row] for row in owners] for name, column in batch.columns.items()}
            texts = [completion.text for completion in samples.completions]
            rewards = compute_rewards(self.rollouts.reward, list(prompts), texts, columns)
        measured = steering.measure(policy, prompts, samples, rewards)
        for start, record in zip(range(0, len(owners), size), records, strict=True):
            record.measured = measured[start : start + size]
            if rewards and self.rollouts and self.rollouts.options == self.decoding:
                record.reward = fmean(rewards[start : start + size])

    def summarize(self, records: list[Record]) -> Results:
        """The figures of a whole split, from the records of all devices."""
        figures: Figures = {}
        tables: list[Table] = []
        if rewards := [record.reward for record in records if record.reward is not None]:
            figures["reward"] = fmean(rewards)
            figures["reward_stderr"] = stdev(rewards) / math.sqrt(len(rewards)) if len(rewards) > 1 else 0.0
        for metric in self.metrics:
            columns = {name: [record.columns[name] for record in records] for name in records[0].columns}
            report = metric([record.samples for record in records], columns.pop("references"), columns)
            figures |= report.figures
            tables += report.tables
        if self.steering:
            figures |= self.steering.summarize([sample for record in records for sample in record.measured])
            rank_zero_only(plot_analyses)(self.processors)
        if tokens := sum(record.tokens for record in records):
            loss = math.fsum(record.nll for record in records) / tokens
            figures |= {"loss": loss, "perplexity": perplexity(loss)}
        return Results(figures | {"examples": len(records)}, tables, _predictions(records))

    def figure_names(self, has_completions: bool) -> list[str]:
        """The numbers that `summarize` will give, known before anything is evaluated."""
        text = "0.Go<home>"  # Every metric can read it.
        samples = [text] * (self.decoding.num_samples if self.decoding else 0)
        record = Record(0, "", {"references": [text]}, 0.0, has_completions, samples, 0.0 if self.rollouts else None)
        record.measured = [Measured(text, True, 0.0, 1)]
        return [name for name, value in self.summarize([record]).figures.items() if not isinstance(value, str)]


def _predictions(records: Sequence[Record]) -> list[dict[str, Any]]:
    """Each row has the same columns, or a reader would miss some of the references."""
    if not any(record.samples for record in records):
        return []
    rows = []
    for record in records:
        references = record.columns.get("references") or [None]
        row = {"prompt": record.prompt, "reference": references[0], "completion": record.samples[0]}
        rows.append(row | {"references": references, "samples": record.samples})
    lone = [name for name in ("references", "samples") if all(len(row[name]) == 1 for row in rows)]
    return [{name: row[name] for name in row if name not in lone} for row in rows]
