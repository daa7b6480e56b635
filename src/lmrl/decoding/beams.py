"""Beam search, with transformers' rules for scoring, finishing and stopping."""

import math
from collections.abc import Sequence
from itertools import groupby

import torch
from torch import Tensor

from lmrl.decoding.rows import Request, Row
from lmrl.decoding.search import Search, check_finite

Candidate = tuple[float, int, int, float]
"""A total score, the row that it extends, the token, and the token's log-probability."""


class BeamSearch(Search):
    def advance(self, rows: Sequence[Row], logits: Tensor) -> list[Row]:
        # Enough candidates that a full set of beams goes on, even if every beam could end here.
        width = max(2, 1 + len(self.codec.end_tokens)) * self.options.num_beams
        logprobs = logits.log_softmax(1)
        best, tokens = self.steer(logprobs.clone() if self.logprobs else logprobs, rows).topk(
            min(width, logits.shape[1])
        )
        totals = best + torch.tensor([row.score for row in rows], device=best.device)[:, None]
        by_row = list(zip(totals.tolist(), tokens.tolist(), logprobs.gather(1, tokens).tolist(), strict=True))
        following = []
        for request, parents in groupby(range(len(rows)), key=lambda parent: rows[parent].request):
            candidates = [
                (total, parent, token, logprob)
                for parent in parents
                for total, token, logprob in zip(*by_row[parent], strict=True)
            ]
            candidates.sort(key=lambda candidate: -candidate[0])
            check_finite(candidates[0][0])
            following += self._extend(request, rows, [c for c in candidates[:width] if c[0] > -math.inf])
        return following

    def _extend(self, request: Request, rows: Sequence[Row], candidates: list[Candidate]) -> list[Row]:
        beams = self.options.num_beams
        running: list[Row] = []
        for rank, (total, parent, token, logprob) in enumerate(candidates):
            row = rows[parent]
            child = Row(request, row.samples, parent, [*row.tokens, token], [*row.logprobs, logprob], total)
            if not (reason := self.finish_reason(request, child.tokens)):
                running.append(child)
                if len(running) == beams:
                    break
            elif rank < beams:
                request.hypotheses.append((self._normalised(total, len(child.tokens)), child, reason))
        request.hypotheses = sorted(request.hypotheses, key=lambda hypothesis: -hypothesis[0])[:beams]
        if running and self._may_improve(request, running[0]):
            return running
        for sample in request.samples:  # Where the rules leave fewer hypotheses than were asked for, the last repeats.
            _, row, reason = request.hypotheses[min(sample, len(request.hypotheses) - 1)]
            request.completions[sample] = self.completion(row, reason)
        return []

    def _may_improve(self, request: Request, best: Row) -> bool:
        if len(request.hypotheses) < self.options.num_beams:
            return True
        if self.options.early_stopping is True:
            return False
        could_grow = self.options.early_stopping == "never" and self.options.length_penalty > 0
        length = request.limit if could_grow else len(best.tokens)
        return self._normalised(best.score, length) > request.hypotheses[-1][0]

    def _normalised(self, total: float, length: int) -> float:
        return total / length**self.options.length_penalty
