"""The distribution that a set of options makes of a model's logits. Sampler and trainer both take it from here."""

from collections.abc import Sequence

import torch
from torch import Tensor

from lmrl.decoding.options import Decoding
from lmrl.models.codec import Codec
from lmrl.models.head import Place


class SamplingDistribution:
    """In transformers' order: penalties, bans and forced tokens; then temperature; then top-k; then top-p."""

    def __init__(self, options: Decoding, codec: Codec) -> None:
        self.options, self.codec = options, codec
        forces = codec.forced_first is not None or codec.forced_last is not None
        bans = options.min_new_tokens or options.no_repeat_ngram_size or codec.banned
        self.constrained = bool(forces or bans or options.repetition_penalty != 1)

    def logits(self, logits: Tensor, places: Sequence[Place], rows: Tensor, tokens: Tensor) -> Tensor:
        """All of it at once, and differentiable, for scoring tokens that were drawn at these rows."""
        if self.constrained:
            logits = self.constrain(logits.clone(), places)
        return self.keep_nucleus(self.keep_top_k(self.temper(logits), rows, tokens), rows, tokens)

    def limit(self, prompt: list[int]) -> int:
        """The most new tokens that this prompt can get."""
        return min(self.options.max_new_tokens, self.codec.room(len(prompt)))

    def constrain(self, scores: Tensor, places: Sequence[Place]) -> Tensor:
        """Apply the rules that read what was written so far, in place."""
        options, codec = self.options, self.codec
        seen: list[tuple[int, int]] = []
        banned: list[tuple[int, int]] = []
        forced: dict[int, int] = {}
        for row, (prompt, written) in enumerate(places):
            banned += [(row, token) for token in codec.banned]
            if len(written) < options.min_new_tokens:
                banned += [(row, token) for token in codec.end_tokens]
            if options.no_repeat_ngram_size:
                banned += [(row, t) for t in _repeats(codec.lead(prompt) + written, options.no_repeat_ngram_size)]
            if options.repetition_penalty != 1:
                seen += [(row, token) for token in {*codec.lead(prompt), *written}]
            if codec.forced_first is not None and not written:
                forced[row] = codec.forced_first
            if codec.forced_last is not None and len(written) == self.limit(prompt) - 1:
                forced[row] = codec.forced_last
        if seen:
            at = tuple(torch.tensor(seen, device=scores.device).T)
            old = scores[at]
            scores[at] = torch.where(old < 0, old * options.repetition_penalty, old / options.repetition_penalty)
        if banned:
            scores[tuple(torch.tensor(banned, device=scores.device).T)] = -torch.inf
        if forced:
            scores[list(forced)] = -torch.inf
            scores[list(forced), list(forced.values())] = 0
        return scores

    def temper(self, logits: Tensor) -> Tensor:
        return logits if self.options.temperature in (0, 1) else logits / self.options.temperature

    def keep_top_k(self, logits: Tensor, *drawn: Tensor) -> Tensor:
        if not self.options.top_k or self.options.top_k >= logits.shape[1]:
            return logits
        return _cut_below(logits, logits.detach().topk(self.options.top_k, sorted=False).values.amin(1), *drawn)

    def keep_nucleus(self, logits: Tensor, *drawn: Tensor) -> Tensor:
        """Only scoring needs the edge of the nucleus. Sampling does without, by rejection."""
        if (top_p := self.options.nucleus) is None:
            return logits
        total, count = logits.detach().logsumexp(1, keepdim=True), 64
        while True:
            best = logits.detach().topk(min(count, logits.shape[1])).values
            reached = (best - total).exp().cumsum(1)
            if count >= logits.shape[1] or (reached[:, -1] >= top_p).all():
                last = (reached[:, :-1] < top_p).sum(1, keepdim=True)
                return _cut_below(logits, best.gather(1, last)[:, 0], *drawn)
            count *= 16


def _cut_below(logits: Tensor, floor: Tensor, *drawn: Tensor) -> Tensor:
    """Drop what is below each row's floor. The drawn (rows, tokens) stay, where rounding left them just outside."""
    dropped = logits < floor[:, None]
    if drawn:
        dropped[drawn] = False
    return logits.masked_fill(dropped, -torch.inf)


def _repeats(history: list[int], size: int) -> list[int]:
    """The tokens that would complete an n-gram which the history already holds."""
    if size == 1:
        return history
    stem = history[1 - size :]
    starts = (start for start, token in enumerate(history[: 1 - size]) if token == stem[0])
    return [history[start + size - 1] for start in starts if history[start : start + size - 1] == stem]
