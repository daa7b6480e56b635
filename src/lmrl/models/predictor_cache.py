"""A predictor's state between decoding steps, and its verdict on every candidate for the next token."""

from collections.abc import Sequence
from itertools import compress

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence

from lmrl.models.batching import pad
from lmrl.models.linear import FastLinear
from lmrl.models.predictor import Predictor

CANDIDATES_AT_ONCE = 2048
"""Few enough for their gates to stay in a CPU's cache. A GPU takes 16 times as many."""

Text = tuple[int, ...]


class PredictorCache:
    """States are found by their tokens, so nobody need say how rows were reordered, forked, dropped or replaced."""

    _rows: dict[Text, int]
    _states: Tensor
    """Hidden or cell, layer, row, width. Row 0 is always the empty text."""

    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor.eval()
        self._device: torch.device | None = None

    @torch.no_grad()
    def logprobs(self, prefixes: Sequence[list[int]], candidates: Tensor) -> Tensor:
        """log P(class | prefix + candidate). Shapes: (rows, k) in, and (rows, k, classes) out."""
        if candidates.device != self._device:
            self._move_to(candidates.device)
        prefixes = [prefix or [self.predictor.settings.vocabulary] for prefix in prefixes]  # A token that is not read
        tokens, real = pad(prefixes, candidates.device)
        texts = map(compress, prefixes, self.predictor.reads(tokens).tolist())
        counts = self.predictor.knows(candidates)
        if not self.predictor.settings.reads_repeats:
            seen = tokens.masked_fill(~real, -1).sort().values
            counts &= seen.gather(1, torch.searchsorted(seen, candidates).clamp_max(seen.shape[1] - 1)) != candidates
        with torch.autocast(candidates.device.type, enabled=False):
            hidden, cell = self._read(list(map(tuple, texts)))
            logits = self._try_all(candidates, hidden, cell)
            return self.predictor.soften(logits.where(counts[..., None], self.predictor.head(hidden[-1, :, None])))

    def _try_all(self, candidates: Tensor, hidden: Tensor, cell: Tensor) -> Tensor:
        """In chunks. A row's candidates share the recurrent half of every gate."""
        shared = torch.stack([layer(state) for layer, state in zip(self._from_state, hidden, strict=True)])
        most = CANDIDATES_AT_ONCE * (1 if candidates.is_cpu else 16)
        size = max(1, most // candidates.shape[1])
        groups = zip(candidates.split(size), shared.split(size, 1), cell.split(size, 1), strict=True)
        return torch.cat(
            [torch.cat([self._try(part, *state) for part in tokens.split(most, 1)], 1) for tokens, *state in groups]
        )

    def _try(self, candidates: Tensor, shared: Tensor, cells: Tensor) -> Tensor:
        """One step of the LSTM for each candidate, as `nn.LSTM` defines it."""
        outputs = candidates.clamp_max(self.predictor.settings.vocabulary - 1)
        for layer, recurrent, cell in zip(self._from_input, shared, cells, strict=True):
            write, keep, news, show = layer(outputs).add_(recurrent[:, None]).sigmoid_().chunk(4, -1)
            cell = (keep * cell[:, None]).addcmul_(write, news, value=2).sub_(write)
            outputs = cell.mul_(2).sigmoid_().mul_(2).sub_(1).mul_(show)
        return self.predictor.head(outputs)

    def _read(self, texts: list[Text]) -> Tensor:
        """The state after each text. One that extends a text of the last call reads only its last token."""
        known = [text if text in self._rows else text[:-1] if text[:-1] in self._rows else () for text in texts]
        states = self._states[:, :, [self._rows[text] for text in known]]
        unread = {row: list(text[len(known[row]) :]) for row, text in enumerate(texts) if text != known[row]}
        if unread:
            rows, rests = list(unread), list(unread.values())
            inputs = self.predictor.embed(pad(rests, states.device)[0])
            packed = pack_padded_sequence(inputs, list(map(len, rests)), batch_first=True, enforce_sorted=False)
            states[:, :, rows] = torch.stack(self.predictor.lstm(packed, tuple(states[:, :, rows]))[1])
        self._states = torch.cat([self._states[:, :, :1], states], dim=2)
        self._rows = {text: row for row, text in enumerate([(), *texts])}
        return states

    def _move_to(self, device: torch.device) -> None:
        """The first layer's half of the gates depends on the token alone, so it becomes a table."""
        lstm = self.predictor.to(device).lstm
        self._device, self._rows = device, {(): 0}
        self._states = torch.zeros(2, lstm.num_layers, 1, lstm.hidden_size, device=device)
        self._from_state = [_gates(weight, bias) for _, weight, _, bias in lstm.all_weights]
        first, *others = (_gates(weight, bias) for weight, _, bias, _ in lstm.all_weights)
        with torch.autocast(device.type, enabled=False):
            self._from_input = [nn.Embedding.from_pretrained(first(self.predictor.embedding.weight)), *others]


def _gates(weight: Tensor, bias: Tensor) -> nn.Module:
    """The third gate is doubled: tanh(x) = 2·sigmoid(2x) − 1, so that one sigmoid serves all four."""
    scale = torch.tensor([1, 1, 2, 1], device=bias.device).repeat_interleave(len(bias) // 4)
    layer = FastLinear(weight.shape[1], weight.shape[0], device="meta")
    layer.weight, layer.bias = nn.Parameter(weight * scale[:, None]), nn.Parameter(bias * scale)
    return layer
