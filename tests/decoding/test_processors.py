import pytest
import torch
import transformers
from transformers import NoBadWordsLogitsProcessor, PrefixConstrainedLogitsProcessor, SequenceBiasLogitsProcessor

from lmrl.errors import UserError
from tiny import EOS, plain_generate, random_prompts, tiny_pair, tiny_policy, written

PROMPTS = random_prompts(3, 8, 2, 5, 4, 1, 6, 7)


class Follower:
    """Rebuilds each row from what `select_rows` told it, and checks that against the tokens that it is shown."""

    def __init__(self):
        self.rows, self.events = [], set()

    def select_rows(self, parents, lengths):
        old = [parent for parent in parents if parent is not None]
        happened = {
            "fork": len(set(old)) < len(old),
            "reorder": old != sorted(old),
            "drop": len(set(old)) < len(self.rows),
            "join": old and None in parents,
        }
        self.events |= {event for event, seen in happened.items() if seen}
        self.expected, self.lengths = [None if parent is None else self.rows[parent] for parent in parents], lengths

    def __call__(self, input_ids, scores):
        self.rows = [row[-length:] for row, length in zip(input_ids.tolist(), self.lengths, strict=True)]
        assert all(before in (None, row[:-1]) for before, row in zip(self.expected, self.rows, strict=True))
        return scores


@pytest.mark.parametrize(
    ("family", "options", "events"),
    [
        ("llama", {"num_samples": 3, "batch_tokens": 140}, {"fork", "drop", "join"}),
        ("llama", {"num_beams": 3, "temperature": 0}, {"fork", "drop", "reorder"}),
        ("t5", {"num_beams": 3, "temperature": 0}, {"fork", "drop", "reorder"}),
    ],
)
def test_a_stateful_processor_is_told_how_rows_move(family, options, events):
    policy, _ = tiny_pair(family, ends_early=True)
    follower, options = Follower(), options | {"max_new_tokens": 10}
    assert written(policy, PROMPTS, processors=[follower], **options) == written(policy, PROMPTS, **options)
    assert follower.events >= events


def after_the_last_token(batch, tokens):
    return [EOS, *range(2 + int(tokens[-1]) % 50, 258, 50)]


@pytest.mark.parametrize("num_beams", [1, 3])
@pytest.mark.parametrize("kind", ["prefix", "bias", "bad_words"])
@pytest.mark.parametrize("family", ["llama", "bart"])
def test_stock_processors_give_the_result_of_transformers(family, kind, num_beams):
    policy, plain = tiny_pair(family)
    options = {"num_beams": num_beams, "max_new_tokens": 5}
    free = written(policy, PROMPTS[:2], temperature=0, **options)
    make = {
        "prefix": lambda: PrefixConstrainedLogitsProcessor(after_the_last_token, num_beams),
        "bias": lambda: SequenceBiasLogitsProcessor([[[9], 3.0], [[9, 11], 9.0], [free[0][0][:2], -5.0]]),
        "bad_words": lambda: NoBadWordsLogitsProcessor([free[0][0][:1], free[1][0][1:3]], EOS),
    }[kind]
    expected = [plain_generate(plain, prompt, logits_processor=[make()], **options) for prompt in PROMPTS[:2]]
    assert written(policy, PROMPTS[:2], temperature=0, processors=[make()], **options) == expected != free


def test_processors_come_before_top_k():
    def only_nine(input_ids, scores):
        return scores.masked_fill(torch.arange(scores.shape[1]) != 9, -torch.inf)

    assert written(tiny_policy(), [[5]], processors=[only_nine], top_k=1, max_new_tokens=2) == [[[9, 9]]]


@pytest.mark.parametrize("options", [{}, {"temperature": 0}, {"temperature": 0, "num_beams": 2}], ids=str)
def test_ruling_out_every_token_is_an_error(options):
    with pytest.raises(UserError, match="rule out every token"):
        written(tiny_policy(), [[5]], processors=[lambda _, scores: scores - torch.inf], **options)


@pytest.mark.parametrize("options", [{"num_samples": 2}, {"temperature": 0, "num_beams": 2}], ids=str)
@pytest.mark.parametrize("wrap", [lambda one: one, lambda one: transformers.LogitsProcessorList([one])])
def test_the_batch_id_of_a_prefix_constraint_is_the_place_of_the_prompt(options, wrap):
    processor = PrefixConstrainedLogitsProcessor(lambda batch_id, _: [10 + batch_id], options.get("num_beams", 1))
    groups = written(tiny_policy(), PROMPTS, processors=[wrap(processor)], max_new_tokens=2, **options)
    assert [group[-1] for group in groups] == [[10 + place] * 2 for place in range(len(PROMPTS))]


@pytest.mark.parametrize(
    "make",
    [
        lambda ids, _: transformers.MinNewTokensLengthLogitsProcessor(ids.shape[1], 6, EOS),
        lambda ids, _: transformers.ExponentialDecayLengthPenalty((1, 2.0), EOS, ids.shape[1]),
        lambda ids, _: transformers.RepetitionPenaltyLogitsProcessor(3.0, prompt_ignore_length=ids.shape[1]),
        lambda ids, _: transformers.EncoderRepetitionPenaltyLogitsProcessor(3.0, ids),
        lambda ids, _: transformers.EncoderNoRepeatNGramLogitsProcessor(1, ids),
        lambda _, model: transformers.UnbatchedClassifierFreeGuidanceLogitsProcessor(2.0, model),
    ],
)
def test_a_processor_built_for_one_batch_is_right_for_one_prompt_and_refused_for_more(make):
    policy, plain = tiny_pair("llama", ends_early=True)
    one, two = torch.tensor(PROMPTS[1:2]), torch.tensor(PROMPTS[1:2] * 2)
    expected = plain_generate(plain, PROMPTS[1], logits_processor=[make(one, plain)], max_new_tokens=8)
    assert written(policy, PROMPTS[1:2], temperature=0, processors=[make(one, plain)], max_new_tokens=8) == [expected]
    with pytest.raises(UserError, match=type(make(two, plain)).__name__):
        written(policy, PROMPTS[:2], processors=[make(two, plain)])
