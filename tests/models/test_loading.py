import pytest
import torch
from safetensors.torch import load_file, save_file
from torch.testing import assert_close
from transformers import BertConfig, T5Config

from lmrl.errors import UserError
from lmrl.models.loading import ModelSpec
from lmrl.models.usage import Usage, task_settings
from tiny import EOS, FAMILIES, save_tiny, tiny_model, tiny_policy, tiny_tokenizer

PAIRS = [[5, 6, 7], [8, 9]], [[3, 4, EOS], [9, EOS]]


def load(family, folder, config=None, **keys):
    return ModelSpec(str(save_tiny(family, folder, **config or {})), **keys).load()


def logprobs(policy):
    return policy.read(*PAIRS).score().logprobs


@pytest.mark.parametrize("family", FAMILIES)
def test_a_saved_model_loads_as_it_was(family, tmp_path):
    loaded, original = load(family, tmp_path), tiny_policy(family)
    assert_close(logprobs(loaded), logprobs(original))
    assert loaded.fast == original.fast


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_checkpoints_load_in_fp32(dtype, tmp_path):
    tiny_model("llama").to(dtype).save_pretrained(tmp_path)
    tiny_tokenizer().save_pretrained(tmp_path)
    assert {weight.dtype for weight in ModelSpec(str(tmp_path)).load().parameters()} == {torch.float32}


@pytest.mark.parametrize(("change", "message"), [("missing", "lacks 1"), ("misshapen", "shape")])
def test_weights_that_the_files_do_not_supply_are_an_error(change, message, tmp_path):
    file = save_tiny("gpt2", tmp_path) / "model.safetensors"
    weights = {name: weight.clone() for name, weight in load_file(file).items() if name != "transformer.ln_f.bias"}
    save_file(weights | ({"transformer.ln_f.bias": torch.zeros(3)} if change == "misshapen" else {}), file)
    with pytest.raises(UserError, match=rf"{message}.*ln_f\.bias"):
        ModelSpec(str(tmp_path)).load()


def test_a_folder_that_holds_no_usable_model_is_explained(tmp_path):
    with pytest.raises(UserError, match="no such file"):
        ModelSpec(str(tmp_path / "absent")).load()
    with pytest.raises(UserError, match="Cannot load"):
        ModelSpec(str(tmp_path)).load()
    tiny_model("gpt2", vocab_size=100).save_pretrained(tmp_path)
    with pytest.raises(UserError, match="tokenizer"):
        ModelSpec(str(tmp_path)).load()
    tiny_tokenizer().save_pretrained(tmp_path)
    with pytest.raises(UserError, match="model only 100"):
        ModelSpec(str(tmp_path)).load()
    BertConfig().save_pretrained(tmp_path)
    with pytest.raises(UserError, match="neither causal nor"):
        ModelSpec(str(tmp_path)).load()


@pytest.mark.parametrize("family", ["gpt2", "gpt_neox", "llama", "phi", "bloom", "t5", "bart"])
def test_one_dropout_rate_reaches_every_place(family, tmp_path, monkeypatch):
    rates = set()
    for name, position, keyword in (("dropout", 1, "p"), ("scaled_dot_product_attention", 4, "dropout_p")):
        real = getattr(torch.nn.functional, name)

        def spy(*args, real=real, position=position, keyword=keyword, **kwargs):
            rates.add(kwargs[keyword] if keyword in kwargs else args[position])
            return real(*args, **kwargs)

        monkeypatch.setattr(torch.nn.functional, name, spy)
    policy = load(family, tmp_path / "some", dropout=0.25).train()
    assert not torch.equal(logprobs(policy), logprobs(policy))
    assert rates <= {0.25}
    policy = load(family, tmp_path / "none", dropout=0.0)
    assert_close(logprobs(policy.train()), logprobs(policy.eval()))


@pytest.mark.parametrize(
    ("family", "parts", "frozen"),
    [
        ("gpt2", "embeddings", ("wte", "wpe")),
        ("llama", "embeddings", ("embed_tokens",)),
        ("t5", "embeddings", ("shared", "relative_attention_bias")),
        ("bart", "embeddings", ("shared", "embed_positions")),
        ("t5", "encoder", ("encoder.",)),
        ("bart", ["encoder", "embeddings"], ("model.encoder.", "shared", "embed_positions")),
        ("gpt2", ["h.0", "*.ln_f.bias"], (".h.0.", "ln_f.bias")),
        ("llama", ["layers.*.mlp"], (".mlp.",)),
        ("marian", [], ("embed_positions",)),
        ("pegasus", [], ("embed_positions",)),
    ],
)
def test_frozen_weights_stay_and_the_others_move(family, parts, frozen, tmp_path):
    policy = load(family, tmp_path, freeze=parts)
    before = {name: weight.clone() for name, weight in policy.model.named_parameters()}
    logprobs(policy).sum().backward()
    torch.optim.AdamW(policy.parameters(), lr=0.1).step()
    still = {name for name, weight in policy.model.named_parameters() if torch.equal(weight, before[name])}
    assert still == {name for name in before if any(part in name for part in frozen)}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"freeze": "encoder"}, "needs an encoder-decoder"),
        ({"freeze": "embedings"}, "matches no weight"),
        ({"freeze": "*"}, "nothing to train"),
        ({"dropout": 1.0}, "model.dropout"),
    ],
)
def test_bad_model_keys_are_refused(keys, message, tmp_path):
    with pytest.raises(UserError, match=message):
        load("gpt2", tmp_path, **keys)


def test_task_settings_count_lengths_without_the_start_token():
    config = T5Config()
    config.task_specific_params = {
        "summarization": {"prefix": "sum: ", "num_beams": 4, "min_length": 30, "max_length": 200, "do_sample": True},
        "translation_en_to_de": {"prefix": "to German: ", "early_stopping": True, "min_length": 0},
    }
    summary = {"num_beams": 4, "min_new_tokens": 29, "max_new_tokens": 199}
    assert task_settings(config, "summarization", None, None) == ("sum: ", summary)
    assert task_settings(config, "translation", "en", "de") == ("to German: ", {"early_stopping": True})
    assert task_settings(config, "translation", "en", "fr") == task_settings(config, None, None, None) == ("", {})


def test_usage_is_read_back_unless_it_is_from_a_later_version(tmp_path):
    assert Usage.read(tmp_path) is None
    usage = Usage("{goal}\n", {"temperature": 0, "stop": ["."]}, 7, "en", "de")
    usage.save(tmp_path)
    assert Usage.read(tmp_path) == usage
    (tmp_path / "lmrl.json").write_text('{"format_version": 99}')
    with pytest.raises(UserError, match="later lmrl"):
        Usage.read(tmp_path)
