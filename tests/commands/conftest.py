import logging
import os
import signal
from functools import cache
from itertools import count
from unittest.mock import patch

import pytest

import lmrl
from running import PAIRS, TINY, write_rows
from tiny import save_tiny


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """A working folder of its own, and none of what a command sets for its process left behind."""
    monkeypatch.chdir(tmp_path)
    interrupt = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background shell ignores it.
    with patch.dict(os.environ):
        yield
    signal.signal(signal.SIGINT, interrupt)
    logger = logging.getLogger("lmrl")
    logger.handlers, logger.propagate = [], True
    logger.setLevel(logging.NOTSET)


@pytest.fixture(scope="session")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("commands") / "l'été, 2"
    folder.mkdir()
    return folder


@pytest.fixture(scope="session")
def model(home):
    """The folder of a tiny model of a family."""
    return cache(lambda family="gpt2": save_tiny(family, home / family))


@pytest.fixture(scope="session")
def pairs(home):
    return write_rows(home / "my pairs.jsonl", PAIRS)


@pytest.fixture(scope="session")
def train(home, model):
    """Train a tiny model for two steps, unless the words say otherwise. Returns the run folder and its figures."""
    numbers = count()

    def run(*words, family="gpt2"):
        folder = home / f"run {next(numbers)}"
        return folder, lmrl.fit([*TINY, f"model.name={model(family)}", f"run_dir={folder}", *words])

    return run


@pytest.fixture(scope="session")
def planner(train):
    """A run of the main job: two steps of warm start, and three by reward."""
    words = "experiment=reinforce_gpt2", "loss.warm_start_steps=2", "trainer.max_steps=5", "loss.ce_weight=0.1"
    return train(*words, "data.template=Goal: {goal}\\n")
