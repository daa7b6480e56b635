import json
import shutil

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.torch import load_file
from torch.nn import functional as F
from transformers import AttentionInterface, AutoModelForCausalLM
from transformers.integrations.sdpa_attention import sdpa_attention_forward

from lmrl.errors import UserError
from lmrl.models.open_lm import is_open_lm, load_open_lm

VOCAB, WIDTH, FFN, LAYERS, HEADS = 23, 16, 24, 2, 2
IDS = torch.randint(VOCAB, (2, 9), generator=torch.Generator().manual_seed(0))
NORMS = [
    "default_layer_norm",
    "lp_layer_norm",
    "gain_only_layer_norm",
    "gain_only_lp_layer_norm",
    "no_wb_layer_norm",
    "rms_norm",
]
POSITIONS = ["rotary", "head_rotary", "llama_rotary", "none"]
PARAMS = {
    "model": "tiny",
    "model_norm": "default_layer_norm",
    "positional_embedding_type": "rotary",
    "qk_norm": False,
    "ffn_type": "swiglu",
    "seq_len": 12,
}
MODEL_TYPES = {
    "stablelm": {},
    "open_lm_qk_norm": {"qk_norm": True},
    "llama": {"model_norm": "gain_only_layer_norm"},
    "olmoe": {"model_norm": "gain_only_lp_layer_norm", "qk_norm": True},
}


def frequencies(head_width, base=10_000):
    return 1 / base ** (torch.arange(0, head_width, 2) / head_width)


def random_weights(seed=0, heads=HEADS, post_embed_norm=False, tied=False, **options):
    """A state dict as OpenLM saves it."""
    options = PARAMS | options
    shapes = {"tok_embeddings.weight": (VOCAB, WIDTH), "output.weight": (VOCAB, WIDTH)}
    norms = ["norm"] + ["post_embed_norm"] * post_embed_norm
    fixed = {}
    for layer in (f"layers.{index}" for index in range(LAYERS)):
        shapes[f"{layer}.attention.in_proj.weight"] = (3 * WIDTH, WIDTH)
        shapes[f"{layer}.attention.out_proj.weight"] = (WIDTH, WIDTH)
        shapes[f"{layer}.feed_forward.w12.weight"] = (2 * FFN, WIDTH)
        shapes[f"{layer}.feed_forward.w3.weight"] = (WIDTH, FFN)
        norms += [f"{layer}.attention_norm", f"{layer}.ffn_norm"]
        norms += [f"{layer}.attention.q_norm", f"{layer}.attention.k_norm"] * options["qk_norm"]
        if options["positional_embedding_type"] in ("rotary", "head_rotary"):
            fixed[f"{layer}.attention.pos_embed.inv_freq"] = frequencies(WIDTH // heads)
    if options["model_norm"] != "no_wb_layer_norm":
        shapes |= {f"{norm}.weight": (WIDTH,) for norm in norms}
    if options["model_norm"] in ("default_layer_norm", "lp_layer_norm"):
        shapes |= {f"{norm}.bias": (WIDTH,) for norm in norms}
    generator = torch.Generator().manual_seed(seed)
    weights = {name: torch.randn(shape, generator=generator) / len(shape) ** 2 for name, shape in shapes.items()}
    return weights | fixed | ({"output.weight": weights["tok_embeddings.weight"]} if tied else {})


def plain_logits(weights, heads=HEADS, post_embed_norm=False, **options):
    """OpenLM's forward pass on `IDS`."""
    options = PARAMS | options

    def norm(x, name):
        if options["model_norm"] != "rms_norm":
            x = x - x.mean(-1, keepdim=True)
        x = x / (x.square().mean(-1, keepdim=True) + 1e-5).sqrt()
        return x * weights.get(f"{name}.weight", 1) + weights.get(f"{name}.bias", 0)

    def rotate(x):
        kind = options["positional_embedding_type"]
        steps = torch.arange(heads)[:, None, None] if kind == "head_rotary" else torch.arange(x.shape[2])[:, None]
        angles = steps * frequencies(WIDTH // heads) * (kind != "none")
        a, b = (x[..., ::2], x[..., 1::2]) if kind == "llama_rotary" else x.chunk(2, -1)
        return torch.cat([a * angles.cos() - b * angles.sin(), b * angles.cos() + a * angles.sin()], -1)

    x = weights["tok_embeddings.weight"][IDS]
    if post_embed_norm:
        x = norm(x, "post_embed_norm")
    for layer in (f"layers.{index}" for index in range(LAYERS)):
        q, k, v = (norm(x, f"{layer}.attention_norm") @ weights[f"{layer}.attention.in_proj.weight"].T).chunk(3, -1)
        if options["qk_norm"]:
            q, k = norm(q, f"{layer}.attention.q_norm"), norm(k, f"{layer}.attention.k_norm")
        q, k, v = (part.unflatten(-1, (heads, -1)).transpose(1, 2) for part in (q, k, v))
        mixed = F.scaled_dot_product_attention(rotate(q), rotate(k), v, is_causal=True)
        x = x + mixed.transpose(1, 2).flatten(2) @ weights[f"{layer}.attention.out_proj.weight"].T
        gate, up = (norm(x, f"{layer}.ffn_norm") @ weights[f"{layer}.feed_forward.w12.weight"].T).chunk(2, -1)
        x = x + (F.silu(gate) * up) @ weights[f"{layer}.feed_forward.w3.weight"].T
    return norm(x, "norm") @ weights["output.weight"].T


def write_run(run, weights, epoch=1, prefix="", **options):
    """A run folder. An option of None is left out of params.txt."""
    (run / "checkpoints").mkdir(parents=True, exist_ok=True)
    state = {prefix + name: weight for name, weight in weights.items()}
    torch.save({"epoch": epoch, "state_dict": state}, run / "checkpoints" / f"epoch_{epoch}.pt")
    lines = [f"{key}: {value}\n" for key, value in (PARAMS | options).items() if value is not None]
    (run / "params.txt").write_text("".join(lines))
    return run


def tiny_model(run, model_type, **options):
    options = MODEL_TYPES[model_type] | options
    model = load_open_lm(write_run(run, random_weights(**options), **options))
    assert model.config.model_type == model_type
    return model


def assert_logits(model, expected, ids=IDS):
    torch.testing.assert_close(model(ids).logits, expected, atol=1e-4, rtol=0)


@pytest.mark.corpus
@pytest.mark.parametrize("name", ["default", "qk_norm"])
@pytest.mark.parametrize(("positions", "key"), [("rotary", "logits"), ("head_rotary", "logits_head_rotary")])
def test_real_runs_give_open_lms_logits(corpus, tmp_path, name, positions, key):
    run = corpus / "open_lm" / name
    params = tmp_path / "params.txt"
    params.write_text((run / "params.txt").read_text().replace("type: rotary", f"type: {positions}"))
    reference = load_file(run / "reference.safetensors")
    assert_logits(load_open_lm(run, params), reference[key], reference["input_ids"])


@pytest.mark.parametrize("qk_norm", [False, True])
@pytest.mark.parametrize("positions", POSITIONS)
@pytest.mark.parametrize("norm", NORMS)
def test_every_norm_and_position_type_gives_the_plain_logits(tmp_path, norm, positions, qk_norm):
    options = {"model_norm": norm, "positional_embedding_type": positions, "qk_norm": qk_norm}
    weights = random_weights(**options)
    heads = None if positions in ("rotary", "head_rotary") else HEADS
    model = load_open_lm(write_run(tmp_path, weights, n_heads=heads, **options))
    assert_logits(model, plain_logits(weights, **options))


@settings(max_examples=30)
@given(
    options=st.fixed_dictionaries(
        {
            "model_norm": st.sampled_from(NORMS),
            "positional_embedding_type": st.sampled_from(POSITIONS),
            "ffn_type": st.sampled_from(["swiglu", "swiglu_torch"]),
            "qk_norm": st.booleans(),
            "post_embed_norm": st.booleans(),
        }
    ),
    heads=st.sampled_from([1, 2, 4, 8]),
    tied=st.booleans(),
    prefix=st.sampled_from(["", "module.", "_orig_mod.", "module._orig_mod.", "_orig_mod.module."]),
    seed=st.integers(0, 1000),
)
def test_options_combine(tmp_path_factory, options, heads, tied, prefix, seed):
    weights = random_weights(seed, heads, tied=tied, **options)
    run = write_run(tmp_path_factory.mktemp("run"), weights, prefix=prefix, n_heads=heads, **options)
    assert_logits(load_open_lm(run), plain_logits(weights, heads, **options))


@pytest.mark.parametrize("positions", ["rotary", "head_rotary"])
@pytest.mark.parametrize("model_type", MODEL_TYPES)
def test_a_model_is_fine_tuned_saved_and_reloaded(tmp_path, model_type, positions):
    model = tiny_model(tmp_path / "run", model_type, positional_embedding_type=positions).train()
    before = model(IDS, labels=IDS).loss
    before.backward()
    assert all(weight.grad.any() for name, weight in model.named_parameters() if not name.endswith("mlp.gate.weight"))
    torch.optim.AdamW(model.parameters()).step()
    assert model(IDS, labels=IDS).loss < before

    model.save_pretrained(tmp_path / "saved")
    assert json.loads((tmp_path / "saved" / "config.json").read_text())["model_type"] == model_type
    assert_logits(AutoModelForCausalLM.from_pretrained(tmp_path / "saved"), model(IDS).logits)


@pytest.mark.parametrize("model_type", MODEL_TYPES)
def test_cached_decoding_equals_a_full_pass(tmp_path, model_type):
    model = tiny_model(tmp_path, model_type)
    cache = model(IDS[:, :5], use_cache=True).cache
    torch.testing.assert_close(model(IDS[:, 5:], cache=cache).logits, model(IDS).logits[:, 5:], atol=1e-4, rtol=0)


@pytest.mark.parametrize("model_type", MODEL_TYPES)
def test_a_registered_attention_function_runs_in_every_layer(tmp_path, model_type):
    seen = {}

    def attend(module, *args, layout=None, **kwargs):
        seen[module.layer_idx] = layout
        return sdpa_attention_forward(module, *args, **kwargs)

    model = tiny_model(tmp_path, model_type)
    expected = model(IDS).logits
    AttentionInterface.register("open_lm_test", attend)
    model.set_attn_implementation("open_lm_test")
    mask = torch.full((9, 9), -torch.inf).triu(1).expand(2, 1, 9, 9)
    output = model(IDS, position_ids=torch.arange(9)[None], attention_mask=mask, use_cache=False, layout="tree")
    torch.testing.assert_close(output.logits, expected)
    assert list(seen) == [0, 1]
    if model_type in ("llama", "olmoe"):  # StableLM's layers drop extra keywords
        assert set(seen.values()) == {"tree"}


@pytest.mark.parametrize("model_type", MODEL_TYPES)
def test_loading_draws_no_random_weights(tmp_path, model_type):
    state = torch.get_rng_state()
    tiny_model(tmp_path, model_type)
    assert torch.equal(torch.get_rng_state(), state)


def test_a_half_precision_run_loads_in_fp32_and_eval_mode(tmp_path):
    model = load_open_lm(write_run(tmp_path, {name: weight.bfloat16() for name, weight in random_weights().items()}))
    assert {weight.dtype for weight in model.parameters()} == {torch.float32}
    assert not model.training
    assert model.config.max_position_embeddings == 12
    assert (model.config.bos_token_id, model.generation_config.eos_token_id) == (0, 0)


@pytest.mark.parametrize("tied", [False, True])
def test_tied_embeddings_stay_tied(tmp_path, tied):
    model = load_open_lm(write_run(tmp_path, random_weights(tied=tied)))
    assert (model.lm_head.weight is model.get_input_embeddings().weight) == tied


def test_the_highest_epoch_wins_over_the_newest_file(tmp_path):
    for epoch in (10, 9):
        write_run(tmp_path, random_weights(seed=epoch), epoch=epoch)
    (tmp_path / "checkpoints" / "optimizer_11.pt").touch()
    assert_logits(load_open_lm(tmp_path), plain_logits(random_weights(seed=10)))


def test_a_checkpoint_takes_params_from_its_run_or_as_given(tmp_path):
    weights = random_weights()
    run = write_run(tmp_path / "run", weights)
    assert_logits(load_open_lm(run / "checkpoints" / "epoch_1.pt"), plain_logits(weights))
    apart = shutil.copy(run / "checkpoints" / "epoch_1.pt", tmp_path / "apart.pt")
    assert_logits(load_open_lm(apart, run / "params.txt"), plain_logits(weights))
    with pytest.raises(UserError, match=r"needs its run's params\.txt"):
        load_open_lm(apart)


def test_the_model_outlives_its_checkpoint_file(tmp_path):
    model = load_open_lm(write_run(tmp_path, random_weights(seed=1)))
    write_run(tmp_path, random_weights(seed=2))
    assert_logits(model, plain_logits(random_weights(seed=1)))


def test_a_model_config_beside_params_overrides_it(tmp_path):
    options = {"model_norm": "rms_norm", "positional_embedding_type": "llama_rotary", "qk_norm": True}
    weights = random_weights(**options)
    (write_run(tmp_path, weights) / "tiny.json").write_text(json.dumps(options | {"n_heads": HEADS}))
    assert_logits(load_open_lm(tmp_path), plain_logits(weights, **options))


def test_rotary_old_means_head_rotary(tmp_path):
    weights = random_weights()
    write_run(tmp_path, weights, positional_embedding_type=None, rotary_old=True)
    assert_logits(load_open_lm(tmp_path), plain_logits(weights, positional_embedding_type="head_rotary"))


def test_runs_and_checkpoints_are_recognised(tmp_path):
    run = write_run(tmp_path / "run", {})
    assert is_open_lm(run) and is_open_lm(run / "checkpoints" / "epoch_1.pt")
    assert not any(map(is_open_lm, [tmp_path, run / "params.txt", tmp_path / "absent.pt"]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"moe_freq": 2}, "mixture of experts"),
        ({"model": "mamba_130m"}, "Mamba"),
        ({"hf_model": "gpt2"}, "hf_model: gpt2"),
        ({"attn_name": "custom_attn"}, "attn_name: custom_attn"),
        ({"ffn_type": "gelu"}, "ffn_type: gelu"),
        ({"ffn_type": "gemma_geglu"}, "ffn_type: gemma_geglu"),
        ({"model_norm": "batch_norm"}, r"params\.txt, line 2: 'model_norm: batch_norm'"),
        ({"positional_embedding_type": "alibi"}, "alibi"),
        ({"positional_embedding_type": None}, "has no positional_embedding_type"),
        ({"seq_len": "2 ** 11"}, "positive integer"),
        ({"qk_norm": True}, r"q_norm\.weight' is missing"),
        ({"model_norm": "rms_norm"}, r"norm\.bias' is left over"),
    ],
)
def test_unsupported_or_wrong_params_are_refused_by_name(tmp_path, options, message):
    with pytest.raises(UserError, match=message):
        load_open_lm(write_run(tmp_path, random_weights(), **options))


@pytest.mark.parametrize(
    ("name", "weight", "message"),
    [
        ("output.weight", None, r"'output\.weight' is missing"),
        ("tok_embeddings.weight", None, "not an OpenLM transformer"),
        ("layers.0.attention.pos_embed.inv_freq", None, "n_heads"),
        ("layers.1.extra", torch.ones(1), r"'layers\.1\.extra' is left over"),
        ("layers.1.attention.in_proj.weight", torch.ones(32, 16), r"shape \(32, 16\), not \(48, 16\)"),
        ("layers.1.attention.pos_embed.inv_freq", frequencies(8, base=500_000), "rotary base"),
    ],
)
def test_weights_that_do_not_fit_are_refused_by_name(tmp_path, name, weight, message):
    weights = {key: value for key, value in (random_weights() | {name: weight}).items() if value is not None}
    with pytest.raises(UserError, match=message):
        load_open_lm(write_run(tmp_path, weights))


@pytest.mark.parametrize("share", [0, 0.001, 0.5, 0.99])
def test_a_truncated_checkpoint_is_refused(tmp_path, share):
    checkpoint = write_run(tmp_path, random_weights()) / "checkpoints" / "epoch_1.pt"
    content = checkpoint.read_bytes()
    checkpoint.write_bytes(content[: int(len(content) * share)])
    with pytest.raises(UserError, match=r"epoch_1\.pt is cut short"):
        load_open_lm(tmp_path)


@pytest.mark.parametrize("content", [torch.ones(2), {"epoch": 1, "optimizer": {}}, {"state_dict": [1]}])
def test_a_foreign_checkpoint_is_refused(tmp_path, content):
    torch.save(content, write_run(tmp_path, {}) / "checkpoints" / "epoch_1.pt")
    with pytest.raises(UserError, match="holds no model weights"):
        load_open_lm(tmp_path)


def test_missing_files_are_named(tmp_path):
    with pytest.raises(UserError, match="no OpenLM run folder or checkpoint"):
        load_open_lm(tmp_path / "absent")
    with pytest.raises(UserError, match=r"no epoch_N\.pt"):
        load_open_lm(tmp_path)
    with pytest.raises(UserError, match=r"Cannot read .*absent\.txt"):
        load_open_lm(write_run(tmp_path, random_weights()), tmp_path / "absent.txt")


def test_neither_file_can_run_code(tmp_path):
    marker = tmp_path / "ran"

    class Payload:
        def __reduce__(self):
            return open, (str(marker), "w")

    with pytest.raises(UserError, match="could run code"):
        load_open_lm(write_run(tmp_path, {"output.weight": Payload()}))
    load_open_lm(write_run(tmp_path, random_weights(), name=f"!!python/object/apply:open [{marker}, w]"))
    with pytest.raises(UserError, match="qk_norm"):
        load_open_lm(write_run(tmp_path, random_weights(), qk_norm=f"open({str(marker)!r}, 'w')"))
    assert not marker.exists()
