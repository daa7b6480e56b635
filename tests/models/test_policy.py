from functools import cache

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.testing import assert_close

from lmrl.models import head, tree
from tiny import (
    EOS,
    FAMILIES,
    FAST_CAUSAL,
    FAST_SEQ2SEQ,
    VOCAB,
    plain_logits,
    random_prompts,
    tiny_pair,
    tiny_policy,
    written,
)

SHORT, LONG, SINGLE = random_prompts(5, 40, 1)
PROMPTS = [SHORT, LONG, SHORT, SINGLE, SHORT, [*SHORT, 7], SHORT]
COMPLETIONS = [[7, 8, 9, EOS], [9, 0, 3], [7, 8, 5, 6, 4, 3, EOS], [EOS], [7, 8, 9, EOS], [8, 2], [3]]
TOLERANCE = {"atol": 2e-4, "rtol": 2e-4}
shared_pair = cache(tiny_pair)


def plain_scores(model, prompts, completions):
    logprobs = torch.cat([plain_logits(model, *pair) for pair in zip(prompts, completions, strict=True)]).log_softmax(1)
    tokens = [token for completion in completions for token in completion]
    return torch.stack([logprobs[range(len(tokens)), tokens], -(logprobs.exp() * logprobs).sum(1), logprobs.mean(1)])


def gradients(model, scores):
    model.zero_grad()
    (scores * torch.randn(scores.shape, generator=torch.Generator().manual_seed(0))).mean().backward()
    return {name: weight.grad for name, weight in model.named_parameters() if weight.grad is not None}


def assert_reads_as_plain(policy, plain, prompts=PROMPTS, completions=COMPLETIONS):
    ours = torch.stack(policy.read(prompts, completions).score(entropy=True, mean=True))
    theirs = plain_scores(plain, prompts, completions)
    assert_close(ours, theirs, **TOLERANCE)
    expected = gradients(plain, theirs)
    largest = max(gradient.abs().max().item() for gradient in expected.values())
    assert_close(gradients(policy.model, ours), expected, atol=2e-4 * largest, rtol=0)


@pytest.mark.parametrize("family", FAMILIES)
def test_scores_and_gradients_equal_those_of_plain_passes(family):
    policy, plain = shared_pair(family)
    assert policy.fast == (family in FAST_CAUSAL | FAST_SEQ2SEQ)
    assert_reads_as_plain(policy, plain)


@pytest.mark.parametrize(
    ("family", "config"),
    [
        ("gpt2", {"scale_attn_by_inverse_layer_idx": True, "reorder_and_upcast_attn": True}),
        ("gpt2", {"scale_attn_weights": False}),
        ("llama", {"rope_parameters": {"rope_type": "linear", "factor": 2.0, "rope_theta": 100.0}}),
        ("olmo", {"clip_qkv": 0.5}),
        ("qwen2", {"use_sliding_window": True, "sliding_window": 4, "max_window_layers": 1}),
        ("t5", {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}),
    ],
)
def test_variants_of_a_family_read_as_plain(family, config):
    assert_reads_as_plain(*tiny_pair(family, **config))


@pytest.mark.parametrize("family", ["gpt2", "gemma2", "bart"])
def test_several_head_chunks_change_nothing(family, monkeypatch):
    monkeypatch.setattr(head, "LOGITS_AT_ONCE", 3 * VOCAB)
    assert_reads_as_plain(*shared_pair(family))


few_tokens = st.lists(st.integers(2, 4), min_size=1, max_size=9)


@settings(max_examples=25)
@given(st.lists(st.tuples(few_tokens, few_tokens), min_size=1, max_size=6), st.integers(1, 8))
def test_any_tree_in_blocks_of_any_size_reads_as_plain(pairs, block):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tree, "SMALLEST_BLOCK", block)
        assert_reads_as_plain(*shared_pair("llama"), *zip(*pairs, strict=True))


@given(st.lists(few_tokens, min_size=1, max_size=8))
def test_a_tree_holds_each_distinct_prefix_once(sequences):
    merged = tree.PrefixTree(sequences, torch.device("cpu"), torch.float32)
    assert len(merged.tokens) == len({tuple(ids[: end + 1]) for ids in sequences for end in range(len(ids))})
    assert [merged.tokens[path].tolist() for path in merged.paths] == sequences


@pytest.mark.parametrize("family", ["gpt2", "bloom", "t5"])
def test_batch_neighbours_change_no_logprob(family):
    policy, _ = shared_pair(family)
    together = policy.read(PROMPTS, COMPLETIONS)
    for row in range(len(PROMPTS)):
        alone = policy.read([PROMPTS[row]], [COMPLETIONS[row]])
        assert_close(together[row : row + 1].score().logprobs, alone.score().logprobs, **TOLERANCE)


@pytest.mark.parametrize("family", ["gpt2", "gpt_neox", "llama", "gemma2", "t5", "bart"])
def test_bf16_autocast_trains_and_decodes(family):
    policy = tiny_policy(family)
    exact = policy.read(PROMPTS, COMPLETIONS).score().logprobs
    with torch.autocast("cpu", torch.bfloat16):
        rounded = policy.read(PROMPTS, COMPLETIONS).score().logprobs
        samples = written(policy, [SHORT, LONG], num_samples=2, min_new_tokens=3, max_new_tokens=3)
    assert (rounded - exact).abs().mean() < 0.3
    assert all(gradient.isfinite().all() for gradient in gradients(policy.model, rounded).values())
    assert [len(tokens) for group in samples for tokens in group] == [3] * 4


def test_decoding_has_no_dropout_and_leaves_the_model_training():
    policy = tiny_policy("gpt2", resid_pdrop=0.5)
    expected = written(policy, [SHORT], max_new_tokens=8)
    assert written(policy.train(), [SHORT], max_new_tokens=8) == expected
    assert policy.model.training


def test_a_remembered_source_is_encoded_once_and_forgotten_after(monkeypatch):
    monkeypatch.setattr("lmrl.models.seq2seq.CPU_ENCODED_AT_ONCE", 45)
    (policy, plain), encoded = tiny_pair("t5"), []
    assert_reads_as_plain(policy, plain)
    alone = written(policy, [SHORT, LONG], temperature=0, max_new_tokens=4)
    policy.model.get_encoder().register_forward_hook(lambda _, __, out: encoded.append(len(out.last_hidden_state)))
    with torch.no_grad(), policy.remembering_prompts():
        policy.read(PROMPTS, COMPLETIONS)
        assert written(policy, [SHORT, LONG], temperature=0, max_new_tokens=4) == alone
    assert encoded == [1, 3]
    policy.read([SHORT], [[EOS]])
    assert encoded == [1, 3, 1]
