import pytest
from hypothesis import given
from hypothesis import strategies as st

from lmrl.errors import UserError
from lmrl.rewards.plan import PlanReward
from lmrl.text.plans import Step, format_plan

steps = st.sampled_from([Step("Go", ("a",)), Step("Go", ("b",)), Step("Take", ("a",))])
plans = st.lists(steps, min_size=1, max_size=5)
weights = st.sampled_from([0, 0.1, 0.3, 0.5, 1])


def reward(plan, reference, weight):
    return PlanReward(weight)(prompts=[""], completions=[format_plan(plan)], references=[[format_plan(reference)]])[0]


def test_gives_partial_credit_against_the_best_reference():
    completions = ["0.Go<a> 1.Take<b>", "0.Go<a> 1.Take<c>", "0.Go<a>", "0.Go<a> 1.Take<b> 2.Go<a> 3.Go<a>", "junk"]
    references = [["0.Wait<>", "0.Go<a> 1.Take<b>"]] * 5
    assert PlanReward()(prompts=[""] * 5, completions=completions, references=references) == [1, 0.25, 0.25, 0.25, 0]


@given(plans, plans, weights)
def test_only_the_reference_gets_one(plan, reference, weight):
    assert reward(reference, reference, weight) == 1
    assert plan == reference or 0 <= reward(plan, reference, weight) < 1


@given(plans, plans, plans, weights)
def test_steps_beyond_the_length_of_the_reference_never_raise_it(start, extra, reference, weight):
    plan = (start * 5)[: max(len(start), len(reference))]
    for padding in (extra, plan, reference):
        assert reward(plan + padding, reference, weight) <= reward(plan, reference, weight)


@given(plans, plans, weights)
def test_a_cut_never_raises_it_except_by_removing_surplus(plan, reference, weight):
    without_surplus = plan[: len(reference)]
    for length in range(len(plan) + 1):
        assert reward(plan[:length], reference, weight) <= reward(without_surplus, reference, weight)


def test_a_weight_outside_the_range_is_refused():
    with pytest.raises(UserError, match="whole_weight"):
        PlanReward(1.5)
