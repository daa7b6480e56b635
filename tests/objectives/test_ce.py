import pytest
import torch
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence

from batches import batch_of
from lmrl.errors import UserError
from lmrl.objectives.ce import CrossEntropy
from tiny import EOS, SEQ2SEQ, tiny_model, tiny_policy

PROMPTS = [[5, 6, 7, 8], [9], [5, 6]]
COMPLETIONS = [[10, EOS], [11, 12, 13, 14, EOS], [7, 8, EOS]]


def padded(rows, value):
    return pad_sequence([torch.tensor(row) for row in rows], batch_first=True, padding_value=value)


def by_transformers(family, whole_text=False):
    """Its loss, and its logits beside their targets."""
    if family in SEQ2SEQ:
        inputs, labels = PROMPTS, padded(COMPLETIONS, -100)
    else:
        pairs = list(zip(PROMPTS, COMPLETIONS, strict=True))
        inputs = [prompt + completion for prompt, completion in pairs]
        labels = padded(inputs if whole_text else [[-100] * len(p) + c for p, c in pairs], -100)
    output = tiny_model(family)(padded(inputs, 0), attention_mask=(padded(inputs, -1) >= 0).long(), labels=labels)
    logits, targets = (output.logits, labels) if family in SEQ2SEQ else (output.logits[:, :-1], labels[:, 1:])
    return output.loss, logits.flatten(0, 1), targets.flatten()


def loss_of(family, **options):
    return CrossEntropy(**options).step(tiny_policy(family), batch_of(PROMPTS, COMPLETIONS), 0).loss


@pytest.mark.parametrize("family", ["gpt2", "llama", "t5", "bart"])
def test_the_loss_is_that_of_transformers_and_smoothing_that_of_torch(family):
    loss, logits, targets = by_transformers(family)
    torch.testing.assert_close(loss_of(family), loss)
    smoothed = cross_entropy(logits, targets, label_smoothing=0.2)
    torch.testing.assert_close(loss_of(family, label_smoothing=0.2), smoothed)


def test_whole_text_also_learns_the_prompts():
    torch.testing.assert_close(loss_of("gpt2", whole_text=True), by_transformers("gpt2", whole_text=True)[0])


def test_whole_text_is_refused_for_an_encoder():
    with pytest.raises(UserError, match="needs a causal model"):
        loss_of("t5", whole_text=True)
