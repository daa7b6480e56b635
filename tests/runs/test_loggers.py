import csv
import json
import logging
import os
import resource
import tempfile
from html.parser import HTMLParser
from pathlib import Path
from unittest.mock import patch

import pytest
import wandb
from hypothesis import given
from hypothesis import strategies as st
from lightning.pytorch.utilities import rank_zero_only
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugin_util import markdown_to_safe_html

from lmrl.errors import UserError
from lmrl.metrics.report import Table
from lmrl.runs.config import compose
from lmrl.runs.folder import RunFolder
from lmrl.runs.history import History
from lmrl.runs.jobs import make_loggers
from wandb_files import offline_runs, wandb_environment

TEXTS = ["0.Go<a,b>\n\n# *not* `markdown` | [a](b)", "<script>x</script> &amp; 中文"]
SAMPLES = Table("train/Some samples", ["prompt", "completion", "reward"], [[*TEXTS, 0.5], ["", "b", ""]])


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "a run").mkdir()
    others = {name: value for name, value in os.environ.items() if not name.startswith("WANDB_")}
    with patch.dict(os.environ, others | wandb_environment(tmp_path), clear=True):
        yield RunFolder(str(tmp_path / "a run"), "train")
        wandb.teardown()


def started(folder, *words, step=0):
    config = compose("train", words)
    logger = make_loggers(config, folder)[-1]
    logger.start(config, step)
    return logger


def rows_of(folder):
    with (folder.path / "history.csv").open() as file:
        return [{name: float(cell) for name, cell in row.items() if cell} for row in csv.DictReader(file)]


@pytest.mark.parametrize("name", ["csv", "wandb", "tensorboard"])
def test_other_ranks_write_nothing(folder, name, monkeypatch):
    monkeypatch.setattr(rank_zero_only, "rank", 1)
    for logger in make_loggers(compose("train", [f"logger={name}"]), folder):
        logger.log_metrics({"train/loss": 1.0}, 1)
        logger.log_table(SAMPLES, 1)
        logger.finish("success", {"test/loss": 1.0})
    assert not list(folder.path.iterdir())


@given(st.lists(st.sets(st.sampled_from(["train/a", "val/b", "c,d"]), min_size=1), min_size=1, max_size=8), st.data())
def test_a_resumed_history_has_each_step_once_wherever_the_file_was_cut(columns, data):
    def log(history, first):
        history.start({}, first)
        for step, names in list(enumerate(columns, start=1))[first:]:
            for name in sorted(names):
                history.log_metrics({name: step / 7}, step)

    with tempfile.TemporaryDirectory() as place:
        folder, file = RunFolder(place, "train"), Path(place, "history.csv")
        log(History(folder), 0)
        saved, whole = data.draw(st.integers(0, len(columns))), file.read_bytes()
        safe = len(b"".join(whole.splitlines(keepends=True)[: saved + 1]))
        file.write_bytes(whole[: data.draw(st.integers(safe, len(whole)))])
        log(History(folder), saved)
        assert rows_of(folder) == [{"step": n} | dict.fromkeys(own, n / 7) for n, own in enumerate(columns, start=1)]


def test_a_full_disk_leaves_the_rows_that_were_written(folder):
    history, limits = started(folder), resource.getrlimit(resource.RLIMIT_FSIZE)
    history.log_metrics({"train/loss": 2.0, "val/loss": 3.0}, 1)
    history.log_metrics({"train/loss": 1.0}, 2)
    resource.setrlimit(resource.RLIMIT_FSIZE, ((folder.path / "history.csv").stat().st_size, limits[1]))
    try:
        with pytest.raises(OSError):
            history.log_metrics({"val/loss": 0.5}, 2)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert rows_of(folder)[1:] == [{"step": 2, "train/loss": 1}]


def test_the_step_of_a_resume_can_gain_figures(folder):
    started(folder).log_metrics({"train/loss": 2.0}, 1)
    started(folder, step=1).log_metrics({"val/loss": 3.0}, 1)
    assert rows_of(folder) == [{"step": 1, "train/loss": 2, "val/loss": 3}]


def test_wandb_without_a_key_logs_everything_offline_and_says_so_once(folder, caplog, capfd):
    with caplog.at_level(logging.INFO, "lmrl"):
        logger = started(folder, "logger=wandb", "seed=7", "logger.group=mine")
    logger.log_metrics({"train/loss": 2.0}, 1)
    logger.log_metrics({"val/loss": 3.0}, 1)
    logger.finalize("success")  # As Lightning does between fitting and testing.
    logger.log_metrics({"test/loss": 4.0}, 1)
    logger.log_table(SAMPLES, 1)
    logger.finish("success", {"test/signature": "tok:13a"})
    (run,) = offline_runs(folder.path)
    assert [run.curves[f"{split}/loss"] for split in ("train", "val", "test")] == [{1: 2}, {1: 3}, {1: 4}]
    assert (run.name, run.group, run.project, run.config["seed"], run.exits) == ("a run", "mine", "lmrl", 7, [0])
    assert run.summary["test/signature"] == "tok:13a"
    assert any(name.startswith("train/some_samples") for name in run.curves)
    assert run.tables == [{"columns": ["step", *SAMPLES.header], "data": [[1, *row] for row in SAMPLES.rows]}]
    (line,) = (record.getMessage() for record in caplog.records if record.name.startswith("lmrl"))
    assert "no API key" in line and "wandb sync" in line
    assert "wandb:" not in capfd.readouterr().err


def test_a_resume_goes_on_in_the_same_wandb_run_and_another_folder_is_another_run(folder, tmp_path):
    started(folder, "logger=wandb").finish("failed", {})
    (first,) = folder.path.glob("wandb/offline-run-*")
    first.rename(first.with_name("offline-run-0"))  # Or two parts that start within a second would share a name.
    started(folder, "logger=wandb", step=3).finish("success", {})
    (tmp_path / "other").mkdir()
    started(RunFolder(str(tmp_path / "other"), "train"), "logger=wandb").finish("success", {})
    stopped, resumed, other = offline_runs(tmp_path)
    assert stopped.id == resumed.id == json.loads((folder.path / "wandb.json").read_text())["id"] != other.id
    assert (stopped.exits, resumed.exits) == ([1], [0])


def test_a_mistyped_wandb_mode_is_refused_before_the_run_starts(folder):
    with pytest.raises(UserError, match=r"logger\.mode"):
        make_loggers(compose("train", ["logger=wandb", "logger.mode=ofline"]), folder)


class Cells(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.texts = [""]
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        if tag == "td":
            self.texts.append("")
        self.texts[-1] += "\n" * (tag == "br")

    def handle_data(self, data):
        self.texts[-1] += data


def test_tensorboard_shows_text_as_it_is_and_forgets_the_steps_that_a_resume_repeats(folder):
    logger = started(folder, "logger=tensorboard")
    for step in (1, 2, 3):
        logger.log_metrics({"train/loss": step}, step)
    logger.log_table(SAMPLES, 1)
    logger.finish("failed", {})
    (first,) = folder.path.glob("tensorboard/*")
    first.rename(first.with_name("events.out.tfevents.0"))
    logger = started(folder, "logger=tensorboard", step=2)
    logger.log_metrics({"train/loss": 30}, 3)
    logger.finish("success", {"test/loss": 1.0})
    events = EventAccumulator(str(folder.path / "tensorboard")).Reload()
    assert [(event.step, event.value) for event in events.Scalars("train/loss")] == [(1, 1), (2, 2), (3, 30)]
    (text,) = events.Tensors("train/some_samples/text_summary")[0].tensor_proto.string_val
    assert Cells(markdown_to_safe_html(text)).texts[1:4] == [*TEXTS, "0.5"]
