from itertools import combinations
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lmrl.errors import UserError
from lmrl.metrics.plans import PlanMetric

PLAN = "0.Go<desk> 1.Take<pen> 2.Go<bin> 3.Put<pen,bin>"
NAMES = ["action_accuracy", "argument_accuracy", "step_accuracy", "plan_accuracy", "plan_accuracy_after_first"]


@pytest.mark.parametrize(
    ("sample", "expected"),
    [
        (PLAN, [100, 100, 100, 100, 100, 0]),
        (PLAN.replace("desk", "bed"), [100, 75, 75, 0, 100, 0]),
        (PLAN.replace("Take", "Wash"), [75, 100, 75, 0, 0, 0]),
        ("0.Go<desk> 1.Take<pen>", [50, 50, 50, 0, 0, 0]),
        (PLAN + " 4.Go<desk>", [80, 80, 80, 0, 0, 0]),
        (PLAN + " junk", [0, 0, 0, 0, 0, 100]),
        ("", [0, 0, 0, 0, 0, 100]),
    ],
)
def test_missing_and_extra_steps_are_wrong(sample, expected):
    figures = PlanMetric()([[sample]], [[PLAN]], {}).figures
    assert figures == pytest.approx(dict(zip([*NAMES, "unparsed"], expected, strict=True)))


def test_an_empty_plan_is_wrong_after_the_only_step():
    assert PlanMetric()([[""]], [["0.Go<desk>"]], {}).figures["plan_accuracy_after_first"] == 0


def test_the_best_reference_counts():
    assert PlanMetric()([[PLAN]], [["0.Go<desk>", PLAN, "0.Go<bed>"]], {}).figures["plan_accuracy"] == 100


@given(st.lists(st.lists(st.booleans(), min_size=6, max_size=6), min_size=1, max_size=4))
def test_pass_at_k_is_the_mean_over_all_subsets(right):
    samples = [[PLAN if ok else "" for ok in row] for row in right]
    figures = PlanMetric()(samples, [[PLAN]] * len(right), {}).figures
    expected = {
        f"pass@{k}": 100 * fmean(any(subset) for row in right for subset in combinations(row, k)) for k in (1, 2, 4, 6)
    }
    assert {name: value for name, value in figures.items() if "@" in name} == pytest.approx(expected)
    assert figures["plan_accuracy"] == pytest.approx(expected["pass@1"])
    assert figures["plan_accuracy_sample_2"] == pytest.approx(100 * fmean(row[1] for row in right))


def test_tables_break_the_figures_down():
    samples = [[PLAN, PLAN], ["0.Go<bed>", "0.Go<bed>"]]
    by_action, by_type = PlanMetric()(samples, [[PLAN]] * 2, {"task_type": ["easy", "hard"]}).tables
    assert by_action.rows == [["Go", 4, 75, 50, 50], ["Put", 2, 50, 50, 50], ["Take", 2, 50, 50, 50]]
    assert by_type.rows == [["easy", 1, 100, 100], ["hard", 1, 0, 0]]


@pytest.mark.parametrize(
    ("samples", "references", "message"),
    [
        ([[PLAN], [PLAN]], [[PLAN], ["boil it"]], "example 2 is not a plan: 'boil it'"),
        ([], [], "no examples"),
        ([[PLAN]], [[PLAN], [PLAN]], "for 1 examples and references for 2"),
        ([PLAN], [[PLAN]], "samples of example 1 must be a list"),
        ([[PLAN]], [[]], "references of example 1 must be a list"),
        ([[PLAN], [PLAN, PLAN]], [[PLAN], [PLAN]], "Example 2 has 2 samples"),
    ],
)
def test_bad_input_is_named(samples, references, message):
    with pytest.raises(UserError, match=message):
        PlanMetric()(samples, references, {})
