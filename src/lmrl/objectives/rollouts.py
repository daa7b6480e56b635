"""Samples from the policy, and their rewards."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import torch
from torch import Tensor

from lmrl.decoding.drafts import Drafter
from lmrl.decoding.loop import Prompt, decode
from lmrl.decoding.options import Decoding
from lmrl.decoding.rows import Completion
from lmrl.decoding.sampling import key_of
from lmrl.models.policy import Policy
from lmrl.objectives.base import Batch, Mean
from lmrl.rewards.base import Reward
from lmrl.rewards.weighted import rewards_and_parts

SAMPLES_SHOWN = 4


@dataclass(frozen=True)
class Samples:
    """One entry for each sample, prompt by prompt."""

    prompt_ids: list[list[int]]
    completions: list[Completion]

    @property
    def token_ids(self) -> list[list[int]]:
        return [completion.token_ids for completion in self.completions]

    @property
    def lengths(self) -> Tensor:
        return torch.tensor([len(completion.token_ids) for completion in self.completions], dtype=torch.long)

    @property
    def logprobs(self) -> Tensor:
        """The sampler's. Shape: (tokens,)."""
        return torch.tensor([logprob for completion in self.completions for logprob in completion.logprobs or ()])

    def only(self, chosen: Tensor) -> "Samples":
        flags = chosen.tolist()
        return Samples(list(compress(self.prompt_ids, flags)), list(compress(self.completions, flags)))


@dataclass(frozen=True)
class Rollouts(Samples):
    prompts: list[str]
    rewards: Tensor
    """Shape: (prompts, samples), in double precision."""
    parts: dict[str, list[float]]
    """Of a weighted sum."""

    def statistics(self) -> dict[str, Mean]:
        return {
            "reward": Mean.of(self.rewards),
            **{f"reward_{name}": Mean(sum(values), len(values)) for name, values in self.parts.items()},
            "reward_std": Mean.of(self.rewards.std(1, correction=0)),
            "length": Mean.of(self.lengths),
            "cut_off": Mean.of(torch.tensor([completion.cut_off for completion in self.completions])),
        }

    def rows(self) -> list[dict[str, Any]]:
        """For a logger's table: the first sample of the first few prompts."""
        firsts = range(0, self.rewards.numel(), self.rewards.shape[1])[:SAMPLES_SHOWN]
        rewards = self.rewards.flatten().tolist()
        return [
            {"prompt": self.prompts[i], "completion": self.completions[i].text, "reward": rewards[i]} for i in firsts
        ]


class RolloutSampler:
    """Draws as `options` say, and as nothing else does: a model's own `generation_config` is not read."""

    def __init__(self, options: Decoding, reward: Reward, seed: int) -> None:
        self.options, self.reward, self.seed = options, reward, seed
        self.drafter = Drafter()

    def __call__(self, policy: Policy, batch: Batch, step: int, rows: Sequence[int] | None = None) -> Rollouts:
        """Roll out these rows of the batch, or all. The samples depend on the seed, the step and the example."""
        rows = range(len(batch.indices)) if rows is None else rows
        keyed = [Prompt(batch.prompt_ids[row], key_of(self.seed, step, batch.indices[row])) for row in rows]
        groups = decode(policy, keyed, self.options, drafter=self.drafter, logprobs="sampler")
        completions = [completion for group in groups for completion in group]
        owners = [row for row in rows for _ in range(self.options.num_samples)]
        prompts = [batch.prompts[row] for row in owners]
        rewards, parts = rewards_and_parts(
            self.reward,
            list(prompts),
            [completion.text for completion in completions],
            {name: [column[row] for row in owners] for name, column in batch.columns.items()},
        )
        grouped = torch.tensor(rewards, dtype=torch.float64).view(len(rows), self.options.num_samples)
        return Rollouts([batch.prompt_ids[row] for row in owners], completions, prompts, grouped, parts)
