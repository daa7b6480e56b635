from collections import Counter
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lmrl.data.samples.grammar import Draw


@pytest.mark.parametrize(
    ("template", "shares"),
    [("(a*3|b|)!", {"a!": 0.6, "b!": 0.2, "!": 0.2}), (["a", "(b|c)"], {"a": 0.5, "b": 0.25, "c": 0.25})],
)
def test_choices_follow_their_weights(template, shares):
    random = Random(0)
    counts = Counter(Draw({"text": template}, {}, random)["text"] for _ in range(5000))
    assert {text: count / 5000 for text, count in counts.items()} == pytest.approx(shares, abs=0.02)


@given(seed=st.integers())
def test_every_mention_of_a_slot_agrees(seed):
    slots = {"text": "{pet} {pet} ({pet.sound}|{pet.sound})", "pet": "(cat|dog)", "end": "!"}
    things = {"cat": {"sound": "miaow{end}"}, "dog": {"sound": "woof"}}
    assert Draw(slots, things, Random(seed))["text"] in {"cat cat miaow!", "dog dog woof"}
