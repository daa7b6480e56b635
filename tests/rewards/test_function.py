import pickle
import sys

import pytest

from lmrl.errors import UserError
from lmrl.rewards.base import compute_rewards
from lmrl.rewards.function import FunctionReward

SOURCE = """
from lmrl_test_neighbour import BONUS

def length(completions):
    return [len(text) + BONUS for text in completions]

def trl(completions, answer, **kwargs):
    return [text == wanted and "p" in kwargs["prompts"] for text, wanted in zip(completions, answer)]

def scaled(*, prompts, completions, answer=None, scale=10):
    return [scale * len(text) for text in answer]

def unnamed(completions, **kwargs):
    return kwargs["other"]

def positional(texts):
    return []
"""


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(SOURCE)
    (tmp_path / "lmrl_test_neighbour.py").write_text("BONUS = 1\ndef zero(**kwargs): return [0, 0]")
    (tmp_path / "broken.py").write_text("\ndef f(:")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])


def compute(reward):
    return compute_rewards(reward, ["p", "q"], ["a", "bb"], {"answer": ["a", "ccc"], "other": [1, 2]})


@pytest.mark.parametrize(
    ("name", "columns", "expected"),
    [("length", (), [2, 3]), ("trl", None, [1, 0]), ("scaled", ("answer",), [10, 30])],
)
def test_a_function_gets_what_it_names(name, columns, expected):
    reward = FunctionReward(f"mine.py:{name}")
    assert reward.columns == columns
    assert compute(reward) == compute(pickle.loads(pickle.dumps(reward))) == expected


def test_a_function_can_come_from_a_module(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    assert compute(FunctionReward("lmrl_test_neighbour:zero")) == [0, 0]


def test_kwargs_gets_every_column():
    assert compute(FunctionReward("mine.py:unnamed")) == [1, 2]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        ("mine.py", "file.py:name"),
        ("absent.py:f", "No such file"),
        ("lmrl_absent:f", "No module named"),
        ("broken.py:f", "broken.py, line 2"),
        ("mine.py:lenght", "Did you mean 'length'"),
        ("mine.py:positional", "'completions'"),
    ],
)
def test_a_function_that_cannot_be_used_is_refused_at_once(function, message):
    with pytest.raises(UserError, match=message):
        FunctionReward(function)
