from unicodedata import normalize

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rouge_score.rouge_scorer import RougeScorer

from lmrl.metrics.rouge import KINDS, Reference, RougeMetric
from lmrl.rewards.overlap import RougeReward

ROUGE_SCORE = RougeScorer(KINDS, use_stemmer=True)
WORDS = ["the", "The", "cat", "cats", "running", "runs", "café", "it’s", "“so”", "3.5", "a_b", "ﬁt", "—", "\n", "£5"]
english = st.lists(st.sampled_from(WORDS), max_size=90).map(" ".join)


def figures(sample, *references):
    return RougeMetric()([[sample]], [references], {}).figures


def rouge_score(sample, reference):
    return [score.fmeasure for score in ROUGE_SCORE.score(reference, sample).values()]


@settings(max_examples=200)
@given(english, english)
def test_english_scores_are_exactly_those_of_rouge_score(sample, reference):
    assert Reference(reference).score(sample, KINDS) == rouge_score(sample, reference)


@settings(max_examples=300)
@given(*[st.text("abc \n", max_size=120).map(" ".join)] * 2)
def test_lsum_breaks_ties_between_subsequences_as_rouge_score_does(sample, reference):
    assert Reference(reference).score(sample, KINDS) == rouge_score(sample, reference)


@pytest.mark.parametrize(
    ("sample", "reference"),
    [
        ("cafe", "café"),
        ("a VAE", "β-VAE"),
        ("Nguyen wins", "Nguyễn Phú Trọng wins"),
        ("Beijing is large", "The old city of Beijing (北京) is large"),
        ("the cat 你好", "the cat"),
        ("Die Mädchen üben", "Das Mädchen übt"),
        ("déjà à l’école", "à côté de l’école"),
    ],
)
def test_latin_text_with_some_other_letters_is_scored_as_rouge_score_does(sample, reference):
    assert Reference(reference).score(sample, KINDS) == rouge_score(sample, reference)


@pytest.mark.parametrize(
    ("reference", "sample", "rouge1"),
    [
        ("今天天气好。", "今天下大雨。", 40),
        ("iPhone 15 发布", "iPhone 15 停产", 50),
        ("ねこがすき", "いぬがすき", 60),
        ("ฉันกินปลา", "ฉันกินนมสด", 100 * 8 / 15),
        ("Кошка спит дома", "кошка спит тут", 200 / 3),
        ("मुझे किताब पसंद है", "मुझे कातिब पसंद है", 75),
        ("ذهب الولد إلى المدرسة", "ذهب الولد إلى البيت", 75),
        ("나는 학교에 간다", "나는 집에 간다", 200 / 3),
        ("Η γάτα τρώει", "Η γάτα πίνει", 200 / 3),
        ("mẹ ở chợ", "má ở chợ", 200 / 3),
    ],
)
def test_other_scripts_score_fully_when_equal_and_partly_when_not(reference, sample, rouge1):
    same = figures(reference, reference)
    assert [same[kind] for kind in KINDS] == [100] * 4
    assert figures(sample, reference)["rouge1"] == pytest.approx(rouge1)


def test_an_accented_language_keeps_its_words_whole_and_english_with_names_does_not_change():
    def rouge1(sample, references, language=None):
        return RougeMetric(language)([[sample]] * len(references), [[text] for text in references], {}).figures[
            "rouge1"
        ]

    german = ["schön", "schün", "schän", "schßn", normalize("NFD", "schén")]
    assert rouge1("schön", german) == rouge1(normalize("NFD", "schön"), german) == 20
    assert (rouge1("schön", ["schän"], "de_DE"), rouge1("schön", german[:4], "English")) == (0, 100)
    assert rouge1("M ller", [f"M{letter}ller" for letter in "äöüéèå"]) == 100
    reward = RougeReward("rouge1", references=german)
    assert reward(prompts=[""] * 2, completions=["schön", "schän"], references=[["schön"]] * 2) == [1, 0]


def test_lsum_splits_sentences():
    result = figures("Dogs bark. Cats sleep.", "Cats sleep. Dogs bark.")
    assert (result["rougeL"], result["rougeLsum"]) == (50, 100)


def test_every_kind_uses_the_reference_with_the_best_rouge1():
    result = figures("a b c d", "a b c x", "d c b a")
    assert (result["rouge1"], result["rouge2"], result["rougeL"]) == (100, 0, 25)


def test_figures_are_means_over_samples():
    result = RougeMetric()([["a b", "", "今天天气"]], [["a b"]], {}).figures
    assert (result["rouge1"], result["length"]) == pytest.approx((100 / 3, 2))


def test_the_interval_is_seeded_and_matches_the_binomial_one():
    examples = ([["a b"], ["c d"]] * 50, [["a b"]] * 100, {})
    result = RougeMetric(seed=1)(*examples).figures
    assert result == RougeMetric(seed=1)(*examples).figures
    assert (result["rouge1_low"], result["rouge1_high"]) == pytest.approx((40.2, 59.8), abs=1.3)


@pytest.mark.corpus
def test_gives_the_known_figures_for_bart(corpus):
    samples, references = (
        [[line] for line in (corpus / "summarization" / "cnndm100" / name).read_text().splitlines()]
        for name in ("test.bart.hypo", "test.target")
    )
    result = RougeMetric()(samples, references, {}).figures
    assert [round(result[kind], 2) for kind in KINDS[:3]] == [41.42, 18.53, 28.63]
