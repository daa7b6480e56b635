from itertools import count, islice

import pytest
import torch

from lmrl.decoding.drafts import Drafter
from lmrl.decoding.loop import Prompt, decode
from lmrl.decoding.options import Decoding
from lmrl.decoding.queue import READ_AHEAD
from tiny import EOS, decoded, random_prompts, tiny_pair, tiny_policy, written


def record_passes(policy):
    """A list that gains the number of tokens in each pass."""
    sizes = []
    policy.model.get_input_embeddings().register_forward_hook(lambda _, inputs, __: sizes.append(inputs[0].numel()))
    return sizes


def spelling(policy, text, prompt):
    """A processor that makes the model write this text after the prompt."""
    (tokens,) = policy.codec.encode_completions([text])

    def force(input_ids, scores):
        return scores.index_fill(1, torch.tensor(tokens[input_ids.shape[1] - len(policy.codec.lead(prompt))]), 1e4)

    return force


@pytest.mark.parametrize(
    "options",
    [
        {"temperature": 0},
        {"temperature": 0.3, "num_samples": 3, "top_p": 0.9},
        {"temperature": 0.2, "num_samples": 2, "no_repeat_ngram_size": 4, "min_new_tokens": 4, "batch_tokens": 120},
        {"temperature": 0, "repetition_penalty": 1.2, "stop": ("a", "e", "T", "5")},
    ],
    ids=str,
)
@pytest.mark.parametrize("family", ["gpt2", "llama"])
def test_drafts_change_no_token_and_no_logprob(family, options):
    policy, _ = tiny_pair(family, ends_early=True)
    prompts, drafter = random_prompts(3, 8, 1, 5), Drafter()
    options = options | {"max_new_tokens": 16, "logprobs": "sampler"}
    expected = [sample for group in decoded(policy, prompts, **options) for sample in group]
    for _ in range(3):  # The drafter grows surer each time.
        samples = [sample for group in decoded(policy, prompts, drafter=drafter, **options) for sample in group]
        for sample, plain in zip(samples, expected, strict=True):
            assert (sample.token_ids, sample.finish_reason) == (plain.token_ids, plain.finish_reason)
            assert sample.logprobs == pytest.approx(plain.logprobs, abs=1e-3)


def test_drafts_save_passes_on_repetitive_text():
    policy = tiny_policy("llama")
    options = {"temperature": 0, "repetition_penalty": 0.01, "min_new_tokens": 100, "max_new_tokens": 100}
    expected = written(policy, [[5, 6]], **options)
    passes = record_passes(policy)
    assert written(policy, [[5, 6]], drafter=Drafter(), **options) == expected
    assert len(passes) < 70


def test_drafts_back_off_on_random_text():
    policy = tiny_policy("llama")
    passes = record_passes(policy)
    written(policy, [[5]], drafter=Drafter(), temperature=50, min_new_tokens=300, max_new_tokens=300)
    assert sum(passes[-150:]) < 160


@pytest.mark.parametrize("family", ["gpt2", "t5"])
@pytest.mark.parametrize("num_beams", [1, 2])
@pytest.mark.parametrize(
    ("stop", "text", "tokens", "reason"),
    [("é!", "one caf", 10, "stop"), (("two", " "), "one", 4, "stop"), ("absent", "one café! two", 15, "eos")],
)
def test_a_completion_ends_before_the_first_stop_string(family, num_beams, stop, text, tokens, reason):
    policy = tiny_policy(family)
    (prompt,) = policy.codec.encode_prompts(["absent é!"])
    options = {"temperature": 0, "num_beams": num_beams, "max_new_tokens": 15, "stop": stop}
    [[completion]] = decoded(policy, [prompt], processors=[spelling(policy, "one café! two", prompt)], **options)
    assert (completion.text, completion.finish_reason) == (text, reason)
    assert num_beams > 1 or len(completion.token_ids) == tokens


@pytest.mark.parametrize("options", [{}, {"num_beams": 2}, {"drafter": Drafter()}], ids=["greedy", "beams", "drafts"])
def test_each_row_stops_at_the_context_limit(options):
    policy, prompts = tiny_policy("gpt2", n_positions=16), [[5] * 15, [5] * 2, [5] * 12]
    groups = decoded(policy, prompts, temperature=0, min_new_tokens=8, max_new_tokens=8, **options)
    ends = [(len(completion.token_ids), completion.finish_reason) for (completion,) in groups]
    assert ends == [(1, "context"), (8, "length"), (4, "context")]


@pytest.mark.parametrize("options", [{}, {"num_beams": 2}], ids=["greedy", "beams"])
def test_a_plain_model_reads_no_position_past_its_context(options):
    policy = tiny_policy("gpt_neo", max_position_embeddings=16)
    groups = written(policy, [[5] * 14, [5] * 2], temperature=0, min_new_tokens=12, max_new_tokens=12, **options)
    assert [len(tokens) for (tokens,) in groups] == [2, 12]


@pytest.mark.parametrize("family", ["llama", "bloom", "t5"])
def test_completions_come_in_input_order(family):
    policy, _ = tiny_pair(family, ends_early=True)
    prompts, options = random_prompts(2, 9, 1, 5, 9, 3), {"temperature": 0, "max_new_tokens": 6}
    alone = [written(policy, [prompt], **options)[0] for prompt in prompts]
    assert written(policy, prompts, batch_tokens=45, **options) == alone


def test_an_endless_stream_of_prompts_is_read_lazily():
    numbers = count()
    prompts = (Prompt([EOS + 1 + number % 7] * (1 + number % 3), number) for number in numbers)
    assert len(list(islice(decode(tiny_policy(), prompts, Decoding(max_new_tokens=2)), 5))) == 5
    assert next(numbers) <= 2 * READ_AHEAD


def test_no_prompts_give_no_completions():
    assert decoded(tiny_policy(), []) == []
