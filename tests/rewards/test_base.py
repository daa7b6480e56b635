import numpy as np
import pytest

from lmrl.errors import UserError
from lmrl.rewards.base import compute_rewards
from lmrl.rewards.plan import PlanReward


def compute(function, columns=(), **data):
    function.columns = columns
    return compute_rewards(function, ["p1", "p2"], ["good", ""], data)


def test_passes_only_the_named_columns_and_gives_floats():
    rewards = compute(lambda prompts, completions, label: np.array(label), ("label",), label=[1, 0], other=[2, 3])
    assert rewards == [1, 0]
    assert {type(reward) for reward in rewards} == {float}


def test_a_missing_column_gets_a_suggestion():
    with pytest.raises(UserError, match=r"'label'.*Did you mean 'labels'"):
        compute(lambda **_: [0, 0], ("label",), labels=[1, 0])


@pytest.mark.parametrize("value", [float("nan"), float("-inf"), None, "1", [1, 2]])
def test_a_value_that_is_no_finite_number_names_its_sample(value):
    with pytest.raises(UserError, match=r"sample 2 \(prompt 'p2', completion ''\)"):
        compute(lambda **_: [1.0, value])


@pytest.mark.parametrize(
    ("result", "message"), [([1], "1 values for 2"), (None, "returned None"), ({0: 5, 1: 5}, "Return a list")]
)
def test_a_result_of_the_wrong_shape_is_refused(result, message):
    with pytest.raises(UserError, match=message):
        compute(lambda **_: result)


def test_an_exception_names_its_sample_and_line():
    with pytest.raises(UserError, match=r"(?s)sample 2 .*ZeroDivisionError.*test_base.py, line \d+"):
        compute(lambda prompts, completions: [1 / len(text) for text in completions])


def test_an_exception_that_no_sample_raises_alone_names_the_batch():
    with pytest.raises(UserError, match="the batch that starts with sample 1"):
        compute(lambda prompts, completions: [1 / (len(completions) - 2)])


@pytest.mark.parametrize("second", [["prose"], "0.Go<a>", [], None])
def test_a_bad_reference_names_its_sample(second):
    with pytest.raises(UserError, match="sample 2"):
        compute_rewards(PlanReward(), ["p1", "p2"], ["", ""], {"references": [["0.Go<a>"], second]})
