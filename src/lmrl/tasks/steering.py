"""What steering gains and costs: how often samples have the attribute, how fluent they are, and how varied."""

import math
from collections.abc import Sequence
from functools import cached_property
from statistics import fmean
from typing import NamedTuple

from lmrl.decoding.fudge import FudgeProcessor
from lmrl.errors import require
from lmrl.metrics.distinct import distinct_ngrams
from lmrl.metrics.report import Figures
from lmrl.models.loading import ModelSpec
from lmrl.models.policy import Policy
from lmrl.objectives.rollouts import Samples
from lmrl.tasks.likelihood import negative_log_likelihoods, perplexity


class Measured(NamedTuple):
    """What one sample came to."""

    text: str
    has_attribute: bool | None
    nll: float
    tokens: int


class SteeringMetric:
    """The keys of `steering.*`.

    A sample has the attribute if the `predictor` finds `label` its likeliest class, or with `by_reward`, if its reward
    is above `threshold`. Perplexity is under `language_model`, or else under the generator itself, unsteered.
    """

    def __init__(
        self,
        language_model: str | None = None,
        threshold: float = 0.5,
        predictor: str | Sequence[str] | None = None,
        label: int | str | Sequence[int | str] | None = None,
        by_reward: bool = False,
    ) -> None:
        self.threshold, self._fudge = threshold, FudgeProcessor.load(predictor, label) if predictor else None
        self.judge = "predictor" if predictor else "reward" if by_reward else None
        self._spec = ModelSpec(language_model) if language_model else None
        require(not (self._spec and self._spec.seq2seq), "steering.language_model must be a causal model.")

    def measure(
        self, policy: Policy, prompts: list[str], samples: Samples, rewards: list[float] | None
    ) -> list[Measured]:
        """There is a prompt for each sample, and a reward if there are any."""
        texts = [completion.text for completion in samples.completions]
        verdicts: Sequence[bool | None] = [None] * len(texts)
        if self._fudge:
            self._fudge.require_vocabulary(policy.codec.tokenizer)
            pairs = zip(samples.prompt_ids, samples.token_ids, strict=True)
            verdicts = self._fudge.reached([policy.codec.lead(prompt) + written for prompt, written in pairs])
        elif rewards is not None:
            verdicts = [reward > self.threshold for reward in rewards]
        reader, contexts, tokens = policy, samples.prompt_ids, samples.token_ids
        if self._spec:
            reader = self._reader.to(policy.device)
            continued = not policy.model.config.is_encoder_decoder  # A source is not the start of its target.
            contexts, tokens = _encoded(reader, prompts if continued else [""] * len(texts), texts)
        return list(
            map(Measured, texts, verdicts, negative_log_likelihoods(reader, contexts, tokens), map(len, tokens))
        )

    def summarize(self, samples: Sequence[Measured]) -> Figures:
        figures: Figures = {}
        if self.judge:
            rate = 100 * fmean(bool(sample.has_attribute) for sample in samples)
            figures |= {"attribute_rate": rate, "attribute_judge": self.judge}
        if tokens := sum(sample.tokens for sample in samples):
            figures["sample_perplexity"] = perplexity(math.fsum(sample.nll for sample in samples) / tokens)
        return figures | distinct_ngrams(sample.text for sample in samples)

    @cached_property
    def _reader(self) -> Policy:
        assert self._spec is not None
        return self._spec.load().eval()


def _encoded(reader: Policy, prompts: list[str], texts: list[str]) -> tuple[list[list[int]], list[list[int]]]:
    """In the reader's own tokens, and with no end token: a sample may have been cut off."""
    contexts = reader.codec.encode_prompts(prompts)
    tokens = [ids[:-1] for ids in reader.codec.encode_completions(texts)]
    longest = max(len(context) + len(ids) for context, ids in zip(contexts, tokens, strict=True))
    require(
        longest <= reader.codec.context,
        f"A sample has {longest} tokens with its prompt, and steering.language_model reads {reader.codec.context}.",
    )
    return contexts, tokens
