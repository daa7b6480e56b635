import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lmrl.text.plans import Step, are_plans, format_plan, parse_plan

names = st.text("abZé_9-", min_size=1, max_size=4)
plans = st.lists(st.builds(Step, names, st.lists(names, max_size=3).map(tuple)), min_size=1, max_size=12).map(tuple)


def test_reads_actions_and_arguments():
    assert parse_plan("0.CleanObject<>\n1.PutObject<egg, sink basin>\n") == (
        Step("CleanObject", ()),
        Step("PutObject", ("egg", "sink basin")),
    )


@given(plans, st.sampled_from(["\n", "\r\n", " ", "  \n "]))
def test_a_formatted_plan_reads_back_with_any_white_space(plan, separator):
    text = format_plan(plan).replace("\n", separator)
    assert parse_plan(text) == parse_plan(text.strip()) == parse_plan(" " + text) == plan


@pytest.mark.parametrize(
    "text",
    [
        *("", " \n", "Go<a>", "0.<a>", "0.Go<a", "0.Go<a\nb>", "1.Go<a>", "00.Go<a>", "0.Go<a>1.Go<b>"),
        *("0.Go<a>\n0.Go<a>", "0.Go<a>\n2.Go<a>", "0.Go<a>\njunk", "junk\n0.Go<a>", "0.Go<a>\n1.Go"),
    ],
)
def test_any_flaw_makes_it_no_plan(text):
    assert parse_plan(text) is None


def test_texts_are_plans_when_most_are():
    assert are_plans(["0.Go<a>", "0.Go<b>", "prose"])
    assert not are_plans(["0.Go<a>", "prose"])
    assert not are_plans([])


@pytest.mark.corpus
def test_alfred_plans_are_written_back_unchanged(corpus):
    for line in (corpus / "alfred" / "train.jsonl").read_text().splitlines():
        plan = json.loads(line)["plan"]
        assert format_plan(parse_plan(plan)) == plan
