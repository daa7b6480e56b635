import pytest
import torch
from torch.testing import assert_close

from lmrl.models import attention
from lmrl.models.dropout import FastDropout, drop
from tiny import EOS, FAST_CAUSAL, FAST_SEQ2SEQ, random_prompts, tiny_policy


@pytest.mark.parametrize("rate", [0.001, 0.1, 0.9])
def test_it_drops_its_share_independently_and_keeps_the_mean(rate):
    torch.manual_seed(0)
    values = torch.ones(1001, 999, requires_grad=True)
    dropped = drop(values, rate)
    dropped.sum().backward()
    gone, error = (dropped == 0).float().flatten(), 4 * (rate / values.numel()) ** 0.5
    assert float(gone.mean()) == pytest.approx(rate, abs=error)
    assert float((gone[1:] * gone[:-1]).mean()) == pytest.approx(rate**2, abs=error)
    assert float(dropped.detach().max()) == pytest.approx(1 / (1 - rate), rel=1e-4)
    assert torch.equal(values.grad, dropped)


def test_it_follows_torchs_seed_and_the_mode_and_keeps_the_type():
    layer, values = FastDropout(0.5), torch.ones(3, 50, dtype=torch.bfloat16).T
    torch.manual_seed(1)
    first, second = layer(values), layer(values)
    torch.manual_seed(1)
    assert torch.equal(layer(values), first) and not torch.equal(first, second) and first.dtype == values.dtype
    assert layer.eval()(values) is values


@pytest.mark.parametrize("lengths", [(5, 9), (6, 6)])
@pytest.mark.parametrize("family", FAST_CAUSAL | FAST_SEQ2SEQ)
def test_the_attention_that_dropout_uses_equals_the_fused_one(family, lengths, monkeypatch):
    policy, prompts = tiny_policy(family), random_prompts(*lengths)
    fused = policy(prompts, [[7, 8, 9, EOS], [5, 3]]).logprobs
    monkeypatch.setattr(attention, "_fused_is_slow", lambda *_: True)
    assert_close(policy(prompts, [[7, 8, 9, EOS], [5, 3]]).logprobs, fused, atol=2e-4, rtol=2e-4)


def test_attention_drops_its_weights():
    torch.manual_seed(0)
    nothing = torch.zeros(1, 2, 200, 4)
    weights = attention.attention(nothing, nothing, torch.eye(200).expand(1, 2, -1, -1), dropout_p=0.25)
    assert float((weights == 0).float().mean()) == pytest.approx(0.25, abs=0.01)
    assert float(weights.sum(-1).mean()) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("family", ["gpt2", "llama", "bart"])
def test_in_bf16_a_pass_for_a_gradient_rounds_as_a_pass_without_one(family):
    policy, pair = tiny_policy(family).train(), (random_prompts(5, 9), [[7, 8, 9, EOS], [5, 3]])
    with torch.autocast("cpu"), policy.without_dropout():
        assert torch.equal(policy(*pair).logprobs, torch.no_grad()(policy)(*pair).logprobs)


def test_attention_in_bf16_keeps_its_scores_exact():
    torch.manual_seed(0)
    query, key, value = (torch.randn(1, 2, 20, 8).add(offset).bfloat16() for offset in (0, 50, 0))
    exact = attention.attention(query.float(), key.float(), value.float())
    with torch.autocast("cpu"):
        assert_close(attention.attention(query, key, value, training=True).float(), exact, atol=0.02, rtol=0)
