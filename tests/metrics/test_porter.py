import re
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nltk.stem.porter import PorterStemmer

from lmrl.metrics.porter import stem

NLTK = PorterStemmer()
SUFFIXES = re.findall(
    r"\w+",
    """s ss sses ies ied eed ed ing at bl iz y e l ll ational tional enci anci izer bli abli alli entli eli ousli
    ization ation ator alism iveness fulness ousness aliti iviti biliti fulli logi icate ative alize iciti ical ful
    ness al ance ence er ic able ible ant ement ment ent ion sion tion ou ism ate iti ous ive ize ly ity""",
)


def disagreements(words):
    return [word for word in words if len(word) > 2 and stem(word) != NLTK.stem(word)]


def test_every_pair_of_suffixes_is_stemmed_as_nltk_does():
    parts = product(["", "a", "y", "hop", "toy", "relat"], ["", *SUFFIXES], SUFFIXES)
    assert disagreements([*map("".join, parts), *NLTK.pool]) == []


@settings(max_examples=300)
@given(st.text("aeiyybdlstwz7", max_size=6))
def test_any_root_is_stemmed_as_nltk_does(root):
    assert disagreements(root + suffix for suffix in ["", *SUFFIXES]) == []


@pytest.mark.corpus
def test_real_words_are_stemmed_as_nltk_does(corpus):
    text = " ".join(path.read_text() for path in corpus.glob("summarization/*/*.source"))
    assert disagreements(set(re.findall("[a-z0-9]+", text.lower()))) == []
