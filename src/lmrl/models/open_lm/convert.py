"""Express OpenLM's weights, exactly, in a transformers class.

                        without qk_norm    with qk_norm
    norms with a bias   StableLM           StableLM with full-width query and key norms
    norms without       Llama              OLMoE with one expert

Llama and OLMoE have RMS norms. A LayerNorm without a bias is an RMS norm of its centred input, and the centring
folds into the linear maps that produce that input.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from transformers import LlamaForCausalLM, OlmoeForCausalLM, PreTrainedModel, StableLmForCausalLM

from lmrl.models.open_lm.params import NORMS, ROTARY_BASE, Architecture
from lmrl.models.open_lm.qk_norm import QkNormStableLmForCausalLM

NORM_EPS = 1e-5  # OpenLM's, for every kind of norm
END_OF_TEXT = 0  # in GPT-NeoX's tokenizer


def convert(weights: dict[str, Tensor], architecture: Architecture) -> PreTrainedModel:
    """The model that gives OpenLM's logits. It takes over the tensors, and changes some of them in place."""
    biased = "bias" in NORMS[architecture.norm]
    for name in architecture.norm_names:
        weights.setdefault(f"{name}.weight", torch.ones(architecture.width))
    if architecture.post_embed_norm:
        _fold_embedding_norm(weights, architecture)
    if architecture.positions == "llama_rotary":
        _separate_rotary_pairs(weights, architecture)
    if not biased and architecture.norm != "rms_norm":
        _fold_centring(weights, architecture)

    if biased:
        model_class = QkNormStableLmForCausalLM if architecture.qk_norm else StableLmForCausalLM
    else:
        model_class = OlmoeForCausalLM if architecture.qk_norm else LlamaForCausalLM
    config = model_class.config_class(
        **_config(architecture, biased),
        tie_word_embeddings=torch.equal(weights["tok_embeddings.weight"], weights["output.weight"]),
    )
    model, report = model_class.from_pretrained(
        None,
        config=config,
        state_dict=_rename(weights, architecture, biased),
        dtype=torch.float32,
        output_loading_info=True,
    )
    if any(report.values()):
        raise RuntimeError(f"OpenLM's weights do not fill this version of {model_class.__name__}: {report}")
    return model


def _fold_embedding_norm(weights: dict[str, Tensor], architecture: Architecture) -> None:
    """A norm straight after the embedding depends only on the token, so it can be applied to the table."""
    table, gain = weights["tok_embeddings.weight"], weights["post_embed_norm.weight"]
    weights["tok_embeddings.weight"] = (
        F.rms_norm(table, gain.shape, gain, NORM_EPS)
        if architecture.norm == "rms_norm"
        else F.layer_norm(table, gain.shape, gain, weights.get("post_embed_norm.bias"), NORM_EPS)
    )


def _separate_rotary_pairs(weights: dict[str, Tensor], architecture: Architecture) -> None:
    """`llama_rotary` turns neighbouring channels together; transformers pairs a head's first half with its second."""
    order = torch.arange(architecture.width).view(architecture.heads, -1, 2).transpose(1, 2).flatten()
    for name, weight in weights.items():
        if name.endswith("in_proj.weight"):
            for projection in weight.chunk(3)[:2]:
                projection.copy_(projection[order])
        elif ".q_norm." in name or ".k_norm." in name:
            weight.copy_(weight[order])


def _fold_centring(weights: dict[str, Tensor], architecture: Architecture) -> None:
    """Give every norm an input of mean zero, by centring the output of each map that writes to one."""
    for name, weight in weights.items():
        if name == "tok_embeddings.weight":
            weight -= weight.mean(1, keepdim=True)
        elif name.endswith(("out_proj.weight", "w3.weight")):
            weight -= weight.mean(0)
        elif name.endswith("in_proj.weight") and architecture.qk_norm:
            for projection in weight.chunk(3)[:2]:
                projection -= projection.mean(0)


def _config(architecture: Architecture, biased: bool) -> dict[str, Any]:
    # `head_rotary` turns a head's queries and keys by one angle at every position, which cancels in their product.
    rotates = architecture.positions in ("rotary", "llama_rotary")
    rope = {"rope_type": "default", "rope_theta": ROTARY_BASE}
    if biased:
        rope["partial_rotary_factor"] = float(rotates)
    elif not rotates:
        rope |= {"rope_type": "proportional", "partial_rotary_factor": 0.0}
    return {
        "vocab_size": architecture.vocab_size,
        "hidden_size": architecture.width,
        "intermediate_size": architecture.ffn_width,
        "num_hidden_layers": architecture.layers,
        "num_attention_heads": architecture.heads,
        "num_key_value_heads": architecture.heads,
        "max_position_embeddings": architecture.context,
        "rope_parameters": rope,
        "layer_norm_eps" if biased else "rms_norm_eps": NORM_EPS,
        "bos_token_id": END_OF_TEXT,
        "eos_token_id": END_OF_TEXT,
        "pad_token_id": None,
        **({"num_experts": 1, "num_experts_per_tok": 1} if architecture.qk_norm and not biased else {}),
    }


def _rename(weights: dict[str, Tensor], architecture: Architecture, biased: bool) -> dict[str, Tensor]:
    """The state dict under transformers' names."""
    state = {"model.embed_tokens.weight": weights["tok_embeddings.weight"], "lm_head.weight": weights["output.weight"]}
    norms = {"norm": "model.norm"}
    for layer in range(architecture.layers):
        old, new = f"layers.{layer}", f"model.layers.{layer}"
        for role, weight in zip("qkv", weights[f"{old}.attention.in_proj.weight"].chunk(3), strict=True):
            state[f"{new}.self_attn.{role}_proj.weight"] = weight
        state[f"{new}.self_attn.o_proj.weight"] = weights[f"{old}.attention.out_proj.weight"]

        gate_up, down = weights[f"{old}.feed_forward.w12.weight"], weights[f"{old}.feed_forward.w3.weight"]
        if architecture.qk_norm and not biased:
            state[f"{new}.mlp.experts.gate_up_proj"] = gate_up[None]
            state[f"{new}.mlp.experts.down_proj"] = down[None]
            state[f"{new}.mlp.gate.weight"] = torch.zeros(1, architecture.width)  # a softmax over one expert is 1
        else:
            state[f"{new}.mlp.gate_proj.weight"], state[f"{new}.mlp.up_proj.weight"] = gate_up.chunk(2)
            state[f"{new}.mlp.down_proj.weight"] = down

        norms[f"{old}.attention_norm"] = f"{new}.input_layernorm"
        norms[f"{old}.ffn_norm"] = f"{new}.post_attention_layernorm"
        for role in "qk" if architecture.qk_norm else "":
            norms[f"{old}.attention.{role}_norm"] = f"{new}.self_attn.{role}_{'layernorm' if biased else 'norm'}"

    parts = ("weight", "bias") if biased else ("weight",)
    return state | {f"{new}.{part}": weights[f"{old}.{part}"] for old, new in norms.items() for part in parts}
