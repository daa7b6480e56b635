from importlib.util import find_spec

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sacrebleu import corpus_bleu, corpus_chrf

from lmrl.errors import UserError
from lmrl.metrics.bleu import BleuMetric

SAMPLES = ["The dog bit the man.", "It wasn't surprising.", "The man had just bitten him."]
FIRST = ["The dog bit the man.", "It was not unexpected.", "The man bit him first."]
SECOND = [None, "No one was surprised.", "The man had bitten the dog."]
REFERENCES = [[text for text in pair if text] for pair in zip(FIRST, SECOND, strict=True)]
sentences = st.lists(st.sampled_from("abc"), max_size=9).map(" ".join)


def test_equals_sacrebleu_with_a_varying_number_of_references():
    figures = BleuMetric("en")([[text] for text in SAMPLES], REFERENCES, {}).figures
    assert figures["bleu"] == corpus_bleu(SAMPLES, [FIRST, SECOND]).score
    assert figures["chrf"] == corpus_chrf(SAMPLES, [FIRST, SECOND]).score
    assert figures["signature"].startswith("nrefs:var|case:mixed|eff:no|tok:13a|smooth:exp|")
    assert figures["chrf_signature"].startswith("nrefs:var|")
    assert figures["length"] == pytest.approx(14 / 3)


@settings(max_examples=15)
@given(sentences, sentences, sentences)
def test_samples_are_averaged_and_one_example_has_no_spread(first, second, reference):
    figures = BleuMetric()([[first, second]], [[reference]], {}).figures
    expected = (corpus_bleu([first], [[reference]]).score + corpus_bleu([second], [[reference]]).score) / 2
    assert [figures[name] for name in ("bleu_low", "bleu", "bleu_high")] == pytest.approx([expected] * 3)


def test_the_interval_is_seeded_and_holds_the_score():
    examples = ([[text] for text in SAMPLES] * 9, REFERENCES * 9, {})
    figures = BleuMetric(seed=1)(*examples).figures
    assert figures["bleu_low"] < figures["bleu"] < figures["bleu_high"]
    assert figures == BleuMetric(seed=1)(*examples).figures != BleuMetric(seed=2)(*examples).figures


@pytest.mark.parametrize(
    ("language", "reference", "tokenizer"),
    [
        *((language, "a b", "zh") for language in ("zh", "zh_CN", "zh-Hant", "zho_Hans", "Simplified Chinese")),
        *((language, "Grüße an alle", "13a") for language in (None, "de", "de_DE", "German")),
        (None, "今天天气很好 OK", "zh"),
        (None, "今日は天気がいい", "char"),
        ("th", "ฉันกินปลา", "char"),
    ],
)
def test_the_tokenizer_fits_the_language_or_else_the_script(language, reference, tokenizer):
    assert f"|tok:{tokenizer}|" in BleuMetric(language)([[reference]], [[reference]], {}).figures["signature"]


@pytest.mark.parametrize(("language", "module", "extra"), [("ja_XX", "MeCab", "ja"), ("Korean", "mecab_ko", "ko")])
def test_a_missing_tokenizer_says_what_to_install(language, module, extra):
    if find_spec(module):
        pytest.skip(f"{module} is installed")
    with pytest.raises(UserError, match=rf"pip install 'sacrebleu\[{extra}\]'"):
        BleuMetric(language)
