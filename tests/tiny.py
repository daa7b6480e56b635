"""Tiny random models and a byte-level tokenizer, made offline."""

from pathlib import Path

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from tokenizers.processors import TemplateProcessing
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM, PreTrainedTokenizerFast

import lmrl.models.open_lm.qk_norm  # noqa: F401  (registers its model type)
from lmrl.decoding.loop import Prompt, decode
from lmrl.decoding.options import Decoding
from lmrl.decoding.sampling import key_of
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
    "gpt_neo": {"hidden_size": 32, "num_layers": 2, "num_heads": 4, "attention_types": [[["global", "local"], 1]]},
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
        if family == "t5":  # It scales its last states down by √width.
            model.decoder.final_layer_norm.weight.mul_(settings.d_model**0.5)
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


def tiny_pair(family, ends_early=False, **config):
    """A policy, and an untouched copy of its model. With `ends_early`, about one token in seven is the end token."""

    def favour_the_end(head, inputs, logits):
        return logits.index_copy(-1, torch.tensor([EOS]), logits[..., 2:42].amax(-1, keepdim=True) * 1.05)

    policy, plain = tiny_policy(family, **config), tiny_model(family, **config)
    if ends_early:
        for model in (policy.model, plain):
            model.get_output_embeddings().register_forward_hook(favour_the_end)
    return policy, plain


def plain_logits(model, prompt, completion):
    """The logits before each token of the completion, from one pass of transformers over this pair alone."""
    if model.config.is_encoder_decoder:
        written = torch.tensor([[model.config.decoder_start_token_id, *completion[:-1]]])
        return model(torch.tensor([prompt]), decoder_input_ids=written).logits[0]
    return model(torch.tensor([prompt + completion[:-1]])).logits[0, len(prompt) - 1 :]


def plain_generate(model, prompt, num_samples=1, **options):
    """The new tokens of transformers' greedy or beam search on this prompt alone, up to the end token."""
    ids = torch.tensor([prompt])
    rows = model.generate(
        ids, attention_mask=torch.ones_like(ids), do_sample=False, num_return_sequences=num_samples, **options
    )
    end = model.config.eos_token_id
    rows = rows[:, 1 if model.config.is_encoder_decoder else len(prompt) :].tolist()
    return [row[: row.index(end) + 1] if end in row else row for row in rows]


def decoded(policy, prompts, *, seed=0, **settings):
    """Each prompt's completions. The settings are the keys of `Decoding` and the keywords of `decode`."""
    options = Decoding(**{key: settings.pop(key) for key in list(settings) if hasattr(Decoding, key)})
    keyed = (Prompt(ids, key_of(seed, number)) for number, ids in enumerate(prompts))
    return list(decode(policy, keyed, options, **settings))


def written(policy, prompts, **settings):
    """The same, as tokens."""
    return [[completion.token_ids for completion in group] for group in decoded(policy, prompts, **settings)]


def random_prompts(*lengths, vocabulary=VOCAB):
    generator = torch.Generator().manual_seed(0)
    return [torch.randint(EOS + 1, vocabulary, (length,), generator=generator).tolist() for length in lengths]
