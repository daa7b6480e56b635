"""Attention that is told how the tokens are laid out.

Given `as_mask(layout)` for an attention mask, a model hands each layer's queries, keys and values to the layout: a
prefix tree, the slots of a cache, or rows that share a source. Every other layer sees plain tokens. Given an ordinary
mask, the result is that of transformers' `sdpa`.
"""

from typing import Any, Protocol

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface, AttentionMaskInterface, PreTrainedModel
from transformers.integrations.sdpa_attention import create_position_bias_mask, sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

from lmrl.models.dropout import drop

NAME = "lmrl"


class Layout(Protocol):
    def attend(self, layer: nn.Module, query: Tensor, key: Tensor, value: Tensor, **options: Any) -> Tensor:
        """(batch, heads, tokens, width) in, and (batch, tokens, heads, width) out."""


def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    bias: Tensor | None = None,
    *,
    dropout_p: float = 0.0,
    scale: float | None = None,
    enable_gqa: bool = False,
    training: bool = False,
) -> Tensor:
    """torch's `scaled_dot_product_attention`, under an additive mask. Like it, this keeps the scores in fp32."""
    if not _fused_is_slow(query, dropout_p, training):
        return scaled_dot_product_attention(query, key, value, bias, dropout_p, scale=scale, enable_gqa=enable_gqa)
    if enable_gqa:
        key, value = (states.repeat_interleave(query.shape[1] // key.shape[1], 1) for states in (key, value))
    with torch.autocast("cpu", enabled=False):
        scores = (query.float() * (query.shape[-1] ** -0.5 if scale is None else scale)) @ key.float().mT
    weights = (scores if bias is None else scores + bias).softmax(-1).to(value.dtype)
    return (drop(weights, dropout_p) if dropout_p else weights) @ value


def _fused_is_slow(query: Tensor, dropout: float, training: bool) -> bool:
    """A CPU has no fused kernel with dropout, and a slow one for gradients in bf16.

    A reward's pass is not in training mode, so it rounds as the sampler did.
    """
    return query.is_cpu and bool(dropout or (training and torch.is_autocast_enabled("cpu")))


def use_layouts(model: PreTrainedModel) -> None:
    """Switch every part of the model to this attention. Some, such as T5's stacks, hold a config of their own."""
    for part in model.modules():
        if isinstance(part, PreTrainedModel):
            part.config._attn_implementation = NAME


def additive(visible: Tensor, dtype: torch.dtype) -> Tensor:
    """A boolean mask as the bias that attention adds. Made once, it saves each layer the conversion."""
    return torch.zeros(visible.shape, dtype=dtype, device=visible.device).masked_fill_(~visible, -torch.inf)


def as_mask(layout: Layout) -> Tensor:
    """An empty 4D mask that carries the layout. Transformers passes such a mask on untouched, and builds none."""
    mask = torch.empty(1, 1, 0, 0)
    mask.layout_of_tokens = layout  # type: ignore[attr-defined]
    return mask


def read_flat(model: PreTrainedModel, tokens: Tensor, positions: Tensor, layout: Layout) -> Tensor:
    """The logits of a causal model for one flat row of tokens, whose structure only the layout knows."""
    return model(tokens[None], position_ids=positions[None], attention_mask=as_mask(layout), use_cache=False).logits[0]


def _attend(
    layer: nn.Module, query: Tensor, key: Tensor, value: Tensor, attention_mask: Tensor | None, **kwargs: Any
) -> tuple[Tensor, None]:
    layout: Layout | None = getattr(attention_mask, "layout_of_tokens", None)
    grouped = query.shape[1] != key.shape[1]
    options = {"dropout_p": kwargs.get("dropout", 0.0), "scale": kwargs.get("scaling"), "enable_gqa": grouped}
    options["training"] = layer.training
    if layout is not None:
        return layout.attend(layer, query, key, value, **options), None
    if not _fused_is_slow(query, options["dropout_p"], layer.training):
        return sdpa_attention_forward(layer, query, key, value, attention_mask, **kwargs)
    positions, causal = kwargs.get("position_bias"), kwargs.get("is_causal")
    causal = query.shape[2] > 1 and (getattr(layer, "is_causal", True) if causal is None else causal)
    positions = query.new_zeros(()) if positions is None else positions
    bias = create_position_bias_mask(positions, attention_mask, causal, query, key)
    return attention(query, key, value, bias, **options).transpose(1, 2).contiguous(), None


AttentionInterface.register(NAME, _attend)
AttentionMaskInterface.register(NAME, sdpa_mask)
