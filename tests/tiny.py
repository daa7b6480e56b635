"""Tiny random models and a byte-level tokenizer, made offline."""

from pathlib import Path

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from tokenizers.processors import TemplateProcessing
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM, PreTrainedTokenizerFast

import lmrl.models.open_lm_qk_norm  # noqa: F401  (registers its model type)
from lmrl.models.loading import make_policy

torch.set_num_threads(1)

PAD, EOS, VOCAB, CONTEXT = 0, 1, 258, 512

_DECODER = {
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "max_position_embeddings": CONTEXT,
}
_GROUPED = _DECODER | {"num_key_value_heads": 2}
_T5 = {"d_model": 32, "d_kv": 8, "d_ff": 48, "num_layers": 2, "num_heads": 4, "decoder_start_token_id": PAD}
_BART = {
    "d_model": 32,
    "max_position_embeddings": CONTEXT,
    "decoder_start_token_id": PAD,
    "forced_eos_token_id": None,
    **{f"{side}_layers": 2 for side in ("encoder", "decoder")},
    **{f"{side}_attention_heads": 4 for side in ("encoder", "decoder")},
    **{f"{side}_ffn_dim": 48 for side in ("encoder", "decoder")},
}
FAST_CAUSAL = {
    "gpt2": {"n_embd": 32, "n_layer": 2, "n_head": 4, "n_positions": CONTEXT},
    "gpt_neox": _DECODER,
    "llama": _GROUPED,
    "mistral": _GROUPED | {"sliding_window": None},
    "olmo": _GROUPED,
    "olmo2": _GROUPED,
    "olmoe": _GROUPED | {"num_experts": 3, "num_experts_per_tok": 2},
    "open_lm_qk_norm": _DECODER | {"num_key_value_heads": 4},
    "phi": _DECODER,
    "qwen2": _GROUPED,
    "qwen3": _GROUPED | {"head_dim": 16},
    "stablelm": _GROUPED,
}
PLAIN_CAUSAL = {
    "bloom": {"hidden_size": 32, "n_layer": 2, "n_head": 4},
    "gemma2": _GROUPED | {"head_dim": 8, "sliding_window": 4, "final_logit_softcapping": 5.0},
    "mamba": {"hidden_size": 32, "num_hidden_layers": 2, "state_size": 4},
    "opt": {"hidden_size": 32, "ffn_dim": 48, "num_hidden_layers": 2, "num_attention_heads": 4},
    "sliding_mistral": _GROUPED | {"model_type": "mistral", "sliding_window": 4},
}
FAST_SEQ2SEQ = {
    "bart": _BART | {"decoder_start_token_id": EOS},
    "marian": _BART,
    "mbart": _BART | {"decoder_start_token_id": EOS},
    "mt5": _T5,
    "pegasus": _BART,
    "t5": _T5,
}
PLAIN_SEQ2SEQ = {"blenderbot-small": _BART}
CAUSAL = FAST_CAUSAL | PLAIN_CAUSAL
SEQ2SEQ = FAST_SEQ2SEQ | PLAIN_SEQ2SEQ
FAMILIES = CAUSAL | SEQ2SEQ


def tiny_tokenizer(seq2seq=False):
    """A pad token, an end token and the 256 bytes. For a seq2seq model, it ends each text with the end token."""
    tokens = ["<pad>", "</s>", *sorted(pre_tokenizers.ByteLevel.alphabet())]
    tokenizer = Tokenizer(models.BPE({token: index for index, token in enumerate(tokens)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    if seq2seq:
        tokenizer.post_processor = TemplateProcessing(single="$A </s>", special_tokens=[("</s>", EOS)])
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="<pad>", eos_token="</s>")


def tiny_model(family, seed=0, **config):
    """An untouched transformers model in eval mode, whose weights are large enough to give it opinions."""
    tokens = {"vocab_size": VOCAB, "pad_token_id": PAD, "bos_token_id": EOS, "eos_token_id": EOS}
    settings = AutoConfig.for_model(**{"model_type": family} | tokens | FAMILIES[family] | config)
    with torch.random.fork_rng(), torch.no_grad():
        torch.manual_seed(seed)
        model = (AutoModelForSeq2SeqLM if family in SEQ2SEQ else AutoModelForCausalLM).from_config(settings)
        for weight in model.parameters():
            if weight.requires_grad and weight.ndim > 1:
                weight.normal_(std=0.3)
            elif weight.requires_grad:
                weight.add_(torch.randn_like(weight), alpha=0.1)
        if hasattr(model, "final_logits_bias"):
            model.final_logits_bias.normal_(std=0.3)
    return model.eval()


def tiny_policy(family="gpt2", **config):
    return make_policy(tiny_model(family, **config), tiny_tokenizer(family in SEQ2SEQ))


def save_tiny(family, folder, **config) -> Path:
    """A folder with a model and its tokenizer, for `model.name=`."""
    tiny_model(family, **config).save_pretrained(folder)
    tiny_tokenizer(family in SEQ2SEQ).save_pretrained(folder)
    return Path(folder)
