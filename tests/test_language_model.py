import string

import pytest
import torch
from safetensors.torch import load_file
from tokenizers import Tokenizer, models
from torch.testing import assert_close
from transformers import GPT2LMHeadModel, PreTrainedTokenizerFast

import lmrl
from lmrl.models.usage import Usage
from tiny import EOS, plain_generate, save_tiny, tiny_model


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save_tiny("gpt2", tmp_path_factory.mktemp("gpt2"), n_positions=32)


@pytest.fixture(scope="module")
def lm(folder):
    return lmrl.load(folder, device="cpu")


def test_completions_are_one_flat_list_that_a_seed_decides(lm):
    options = {"num_samples": 3, "max_new_tokens": 6}
    completions = lm.generate(["a", "a"], seed=0, **options)
    assert len({completion.text for completion in completions}) == 6
    assert lm.generate("a", seed=0, **options) == completions[:3]
    assert lm.generate(iter(["b", "a"]), seed=0, drafts=False, batch_tokens=1, **options)[3:] == completions[3:]
    assert lm.generate("a", **options) != lm.generate("a", **options)


def test_two_streams_of_one_model_can_be_interleaved(lm):
    prompts, options = ["a", "bcd", "ef"], {"max_new_tokens": 6, "batch_tokens": 20}
    together = list(zip(*(lm.stream(prompts, seed=seed, **options) for seed in (0, 1)), strict=True))
    assert together == list(zip(*[list(lm.stream(prompts, seed=seed, **options)) for seed in (0, 1)], strict=True))


def test_weights_that_change_after_loading_are_used(folder):
    lm, other = lmrl.load(folder, device="cpu"), tiny_model("gpt2", seed=1, n_positions=32)
    lm.policy.model.load_state_dict(other.state_dict())
    (completion,) = lm.generate("abc", temperature=0, max_new_tokens=8)
    assert [completion.token_ids] == plain_generate(other, lm.encode("abc"), max_new_tokens=8)


def test_a_model_loads_and_writes_in_inference_mode(folder, lm):
    with torch.inference_mode():
        assert lmrl.load(folder, device="cpu").generate("abc", seed=0) == lm.generate("abc", seed=0)


def test_a_stop_string_may_span_tokens_and_split_characters(lm):
    script = lm.encode("aé🙂中b")

    def recite(input_ids, scores):
        return scores.masked_fill(torch.arange(scores.shape[1]) != script[input_ids.shape[1] - 1], -torch.inf)

    (completion,) = lm.generate("x", processors=[recite], stop="🙂中")
    assert (completion.text, completion.finish_reason, completion.token_ids) == ("aé", "stop", script[:-1])


@pytest.mark.parametrize(
    "content", ["{", "[]", "{}", '{"format_version": 1, "x": 1}', '{"format_version": 1, "decoding": 3}']
)
def test_a_broken_usage_file_is_named(tmp_path, content):
    (tmp_path / "lmrl.json").write_text(content)
    with pytest.raises(lmrl.UserError, match=r"lmrl\.json"):
        lmrl.load(tmp_path)


def test_a_mistyped_run_is_not_looked_for_on_the_hub(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "jobs" / "first").mkdir(parents=True)
    (tmp_path / "jobs" / "first" / "provenance.json").touch()
    for name, message in ("runs/a", "no run at runs/a"), ("jobs/frist", "Did you mean 'jobs/first'"):
        with pytest.raises(lmrl.UserError, match=message):
            lmrl.load(name)


@pytest.mark.parametrize(("name", "message"), [("a.ckpt", "not an lmrl checkpoint"), ("a.pt", "OpenLM")])
def test_a_file_of_something_else_is_refused(tmp_path, name, message):
    torch.save(torch.ones(2), tmp_path / name)
    with pytest.raises(lmrl.UserError, match=message):
        lmrl.load_model(tmp_path / name)


def test_an_empty_prompt_is_the_start_of_a_text(lm):
    (completion,) = lm.generate("", temperature=0, max_new_tokens=5)
    assert [completion.token_ids] == plain_generate(tiny_model("gpt2", n_positions=32), [EOS], max_new_tokens=5)


def test_the_prompts_before_one_that_is_too_long_are_still_answered(lm):
    stream = lm.stream(["a", "b" * 32, "c"], max_new_tokens=2)
    assert len(next(stream)) == 1
    with pytest.raises(lmrl.UserError, match=r"Prompt 2.*32 tokens"):
        next(stream)


def test_a_prompt_is_cut_with_a_warning_when_that_was_asked_for(folder, caplog):
    lm = lmrl.load(folder, max_prompt_tokens=3)
    assert lm.encode("x" * 40 + "abc") == lm.encode("abc")
    assert "cut from 43 tokens" in caplog.text


def test_a_saved_usage_gives_the_template_and_the_defaults(tmp_path, lm):
    save_tiny("gpt2", tmp_path, n_positions=32)
    Usage("{room}: {prompt}\n", {"temperature": 0, "max_new_tokens": 4, "stop": ["zz"]}).save(tmp_path)
    expected = lm.generate("hall: go\n", temperature=0, max_new_tokens=4)
    assert lmrl.load(tmp_path).generate({"room": "hall", "prompt": "go"}) == expected
    assert lmrl.load(tmp_path, template="hall: {prompt}\n").generate("go") == expected
    with pytest.raises(lmrl.UserError, match="'room'"):
        lmrl.load(tmp_path).generate("go")


def test_an_encoder_decoder_model_is_greedy_by_default(tmp_path):
    lm = lmrl.load(save_tiny("t5", tmp_path), device="cpu")
    expected = [plain_generate(tiny_model("t5"), lm.encode(text), max_new_tokens=5)[0] for text in ("", "abc")]
    assert [completion.token_ids for completion in lm.generate(["", "abc"], max_new_tokens=5)] == expected


def test_a_loaded_model_writes_under_autocast(lm):
    with torch.autocast("cpu", torch.bfloat16):
        assert len(lm.generate("abc", min_new_tokens=3, max_new_tokens=3)[0].token_ids) == 3


@pytest.mark.parametrize(
    ("prompts", "options", "message"),
    [
        ("a", {"temprature": 1}, "Did you mean 'temperature'"),
        ("a", {"top_p": 2}, "top_p"),
        ("a", {"num_beams": 10**6}, "num_beams"),
        ("a", {"num_beams": 2, "length_penalty": 1000}, "length_penalty"),
        ([3], {}, "a string"),
    ],
)
def test_bad_prompts_and_options_are_refused(lm, prompts, options, message):
    with pytest.raises(lmrl.UserError, match=message):
        lm.generate(prompts, **options)


@pytest.mark.parametrize("options", [{"device": "abacus"}, {"templat": ""}, {"max_prompt_tokens": 0}], ids=str)
def test_bad_options_of_load_are_refused(folder, options):
    with pytest.raises(lmrl.UserError, match=next(iter(options))):
        lmrl.load(folder, **options)


def test_load_model_gives_the_bare_transformers_model(folder):
    model = lmrl.load_model(folder)
    assert type(model) is GPT2LMHeadModel
    assert not any(type(layer).__module__.startswith("lmrl") for layer in model.modules())
    assert_close(model.state_dict(), tiny_model("gpt2", n_positions=32).state_dict())


@pytest.mark.corpus
@pytest.mark.parametrize("name", ["default", "qk_norm"])
def test_an_open_lm_run_takes_the_fast_path(corpus, name, tmp_path):
    run = corpus / "open_lm" / name
    letters = Tokenizer(models.BPE({token: i for i, token in enumerate(["</s>", *string.ascii_lowercase])}, []))
    PreTrainedTokenizerFast(tokenizer_object=letters, eos_token="</s>").save_pretrained(tmp_path)
    lm = lmrl.load(run, tokenizer=tmp_path, device="cpu")
    assert lm.policy.fast

    reference = load_file(run / "reference.safetensors")
    ids = reference["input_ids"]
    expected = reference["logits"][:, :-1].log_softmax(2).gather(2, ids[:, 1:, None]).flatten()
    assert_close(lm.policy.read(ids[:, :1].tolist(), ids[:, 1:].tolist()).score().logprobs, expected, atol=1e-4, rtol=0)

    prompts, bare = ["ab", "cdefg"], lmrl.load_model(run)
    expected = [plain_generate(bare, lm.encode(text), max_new_tokens=6, eos_token_id=0)[0] for text in prompts]
    assert [completion.token_ids for completion in lm.generate(prompts, temperature=0, max_new_tokens=6)] == expected
