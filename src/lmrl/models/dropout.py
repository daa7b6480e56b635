"""Dropout that is quick on a CPU, where torch draws one number at a time, on one thread."""

import numpy as np
import torch
from torch import Tensor, nn

_LEVELS = 2**16


def drop(values: Tensor, rate: float) -> Tensor:
    """From 16 random bits for each value, seeded from torch's generator. The scale keeps the mean exact."""
    dropped = min(round(rate * _LEVELS), _LEVELS - 1)
    bits = np.random.SFC64(int(torch.randint(2**62, ()))).random_raw(-(-values.numel() // 4))
    kept = (bits.view(np.uint16)[: values.numel()] >= dropped).view(np.uint8)
    return (values * torch.from_numpy(kept).view(values.shape)).mul_(_LEVELS / (_LEVELS - dropped))


class FastDropout(nn.Dropout):
    def forward(self, values: Tensor) -> Tensor:
        if not (self.training and self.p):
            return values
        return drop(values, self.p) if values.is_cpu and self.p < 1 else super().forward(values)
