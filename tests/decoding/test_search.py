"""Greedy and beam search, against transformers' `generate`."""

from functools import cache

import pytest
import torch

from lmrl.errors import UserError
from lmrl.models.loading import make_policy
from tiny import (
    EOS,
    FAMILIES,
    decoded,
    plain_generate,
    plain_logits,
    random_prompts,
    tiny_model,
    tiny_pair,
    tiny_policy,
    tiny_tokenizer,
    written,
)

PROMPTS = random_prompts(3, 9, 1, 9)
shared_pair = cache(tiny_pair)


def assert_as_transformers(policy, plain, prompts=PROMPTS, **options):
    options = {"max_new_tokens": 8} | options
    expected = [plain_generate(plain, prompt, **options) for prompt in prompts]
    assert written(policy, prompts, temperature=0, **options) == expected
    return expected


@pytest.mark.parametrize("options", [{}, {"num_beams": 3, "num_samples": 2}], ids=["greedy", "beams"])
@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_writes_what_transformers_does(family, options):
    assert_as_transformers(*shared_pair(family, ends_early=True), **options)


@pytest.mark.parametrize(
    "options",
    [
        {"min_new_tokens": 5},
        {"no_repeat_ngram_size": 1},
        {"no_repeat_ngram_size": 2, "min_new_tokens": 8},
        {"repetition_penalty": 1.7, "min_new_tokens": 6},
        {"num_beams": 3, "num_samples": 3, "length_penalty": 2.0, "early_stopping": True},
        {"num_beams": 3, "num_samples": 3, "length_penalty": 2.0, "early_stopping": False},
        {"num_beams": 3, "num_samples": 3, "length_penalty": 2.0, "early_stopping": "never"},
        {"num_beams": 2, "length_penalty": -0.5, "early_stopping": "never"},
        {"num_beams": 4, "length_penalty": 0.0, "min_new_tokens": 3},
        {"num_beams": 3, "no_repeat_ngram_size": 3, "repetition_penalty": 0.5, "min_new_tokens": 7},
    ],
    ids=str,
)
@pytest.mark.parametrize("family", ["llama", "bart"])
def test_options_act_as_in_transformers(family, options):
    assert_as_transformers(*shared_pair(family, ends_early=True), **options)


@pytest.mark.parametrize("num_beams", [1, 3])
@pytest.mark.parametrize("family", ["llama", "sliding_mistral", "mamba", "t5", "mt5"])
def test_rows_that_end_early_leave_the_others_as_they_were(family, num_beams):
    prompts = random_prompts(2, 7, 4, 1, 5, 3)
    pair = shared_pair(family, ends_early=True)
    expected = assert_as_transformers(*pair, prompts, num_beams=num_beams, max_new_tokens=12)
    assert len({len(tokens) for (tokens,) in expected if tokens[-1] == EOS}) > 1


@pytest.mark.parametrize("options", [{}, {"num_beams": 3, "num_samples": 3}], ids=["greedy", "beams"])
def test_forced_and_banned_tokens_act_as_in_transformers(options):
    model, plain = tiny_model("bart"), tiny_model("bart")
    favourite = plain_generate(plain, PROMPTS[0], max_new_tokens=2, forced_bos_token_id=7)[0][1]
    for settings in (model.generation_config, plain.generation_config):
        settings.update(forced_bos_token_id=7, forced_eos_token_id=EOS, bad_words_ids=[[favourite]])
    policy = make_policy(model, tiny_tokenizer(seq2seq=True))
    expected = assert_as_transformers(policy, plain, **options)
    assert {(tokens[0], tokens[-1]) for group in expected for tokens in group} == {(7, EOS)}
    assert decoded(policy, PROMPTS[:1], min_new_tokens=4, max_new_tokens=4)[0][0].finish_reason == "length"


def test_beams_that_join_a_running_batch_are_unchanged():
    policy, _ = shared_pair("llama", ends_early=True)
    prompts, options = random_prompts(*range(1, 11)), {"temperature": 0, "num_beams": 3, "max_new_tokens": 12}
    assert written(policy, prompts, batch_tokens=200, **options) == written(policy, prompts, **options)


@pytest.mark.parametrize("options", [{"temperature": 0.5, "top_k": 3}, {"temperature": 0, "num_beams": 2}], ids=str)
def test_the_models_own_logprobs_are_recorded_whatever_the_options(options):
    policy, plain = shared_pair("llama", ends_early=True)
    [[completion]] = decoded(policy, PROMPTS[:1], logprobs="model", repetition_penalty=0.5, max_new_tokens=6, **options)
    tokens = completion.token_ids
    expected = plain_logits(plain, PROMPTS[0], tokens).log_softmax(1)[range(len(tokens)), tokens]
    assert completion.logprobs == pytest.approx(expected.tolist(), abs=1e-4)


@pytest.mark.parametrize(
    "options", [{"temperature": 0}, {"temperature": 0, "num_beams": 2}, {}, {"top_k": 3}, {"top_p": 0.5}], ids=str
)
def test_nan_logits_are_an_error(options):
    policy = tiny_policy("llama")
    policy.model.lm_head.weight.data[5] = torch.nan
    with pytest.raises(UserError, match="NaN"):
        decoded(policy, PROMPTS, **options)
