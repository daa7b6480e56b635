"""StableLM with OpenLM's `qk_norm`, for norms with a bias, which no class of transformers has at full width.

It has a `model_type` of its own, so transformers refuses a saved model until this module is imported, and never
loads it without the norms.
"""

from torch import Tensor, nn
from transformers import AutoConfig, AutoModelForCausalLM, StableLmConfig, StableLmForCausalLM


class LayerNormAcrossHeads(nn.LayerNorm):
    """One LayerNorm over all heads together. Shape: (batch, heads, tokens, head width)."""

    def forward(self, states: Tensor) -> Tensor:
        by_token = states.transpose(1, 2)
        return super().forward(by_token.flatten(2)).view(by_token.shape).transpose(1, 2)


class QkNormStableLmConfig(StableLmConfig):
    model_type = "open_lm_qk_norm"


class QkNormStableLmForCausalLM(StableLmForCausalLM):
    config_class = QkNormStableLmConfig

    def __init__(self, config: QkNormStableLmConfig) -> None:
        super().__init__(config)
        for layer in self.model.layers:
            layer.self_attn.qk_layernorm = True
            layer.self_attn.q_layernorm = LayerNormAcrossHeads(config.hidden_size, config.layer_norm_eps)
            layer.self_attn.k_layernorm = LayerNormAcrossHeads(config.hidden_size, config.layer_norm_eps)


AutoConfig.register(QkNormStableLmConfig.model_type, QkNormStableLmConfig)
AutoModelForCausalLM.register(QkNormStableLmConfig, QkNormStableLmForCausalLM)
