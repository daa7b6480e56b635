"""Greedy decoding and sampling. The samples of a prompt share one row until their tokens differ."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate

import numpy as np
import torch
from torch import Tensor

from lmrl.decoding.rows import Row
from lmrl.decoding.sampling import draw, fold
from lmrl.decoding.search import Search, check_finite

Choice = tuple[int, float, float]
"""A token, its score and its log-probability."""


class BranchSearch(Search):
    def advance(self, rows: Sequence[Row], logits: Tensor) -> list[Row]:
        choices = iter(self._choose(rows, logits))
        following: list[Row] = []
        for parent, row in enumerate(rows):
            by_sample = {sample: [next(choices) for _ in range(len(row.draft) + 1)] for sample in row.samples}
            following += self._branch(parent, row, by_sample)
        return following

    def _choose(self, rows: Sequence[Row], logits: Tensor) -> Iterator[Choice]:
        """A choice for each sample of each row, at its next position and after each token of its draft."""
        starts = accumulate((len(row.draft) + 1 for row in rows), initial=0)
        draws = [
            (start + guessed, row.request.key, sample, len(row.tokens) + guessed)
            for start, row in zip(starts, rows, strict=False)
            for sample in row.samples
            for guessed in range(len(row.draft) + 1)
        ]
        places, keys, samples, positions = np.array(draws, np.uint64).T
        at = torch.from_numpy(places.astype(np.int64)).to(logits.device)
        recorded = logits.log_softmax(1) if self.logprobs == "model" else None
        scores = self.steer(logits, rows)
        if self.options.greedy:
            best, tokens = (values[at] for values in scores.max(1))
        else:
            scores = self.distribution.keep_top_k(self.distribution.temper(scores))
            probs = scores.softmax(1)
            tokens = draw(probs, at, fold(fold(keys, samples), positions), self.options.nucleus)
            best = probs[at, tokens]
        if self.logprobs == "sampler":
            recorded = self.distribution.keep_nucleus(scores, at, tokens).log_softmax(1)
        logprobs = best if recorded is None else recorded[at, tokens]
        return zip(tokens.tolist(), best.tolist(), logprobs.tolist(), strict=True)

    def _branch(self, parent: int, row: Row, by_sample: dict[int, list[Choice]]) -> Iterator[Row]:
        """Follow the draft for as long as any sample agrees with it. The others fork off, or finish."""
        tokens, logprobs, samples = row.tokens, row.logprobs, row.samples
        for offset, guess in enumerate([*row.draft, None]):
            by_token = defaultdict(list)
            for sample in samples:
                by_token[by_sample[sample][offset][0]].append(sample)
            agreeing = None
            for token, group in by_token.items():
                _, score, logprob = by_sample[group[0]][offset]
                check_finite(score)
                child = Row(row.request, group, parent, [*tokens, token], [*logprobs, logprob])
                if reason := self.finish_reason(row.request, child.tokens):
                    row.request.completions |= dict.fromkeys(group, self.completion(child, reason))
                elif token == guess:
                    agreeing = child
                else:
                    yield child
            if agreeing is None:
                return
            tokens, logprobs, samples = agreeing.tokens, agreeing.logprobs, agreeing.samples
