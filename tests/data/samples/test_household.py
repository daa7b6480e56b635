import hashlib
import json
import re
from statistics import mean

import pytest

from lmrl.data.samples.household import household_tasks
from lmrl.text.plans import parse_plan

TREATMENTS = {"HeatObject", "CoolObject", "CleanObject", "ToggleObject"}
TASK_TYPES = {
    "pick_and_place_simple": set(),
    "pick_two_obj_and_place": set(),
    "pick_and_place_with_movable_recep": set(),
    "pick_heat_then_place_in_recep": {"HeatObject"},
    "pick_cool_then_place_in_recep": {"CoolObject"},
    "pick_clean_then_place_in_recep": {"CleanObject"},
    "look_at_obj_in_light": {"ToggleObject"},
}


@pytest.fixture(scope="module")
def splits():
    return household_tasks()


@pytest.fixture(scope="module")
def rows(splits):
    return [row for split in splits.values() for row in split]


def test_the_sample_is_the_one_that_the_recipes_were_tuned_on(splits):
    assert hashlib.sha256(json.dumps(splits).encode()).hexdigest()[:16] == "6360b35e38c09fc4"


def test_another_seed_gives_other_tasks(splits):
    assert household_tasks(seed=1)["test"] != splits["test"]


def test_every_split_has_alfreds_columns_and_task_types(splits):
    assert {name: len(rows) for name, rows in splits.items()} == {"train": 8000, "val": 500, "test": 1000}
    for rows in splits.values():
        assert {tuple(row) for row in rows} == {("task_id", "task_type", "goal", "plan")}
        assert {row["task_type"] for row in rows} == set(TASK_TYPES)


def test_no_goal_or_id_occurs_twice(rows):
    assert len({re.sub("[^a-z0-9]", "", row["goal"].lower()) for row in rows}) == len(rows)
    assert len({row["task_id"] for row in rows}) == len(rows)


def test_goals_are_plain_words(rows):
    assert [row["goal"] for row in rows if not re.fullmatch(r"\w+(,? \w+)+\.?", row["goal"])] == []


def test_a_robot_with_one_hand_can_follow_every_plan(rows):
    for row in rows:
        steps, held = parse_plan(row["plan"]), None
        for action, (thing, *_) in steps:
            if action == "PickupObject":
                assert held is None, row
                held = thing
            elif action == "SliceObject":
                assert held in {"knife", "butterknife"}, row
            elif action not in {"GotoLocation", "ToggleObject"}:
                assert held == thing, row
                held = None if action == "PutObject" else held
        assert {step.action for step in steps} & TREATMENTS == TASK_TYPES[row["task_type"]], row


@pytest.mark.corpus
def test_tasks_have_alfreds_names_and_lengths(rows, corpus):
    alfred = [json.loads(line) for line in (corpus / "alfred/train.jsonl").read_bytes().splitlines()]

    def names(rows):
        return {name for row in rows for name in re.findall("[A-Za-z]+", row["plan"])}

    def lengths(rows):
        return mean(row["plan"].count("\n") for row in rows), mean(len(row["goal"].split()) for row in rows)

    assert names(rows) <= names(alfred)
    assert lengths(rows) == pytest.approx(lengths(alfred), rel=0.05)
