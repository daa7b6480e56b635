import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from lmrl.losses.baselines import group_norm, leave_one_out

REWARDS = st.floats(-100, 100)


@given(st.lists(REWARDS, min_size=2, max_size=9))
def test_leave_one_out_subtracts_the_mean_of_the_siblings(rewards):
    expected = [reward - (sum(rewards) - reward) / (len(rewards) - 1) for reward in rewards]
    assert leave_one_out(torch.tensor([rewards], dtype=torch.float64))[0].tolist() == pytest.approx(expected, abs=1e-9)


def test_group_norm_standardises_each_group_alone():
    rewards = torch.tensor([[1.0, 2.0, 3.0], [0.0, 0.0, 3.0]])  # Means 2 and 1; deviations 1 and √3.
    expected = torch.tensor([[-1, 0, 1], [-0.57735, -0.57735, 1.15470]])
    torch.testing.assert_close(group_norm(rewards), expected, atol=2e-4, rtol=0)


@pytest.mark.parametrize("baseline", [leave_one_out, group_norm])
@given(REWARDS, st.integers(2, 9))
def test_equal_rewards_give_exact_zeros(baseline, reward, samples):
    assert not baseline(torch.full((1, samples), reward, dtype=torch.float64)).any()
