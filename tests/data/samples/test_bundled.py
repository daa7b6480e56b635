import re

import pytest

from lmrl.data.samples.bundled import NAMES, load_sample
from lmrl.errors import UserError


def pairs(name):
    return [(row["source"], row["target"]) for rows in load_sample(name).rows.values() for row in rows]


@pytest.mark.parametrize("name", NAMES)
def test_a_sample_has_three_splits_says_who_made_it_and_never_changes(name):
    sample = load_sample(name)
    assert list(sample.rows) == ["train", "val", "test"]
    assert "generated" in sample.origin
    assert sample == load_sample(name)


def test_an_unknown_name_gets_the_choices():
    with pytest.raises(UserError, match=r"'news'.*household, summaries, translation"):
        load_sample("news")


@pytest.mark.parametrize("name", ["summaries", "translation"])
def test_pairs_are_finished_sentences_and_no_source_occurs_twice(name):
    assert [len(rows) for rows in load_sample(name).rows.values()] == [400, 50, 100]
    sources, targets = zip(*pairs(name), strict=True)
    assert len(set(sources)) == 550
    assert [text for text in sources + targets if not re.fullmatch(r"[A-Z][\w,.']*( [\w,.']+)+[.?]", text)] == []


def test_a_summary_is_one_new_sentence_with_its_reports_names_and_numbers():
    for report, summary in pairs("summaries"):
        assert 50 <= len(report.split()) <= 90
        assert summary.count(".") == 1
        assert summary not in report
        assert all(fact in report for fact in re.findall(r" ([A-Z]\w+|\d+)", summary))


@pytest.mark.parametrize(
    ("english", "german"),
    [
        ("a small (table|chair|coat|hat)", "einen kleinen (Tisch|Stuhl|Mantel|Hut)"),
        ("a red (lamp|bag|jacket|cup)", "eine rote (Lampe|Tasche|Jacke|Tasse)"),
        ("a new (book|bicycle|shirt|boat)", "ein neues (Buch|Fahrrad|Hemd|Boot)"),
        ("the blue (basket|suitcase|hat)", "den blauen (Korb|Koffer|Hut)"),
        ("the large (book|picture|boat)", "das große (Buch|Bild|Boot)"),
        ("the tired (girl|child)", "das müde (Mädchen|Kind)"),
        (" my (brother|uncle)", "meinem (Bruder|Onkel)"),
        (" our (sister|aunt)", "unserer (Schwester|Tante)"),
        ("^Your (sister|aunt|grandmother)", "^Deine (Schwester|Tante|Großmutter)"),
    ],
)
def test_german_agrees_in_case_and_gender(english, german):
    targets = [target for source, target in pairs("translation") if re.search(english, source)]
    assert targets
    assert all(re.search(german, target) for target in targets)
