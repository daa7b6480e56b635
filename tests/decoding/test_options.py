import pytest

from lmrl.decoding.options import Decoding
from lmrl.errors import UserError

BEAMS = {"temperature": 0, "num_beams": 4}


@pytest.mark.parametrize(
    ("defaults", "given", "expected"),
    [
        (BEAMS, {"top_k": None}, BEAMS),
        (BEAMS, {"temperature": 0}, BEAMS),
        (BEAMS, {"num_samples": 3}, BEAMS | {"num_samples": 3}),
        (BEAMS, {"num_samples": 5}, {"num_samples": 5}),
        (BEAMS, {"temperature": 0.7}, {"temperature": 0.7}),
        (BEAMS, {"top_p": 0.9}, {"top_p": 0.9}),
        (BEAMS, {"num_beams": 1}, {"temperature": 0}),
        ({"temperature": 0.7}, {"top_k": 5}, {"temperature": 0.7, "top_k": 5}),
        ({}, {"num_beams": 4}, BEAMS),
        ({"num_samples": 8}, {"num_beams": 4}, BEAMS | {"num_samples": 4}),
        ({"min_new_tokens": 50}, {"max_new_tokens": 10}, {"min_new_tokens": 10, "max_new_tokens": 10}),
        ({}, {"min_new_tokens": 300}, {"min_new_tokens": 300, "max_new_tokens": 300}),
        ({}, {"stop": ["a", "b"]}, {"stop": ("a", "b")}),
        ({}, {"stop": "ab"}, {"stop": ("ab",)}),
    ],
)
def test_defaults_give_way_to_what_the_caller_asks_for(defaults, given, expected):
    assert Decoding(**defaults).updated(**given) == Decoding(**expected)


@pytest.mark.parametrize(
    "given",
    [
        {"temperature": -1},
        {"temperature": float("nan")},
        {"temprature": 1},
        {"top_k": -1},
        {"top_k": 1.5},
        {"top_p": 0},
        {"top_p": 1.1},
        {"num_samples": 0},
        {"num_samples": 3, "num_beams": 2},
        {"num_beams": 2, "temperature": 1},
        {"max_new_tokens": 0},
        {"max_new_tokens": -1},
        {"min_new_tokens": 5, "max_new_tokens": 4},
        {"repetition_penalty": 0},
        {"early_stopping": "sometimes"},
        {"stop": ""},
    ],
    ids=str,
)
def test_a_bad_option_is_refused_by_name(given):
    with pytest.raises(UserError, match=next(iter(given))):
        Decoding().updated(**given)
