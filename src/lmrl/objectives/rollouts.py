"""Samples from the policy, and their rewards."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from lmrl.decoding.drafts import Drafter
from lmrl.decoding.loop import Prompt, decode
from lmrl.decoding.options import Decoding
from lmrl.decoding.rows import Completion
from lmrl.decoding.sampling import key_of
from lmrl.models.policy import Policy
from lmrl.objectives.base import Batch
from lmrl.rewards.base import Reward, compute_rewards


@dataclass(frozen=True)
class Rollouts:
    """One entry for each sample, prompt by prompt."""

    prompt_ids: list[list[int]]
    completions: list[Completion]
    rewards: Tensor
    """Shape: (prompts, samples), in double precision."""

    @property
    def token_ids(self) -> list[list[int]]:
        return [completion.token_ids for completion in self.completions]

    @property
    def lengths(self) -> Tensor:
        return torch.tensor([len(completion.token_ids) for completion in self.completions])

    @property
    def logprobs(self) -> Tensor:
        """The sampler's. Shape: (tokens,)."""
        return torch.tensor([logprob for completion in self.completions for logprob in completion.logprobs or ()])


class RolloutSampler:
    """Draws as `options` say, and as nothing else does: a model's own `generation_config` is not read."""

    def __init__(self, options: Decoding, reward: Reward, seed: int) -> None:
        self.options, self.reward, self.seed = options, reward, seed
        self._drafter = Drafter()

    def __call__(self, policy: Policy, batch: Batch, step: int, rows: Sequence[int] | None = None) -> Rollouts:
        """Roll out these rows of the batch, or all. The samples depend on the seed, the step and the example."""
        rows = range(len(batch.indices)) if rows is None else rows
        prompts = [Prompt(batch.prompt_ids[row], key_of(self.seed, step, batch.indices[row])) for row in rows]
        groups = decode(policy, prompts, self.options, drafter=self._drafter, logprobs="sampler")
        completions = [completion for group in groups for completion in group]
        owners = [row for row in rows for _ in range(self.options.num_samples)]
        rewards = compute_rewards(
            self.reward,
            [batch.prompts[row] for row in owners],
            [completion.text for completion in completions],
            {name: [column[row] for row in owners] for name, column in batch.columns.items()},
        )
        grouped = torch.tensor(rewards, dtype=torch.float64).view(len(rows), self.options.num_samples)
        return Rollouts([batch.prompt_ids[row] for row in owners], completions, grouped)
