"""Work out an OpenLM model's architecture: the options from `params.txt`, the sizes from the weights."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from lmrl.errors import UserError, require

ROTARY_BASE = 10_000.0

# What each kind of norm learns.
NORMS = {
    "default_layer_norm": ("weight", "bias"),
    "lp_layer_norm": ("weight", "bias"),
    "gain_only_layer_norm": ("weight",),
    "gain_only_lp_layer_norm": ("weight",),
    "no_wb_layer_norm": (),
    "rms_norm": ("weight",),
}
POSITIONS = ("rotary", "head_rotary", "llama_rotary", "none")
FEED_FORWARDS = ("swiglu", "swiglu_torch")
SOFTMAX_ATTENTIONS = ("auto", "torch_attn", "xformers_attn", "xformers_attn_variable_length")

# What a run used if it is older than the option, or if only a model config can set it.
DEFAULTS = {
    "model": "",
    "model_norm": "default_layer_norm",
    "qk_norm": "False",
    "post_embed_norm": "False",
    "ffn_type": "swiglu",
    "attn_name": "auto",
    "moe_freq": "0",
    "hf_model": "None",
    "seq_len": "2048",
}


@dataclass(frozen=True)
class Architecture:
    vocab_size: int
    width: int
    ffn_width: int
    layers: int
    heads: int
    context: int
    norm: str
    qk_norm: bool
    post_embed_norm: bool
    positions: str

    @property
    def norm_names(self) -> list[str]:
        """Every norm of the model, as OpenLM names it."""
        in_layer = ["attention_norm", "ffn_norm"] + (["attention.q_norm", "attention.k_norm"] if self.qk_norm else [])
        outside = ["norm"] + (["post_embed_norm"] if self.post_embed_norm else [])
        return outside + [f"layers.{layer}.{name}" for layer in range(self.layers) for name in in_layer]

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The name and shape of every tensor that OpenLM saves for such a model."""
        in_layer: dict[str, tuple[int, ...]] = {
            "attention.in_proj.weight": (3 * self.width, self.width),
            "attention.out_proj.weight": (self.width, self.width),
            "feed_forward.w12.weight": (2 * self.ffn_width, self.width),
            "feed_forward.w3.weight": (self.width, self.ffn_width),
        }
        if self.positions in ("rotary", "head_rotary"):
            in_layer["attention.pos_embed.inv_freq"] = (self.width // self.heads // 2,)
        return {
            "tok_embeddings.weight": (self.vocab_size, self.width),
            "output.weight": (self.vocab_size, self.width),
            **{f"layers.{layer}.{name}": shape for layer in range(self.layers) for name, shape in in_layer.items()},
            **{f"{name}.{part}": (self.width,) for name in self.norm_names for part in NORMS[self.norm]},
        }


class _Options:
    """The `key: value` lines of `params.txt`, as text. As in OpenLM, the model's JSON config overrides them."""

    def __init__(self, params: Path) -> None:
        self.params = params
        self.values = dict(DEFAULTS)
        self.origins: dict[str, str] = {}
        try:
            lines = params.read_text(encoding="utf-8").splitlines()
        except (OSError, UnicodeDecodeError) as error:
            raise UserError(f"Cannot read {params} as OpenLM's params.txt: {error}") from error
        for number, line in enumerate(lines, 1):
            key, _, value = line.partition(":")
            self._set(key.strip(), value, f"{params}, line {number}")

        config = params.parent / f"{Path(self.values['model']).name.removesuffix('.json')}.json"
        if config.is_file():
            try:
                overrides = dict(json.loads(config.read_bytes()))
            except (ValueError, TypeError) as error:
                raise UserError(f"{config} is not an OpenLM model config: {error}") from error
            for key, value in overrides.items():
                self._set(key, str(value), str(config))

    def _set(self, key: str, value: str, origin: str) -> None:
        self.values[key], self.origins[key] = value.strip(), origin

    def check(self, key: str, supported: bool, advice: str) -> None:
        require(supported, f"{self.origins.get(key)}: '{key}: {self.values[key]}' is not supported. {advice}")

    def choice(self, key: str, choices: Collection[str]) -> str:
        self.check(key, self.values[key] in choices, f"lmrl loads: {', '.join(choices)}.")
        return self.values[key]

    def flag(self, key: str) -> bool:
        return self.choice(key, ("True", "False")) == "True"

    def count(self, key: str) -> int:
        self.check(key, self.values[key].isdecimal() and int(self.values[key]) > 0, "It must be a positive integer.")
        return int(self.values[key])


def read_architecture(params: Path, checkpoint: Path, weights: Mapping[str, Tensor]) -> Architecture:
    """The architecture that these weights fill exactly. Anything that lmrl cannot reproduce is refused by name."""
    options = _Options(params)
    options.check("model", "mamba" not in options.values["model"], "lmrl loads no Mamba model from OpenLM.")
    options.check("moe_freq", options.values["moe_freq"] == "0", "lmrl loads no mixture of experts from OpenLM.")
    options.check("hf_model", options.values["hf_model"] == "None", "This run trained a Hugging Face model.")
    options.choice("ffn_type", FEED_FORWARDS)
    options.choice("attn_name", SOFTMAX_ATTENTIONS)

    def matrix_shape(name: str) -> torch.Size:
        require(
            name in weights and weights[name].ndim == 2,
            f"{checkpoint} has no matrix '{name}', so it is not an OpenLM transformer with dense SwiGLU layers.",
        )
        return weights[name].shape

    vocab_size, width = matrix_shape("tok_embeddings.weight")
    positions = _positions(options)
    architecture = Architecture(
        vocab_size=vocab_size,
        width=width,
        ffn_width=matrix_shape("layers.0.feed_forward.w3.weight")[1],
        layers=len({name.split(".")[1] for name in weights if name.startswith("layers.")}),
        heads=_heads(options, weights, width),
        context=options.count("seq_len"),
        norm=options.choice("model_norm", NORMS),
        qk_norm=options.flag("qk_norm"),
        post_embed_norm=options.flag("post_embed_norm") or "post_embed_norm.weight" in weights,
        positions=positions,
    )
    if problems := _mismatches(architecture, weights):
        raise UserError(
            f"{checkpoint} does not fit {params}: {'; '.join(problems[:3])} ({len(problems)} in all). Check "
            "model_norm, qk_norm and positional_embedding_type. If the run's model config set them, put that JSON "
            "file beside params.txt."
        )
    return architecture


def _positions(options: _Options) -> str:
    """Never a default: `rotary` and `head_rotary` have the same weights, and each was once OpenLM's only kind."""
    if "positional_embedding_type" in options.values:
        return options.choice("positional_embedding_type", POSITIONS)
    require(
        "rotary_old" in options.values,
        f"{options.params} has no positional_embedding_type. If it is an OpenLM run's params.txt, add the line "
        "'positional_embedding_type: rotary' (or head_rotary, for a model trained before September 2023).",
    )
    return "head_rotary" if options.flag("rotary_old") else "rotary"


def _heads(options: _Options, weights: Mapping[str, Tensor], width: int) -> int:
    """A head is twice as wide as the rotary frequencies, where the checkpoint has any."""
    frequencies = weights.get("layers.0.attention.pos_embed.inv_freq")
    if frequencies is not None:
        return width // (2 * frequencies.numel())
    require(
        "n_heads" in options.values,
        f"The checkpoint does not show its number of heads. Add a line such as 'n_heads: 16' to {options.params}, "
        "or put the run's model config (JSON) beside it.",
    )
    heads = options.count("n_heads")
    options.check("n_heads", width % (2 * heads) == 0, f"It must split the width, {width}, into heads of even size.")
    return heads


def _mismatches(architecture: Architecture, weights: Mapping[str, Tensor]) -> list[str]:
    shapes = architecture.shapes
    head_width = architecture.width // architecture.heads
    frequencies = ROTARY_BASE ** -(torch.arange(0, head_width, 2) / head_width)
    problems = [f"'{name}' is missing" for name in shapes if name not in weights]
    for name, weight in weights.items():
        if name not in shapes:
            problems.append(f"'{name}' is left over")
        elif weight.shape != shapes[name]:
            problems.append(f"'{name}' has shape {tuple(weight.shape)}, not {shapes[name]}")
        elif name.endswith("inv_freq") and not torch.allclose(weight, frequencies, rtol=1e-2):  # bf16's rounding
            problems.append(f"'{name}' has a rotary base other than {ROTARY_BASE:g}")
    return problems
