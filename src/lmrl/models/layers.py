"""Faster layers, swapped into transformers' own models. Each has the same result, or the same distribution."""

from torch import nn
from transformers.activations import NewGELUActivation
from transformers.pytorch_utils import Conv1D

from lmrl.models.dropout import FastDropout
from lmrl.models.linear import FastConv1D, FastLinear

FASTER: dict[type, type] = {nn.Linear: FastLinear, Conv1D: FastConv1D, nn.Dropout: FastDropout}


def swap_layers(model: nn.Module) -> None:
    """Swap in place. No parameter or name changes, so the model saves and loads as before."""
    for name, layer in list(model.named_modules(remove_duplicate=False)):
        if type(layer) in FASTER:
            layer.__class__ = FASTER[type(layer)]
        elif type(layer) is NewGELUActivation:
            model.set_submodule(name, nn.GELU(approximate="tanh"))
