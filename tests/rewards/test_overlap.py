import pytest
from hypothesis import given
from hypothesis import strategies as st
from rouge_score.rouge_scorer import RougeScorer
from sacrebleu import sentence_bleu

from lmrl.errors import UserError
from lmrl.rewards.overlap import BleuReward, RougeReward

texts = st.lists(st.sampled_from(["the", "cat", "Cats", "sat,", "sitting"]), max_size=12).map(" ".join)


def score(reward, completion, *references):
    return reward(prompts=[""], completions=[completion], references=[list(references)])[0]


@given(texts, texts)
def test_rouge_is_the_mean_f1_of_rouge_score(completion, reference):
    scores = RougeScorer(["rouge1", "rouge2", "rougeL"], use_stemmer=True).score(reference, completion)
    assert score(RougeReward(), completion, reference) == pytest.approx(sum(s.fmeasure for s in scores.values()) / 3)
    assert score(RougeReward(["rouge2"]), completion, reference) == scores["rouge2"].fmeasure


@given(texts, st.lists(texts, min_size=1, max_size=3))
def test_bleu_is_the_sentence_bleu_of_sacrebleu(completion, references):
    assert score(BleuReward(), completion, *references) == pytest.approx(
        sentence_bleu(completion, references).score / 100
    )


@pytest.mark.parametrize("reward", [RougeReward(), BleuReward(), BleuReward("zh")])
def test_chinese_gets_full_partial_and_no_credit(reward):
    same, near, empty = (score(reward, text, "今天天气很好") for text in ("今天天气很好", "今天天气不好", ""))
    assert 1 == same > near > 0.3 > empty == 0


@pytest.mark.parametrize(("kinds", "message"), [(["rougel"], "Did you mean"), ([], "empty")])
def test_bad_kinds_are_refused(kinds, message):
    with pytest.raises(UserError, match=message):
        RougeReward(kinds)
