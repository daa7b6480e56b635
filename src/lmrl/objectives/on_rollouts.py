"""What REINFORCE and PPO share: samples of the policy, their baselines, and their KL to a reference."""

import copy
from dataclasses import InitVar, dataclass, replace
from typing import Any, Literal

import torch
from torch import Tensor

from lmrl.decoding.distribution import SamplingDistribution
from lmrl.decoding.drafts import Drafter
from lmrl.devices import has_other_devices
from lmrl.errors import UserError, require
from lmrl.losses.baselines import WITHIN_GROUP
from lmrl.losses.kl import kl_weight_factor
from lmrl.losses.policy_gradient import sum_by_sample
from lmrl.models.head import Reading, Scores
from lmrl.models.policy import Policy
from lmrl.models.reference import Reference
from lmrl.objectives.base import Batch, Mean, Outcome
from lmrl.objectives.rewarded import Rewarded
from lmrl.objectives.rollouts import Rollouts, RolloutSampler, Samples
from lmrl.rewards.base import Reward

Baseline = Literal["leave_one_out", "group_norm", "self_critical", "moving_average", "none"]
AVERAGE_MEMORY = 0.9


@dataclass(kw_only=True, eq=False, repr=False)
class OnRollouts(Rewarded):
    reward: InitVar[Reward | None]
    kl_weight: float = 0.0
    kl_target: float | None = None
    entropy_weight: float = 0.0

    def __post_init__(self, reward: Reward | None) -> None:
        if reward is None:
            raise UserError(f"loss={self.name} needs a reward. Add one, such as reward=plan or reward=rouge.")
        super().__post_init__()
        self.require_not_negative("kl_weight", "entropy_weight")
        require(
            self.kl_target is None or (self.kl_target > 0 and self.kl_weight > 0),
            "loss.kl_target must be above 0, and so must loss.kl_weight, which is where the adaptive weight starts.",
        )
        self.sample = RolloutSampler(self.rollout, reward, self.seed)
        self.reference: Reference | None = None
        self.average_return: float | None = None
        self.kl_scale = 1.0

    # State

    def end_warm_start(self, policy: Policy) -> None:
        if self.kl_weight:  # Outside the module tree, it is neither trained nor sharded.
            object.__setattr__(self, "reference", Reference(policy))

    def end_step(self, statistics: dict[str, float]) -> None:
        if (latest := statistics.get("return")) is not None:
            earlier = latest if self.average_return is None else self.average_return
            self.average_return = AVERAGE_MEMORY * earlier + (1 - AVERAGE_MEMORY) * latest
        if self.kl_target and "kl" in statistics:
            self.kl_scale *= kl_weight_factor(statistics["kl"], self.kl_target)
        if has_other_devices():  # A checkpoint holds one device's state, so none may have its own.
            self.sample.drafter = Drafter()

    def get_extra_state(self) -> dict[str, Any]:
        return {"average_return": self.average_return, "kl_scale": self.kl_scale, "drafts": self.sample.drafter.dump()}

    def set_extra_state(self, state: dict[str, Any]) -> None:
        self.average_return, self.kl_scale = state["average_return"], state["kl_scale"]
        self.sample.drafter = Drafter.load(state["drafts"])

    # The KL

    @property
    def beta(self) -> float:
        """The weight of the KL now."""
        return self.kl_weight * self.kl_scale

    @property
    def truncated(self) -> bool:
        return bool(self.rollout.top_k or self.rollout.nucleus)

    def untruncated(self, policy: Policy) -> SamplingDistribution:
        """The KL is taken before top-k and top-p, which would make it infinite."""
        return SamplingDistribution(replace(self.rollout, top_k=None, top_p=None), policy.codec)

    @torch.no_grad()
    def compare(self, policy: Policy, rollouts: Rollouts) -> tuple[Tensor, Tensor]:
        """Each token's log-ratio to the reference, and the reference's log-probability. Zeros without one."""
        own = rollouts.logprobs
        if not self.kl_weight:
            return torch.zeros_like(own), torch.zeros_like(own)
        assert self.reference is not None, "end_warm_start makes the reference"
        prompts, completions, whole = rollouts.prompt_ids, rollouts.token_ids, self.untruncated(policy)
        if self.truncated:
            own = policy.read(prompts, completions).score(whole).logprobs.cpu()
        earlier = self.reference(policy, prompts, completions, whole).cpu()
        return own - earlier, earlier

    # A step

    def returns(self, rollouts: Rollouts, log_ratios: Tensor, penalised: bool = True) -> tuple[Tensor, Outcome]:
        """Each sample's reward less its KL penalty, shaped as the rewards; and what there is to log of the samples."""
        kl = sum_by_sample(log_ratios, rollouts.lengths).view_as(rollouts.rewards)
        returns = rollouts.rewards - self.beta * kl if penalised else rollouts.rewards
        statistics = rollouts.statistics() | {"return": Mean.of(returns)}
        if self.kl_weight:
            statistics["kl"] = Mean.of(kl)
        if self.kl_target:
            statistics["kl_weight"] = Mean(self.beta, 1)
        return returns, Outcome(None, statistics, rollouts.rows())

    def advantages(self, returns: Tensor, policy: Policy, batch: Batch, step: int) -> tuple[Tensor, Outcome]:
        """The returns less their baseline, as one flat row; and the share of prompts that leaves with no signal."""
        if self.baseline in WITHIN_GROUP:
            returns = WITHIN_GROUP[self.baseline](returns)
        elif self.baseline == "self_critical":  # The reward of the greedy completion (Rennie et al. 2017).
            greedy = copy.copy(self.sample)
            greedy.options = replace(self.rollout, temperature=0, num_samples=1)
            returns = returns - greedy(policy, batch, step).rewards
        elif self.baseline == "moving_average":  # Of earlier steps alone, which keeps it unbiased.
            returns = returns - (self.average_return or 0.0)
        return returns.flatten(), Outcome(None, {"no_signal": Mean.of(~returns.any(1))})

    def read(self, policy: Policy, batch: Batch, samples: Samples) -> tuple[Reading | None, Outcome]:
        """In one pass: the reading of the samples, if there are any, and the mixed-in CE of the references."""
        prompts, completions, count = samples.prompt_ids, samples.token_ids, len(samples.completions)
        if not self.ce_weight:
            return policy.read(prompts, completions) if count else None, Outcome(None, {})
        reading = policy.read(prompts + batch.prompt_ids, completions + batch.completion_ids)
        mixed = self.ce.outcome(reading[count:], batch.totals.completion_tokens)
        assert mixed.loss is not None
        return reading[:count] if count else None, Outcome(self.ce_weight * mixed.loss, mixed.statistics)


def on_policy_statistics(scores: Scores, samples: Samples) -> dict[str, Mean]:
    """Of a pass that the weights have not moved before, since the samples were drawn."""
    return {
        "entropy": Mean.of(scores.entropy),
        "logprob_gap": Mean.of((scores.logprobs.cpu() - samples.logprobs).abs()),
    }


def added(*outcomes: Outcome) -> Outcome:
    losses = [outcome.loss for outcome in outcomes if outcome.loss is not None]
    return Outcome(
        torch.stack(losses).sum() if losses else None,
        {name: mean for outcome in outcomes for name, mean in outcome.statistics.items()},
        [row for outcome in outcomes for row in outcome.samples],
    )
