import pytest
from hypothesis import given
from hypothesis import strategies as st

from lmrl.errors import UserError
from lmrl.tasks.schedules import Schedule


@pytest.mark.parametrize(
    ("schedule", "factors"),
    [
        (Schedule("linear", warmup=0), [1, 0.75, 0.5, 0.25]),
        (Schedule("linear", warmup=0.5, final=0.5), [1 / 3, 2 / 3, 1, 0.75]),
        (Schedule("cosine", warmup=0), [1, 0.853553, 0.5, 0.146447]),
        (Schedule("exponential", warmup=0, final=1 / 16), [1, 0.5, 0.25, 0.125]),
        (Schedule("constant", warmup=0.25), [0.5, 1, 1, 1]),
    ],
)
def test_each_shape_gives_its_worked_example(schedule, factors):
    assert [schedule.factor(step, 4) for step in range(4)] == pytest.approx(factors, abs=1e-6)


@given(st.sampled_from(["linear", "cosine", "constant"]), st.floats(0, 0.99), st.integers(1, 300))
def test_every_step_has_a_rate_and_one_has_the_peak(shape, warmup, steps):
    factors = [Schedule(shape, warmup).factor(step, steps) for step in range(steps)]
    assert min(factors) > 0 and max(factors) == 1


@pytest.mark.parametrize("settings", [{"warmup": 100}, {"final": 2}, {"shape": "exponential"}])
def test_impossible_settings_are_refused(settings):
    with pytest.raises(UserError, match=r"scheduler\."):
        Schedule(**settings)
