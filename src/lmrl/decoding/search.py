"""What every way of choosing tokens shares: the scores to choose by, and when a row has finished."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Literal

from torch import Tensor

from lmrl.decoding.distribution import SamplingDistribution
from lmrl.decoding.options import Decoding
from lmrl.decoding.processors import Processor, apply_processors
from lmrl.decoding.rows import Completion, FinishReason, Request, Row
from lmrl.errors import require
from lmrl.models.codec import Codec
from lmrl.models.head import Place

Logprobs = Literal["model", "sampler"] | None
"""Which log-probabilities to record: the model's own, or those of the distribution that a token was drawn from."""


class Search(ABC):
    def __init__(self, options: Decoding, codec: Codec, processors: Sequence[Processor], logprobs: Logprobs) -> None:
        self.options, self.codec, self.processors, self.logprobs = options, codec, processors, logprobs
        self.distribution = SamplingDistribution(options, codec)
        self._stop_span = max((len(stop.encode()) for stop in options.stop), default=0)

    @abstractmethod
    def advance(self, rows: Sequence[Row], logits: Tensor) -> list[Row]:
        """The next step's rows. There is one row of logits for each row and for each token of its draft."""

    def steer(self, scores: Tensor, rows: Sequence[Row]) -> Tensor:
        """The scores after the options' own rules and the user's processors. It may change them in place."""
        if self.distribution.constrained:
            places = [
                Place(row.request.prompt, row.tokens + row.draft[:guessed])
                for row in rows
                for guessed in range(len(row.draft) + 1)
            ]
            scores = self.distribution.constrain(scores, places)
        if self.processors:
            scores = apply_processors(self.processors, scores, rows, self.codec, self.options.num_beams)
        return scores

    def finish_reason(self, request: Request, tokens: list[int]) -> FinishReason | None:
        at_limit = len(tokens) == request.limit
        if tokens[-1] in self.codec.end_tokens and not (at_limit and self.codec.forced_last is not None):
            return "eos"
        if self._stop_span and self._holds_stop(tokens[-self._stop_span - 1 :]) and self._holds_stop(tokens):
            return "stop"
        if at_limit:
            return "length" if request.limit == self.options.max_new_tokens else "context"
        return None

    def completion(self, row: Row, reason: FinishReason) -> Completion:
        text = before_stop(self.codec.decode(row.tokens), self.options.stop)
        return Completion(text, list(row.tokens), reason, list(row.logprobs) if self.logprobs else None)

    def _holds_stop(self, tokens: list[int]) -> bool:
        text = self.codec.decode(tokens)
        return any(stop in text for stop in self.options.stop)


def before_stop(text: str, stops: Iterable[str]) -> str:
    return text[: min((text.index(stop) for stop in stops if stop in text), default=None)]


def check_finite(score: float) -> None:
    """Refuse to go on from a best score that is NaN or infinite, rather than write an arbitrary token."""
    require(
        math.isfinite(score),
        "No token can be chosen: the model's logits are NaN (if it was in training, lower optimizer.lr), "
        "or the decoding options and processors rule out every token.",
    )
