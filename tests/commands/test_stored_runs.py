"""What earlier releases wrote. The files in tests/stored/ never change."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

import lmrl
from lmrl.evaluate import evaluate
from running import history, read_rows

RUN = Path("version_1")
each_task = pytest.mark.parametrize("run", [RUN, Path("version_1_predictor"), Path("version_1_punctuation")], ids=str)


@pytest.fixture(autouse=True)
def stored(isolated):
    shutil.copytree(Path(__file__).parents[1] / "stored", ".", dirs_exist_ok=True)


@pytest.mark.parametrize("part", ["", "model", "checkpoints/last.ckpt"])
def test_version_1_writes_what_it_wrote(part):
    rows = read_rows(RUN / "predictions.jsonl")
    completions = lmrl.load(RUN / part, device="cpu").generate([row["prompt"] for row in rows])
    assert [completion.text for completion in completions] == [row["completion"] for row in rows]


@each_task
def test_version_1_evaluates_to_its_own_figures(run):
    figures = evaluate([f"model.name={run}", "trainer.accelerator=cpu"])
    stored = json.loads((run / "metrics.json").read_text())
    assert figures == pytest.approx({name: value for name, value in stored.items() if name.startswith("test/")})


@each_task
def test_version_1_resumes_to_the_weights_that_it_reached(run):
    shutil.copytree(RUN / "model", "base")
    lmrl.fit([f"resume={run}/checkpoints/step-2.ckpt", "run_dir=again", "trainer.accelerator=cpu"])
    weights = (load_file(*folder.glob("model/*.safetensors")) for folder in (run, Path("again")))
    torch.testing.assert_close(*weights, atol=1e-4, rtol=0)
    losses = ([row["train/loss"] for row in history(folder)] for folder in (run, Path("again")))
    assert next(losses) == pytest.approx(next(losses))


def test_a_version_1_predictor_steers_as_strongly_as_it_did():
    assert lmrl.FudgeProcessor.load("version_1_predictor", "good").weights == [18]
