"""A predictor's data from the generator's own samples, each labelled by whether its reward is above a threshold."""

import logging
from statistics import fmean
from typing import NamedTuple

from datasets import Dataset

from lmrl.data.cache import digest
from lmrl.data.labels import Labelled, labelled_table
from lmrl.data.module import TextDataModule
from lmrl.errors import require
from lmrl.models.linear import packed
from lmrl.models.policy import Policy
from lmrl.objectives.rollouts import RolloutSampler

log = logging.getLogger(__name__)

CLASSES = ("low", "high")


class _Sample(NamedTuple):
    text: str
    tokens: list[int]
    reward: float


def label_own_samples(
    generator: Policy, prompts: TextDataModule, sampler: RolloutSampler, threshold: float | None
) -> tuple[dict[str, Dataset], float]:
    """The samples of each split, and the threshold. By default that is the mean reward of the first split."""
    with packed(generator):
        drawn = {split: _draw(generator, prompts, sampler, split) for split in prompts.splits}
    rewards = [sample.reward for sample in next(iter(drawn.values()))]
    threshold = fmean(rewards) if threshold is None else threshold
    require(
        "train" not in drawn or min(rewards) <= threshold < max(rewards),
        f"The samples' rewards run from {min(rewards):g} to {max(rewards):g}, so data.threshold={threshold:g} leaves "
        "only one class. Set a threshold between those, or a reward that tells samples apart.",
    )
    log.info("A sample's class is 'high' if its reward is above %g, and otherwise 'low'.", threshold)
    labelled = {
        split: [Labelled(text, CLASSES[reward > threshold], "A sample", tokens) for text, tokens, reward in samples]
        for split, samples in drawn.items()
    }
    return {split: labelled_table(digest(rows), rows) for split, rows in labelled.items()}, threshold


def _draw(generator: Policy, prompts: TextDataModule, sampler: RolloutSampler, split: str) -> list[_Sample]:
    """As the predictor will see them: a causal model's with their prompts, and a seq2seq model's without."""
    samples, total = [], len(prompts.splits[split]) * sampler.options.num_samples
    for batch in prompts.eval_dataloader(split):
        rollouts = sampler(generator, batch, step=0)
        rewards = rollouts.rewards.flatten().tolist()
        for prompt, written, reward in zip(rollouts.prompt_ids, rollouts.token_ids, rewards, strict=True):
            tokens = generator.codec.lead(prompt) + written
            samples.append(_Sample(generator.codec.tokenizer.decode(tokens, skip_special_tokens=True), tokens, reward))
        log.info("Drew and labelled %d of %d %s samples.", len(samples), total, split)
    return samples
