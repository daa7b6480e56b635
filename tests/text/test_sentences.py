import pytest
from hypothesis import given
from hypothesis import strategies as st

from lmrl.text.sentences import split_sentences


@pytest.mark.parametrize(
    ("separator", "sentences"),
    [
        (" ", ["It rained.", "Did it?", "Yes!"]),
        (" ", ["it rained .", "we left ."]),
        (" ", ["Dr. J. Smith paid 3.5 in the U.S. market, e.g. here.", "He left."]),
        (" ", ['"Why?" he asked.', "She said “Go.”", "He went."]),
        (" ", ["वह आया।", "هل جاء؟", "Да."]),
        ("\r\n\n", ["no mark", "Dr.", "end"]),
        ("", ["他说：“走吧。”", "真的吗？！", "好。"]),
        ("", []),
    ],
)
def test_finds_the_sentences(separator, sentences):
    assert split_sentences(separator.join(sentences)) == sentences


@given(st.text('aB .?"\n。好'))
def test_loses_only_white_space(text):
    assert "".join("".join(split_sentences(text)).split()) == "".join(text.split())
