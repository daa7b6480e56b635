"""The same steps, however their examples are dealt over batches and devices."""

import json
import os
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from running import REWARDED, TINY, history

# Steps of 4, 4 and 1 examples: the last leaves some batches empty. Adam or clipping would hide a wrong scale.
SHARED = (
    *("data.n_train=9", "trainer.max_steps=4", "data.max_completion_tokens=100", "model.dropout=0"),
    *("optimizer._target_=torch.optim.SGD", "optimizer.betas=null"),
    *("optimizer.lr=0.002", "trainer.gradient_clip_val=null"),
)
BY_REWARD = (
    *REWARDED,
    "loss.warm_start_steps=1",
    "loss.kl_weight=0.1",
    "loss.ce_weight=0.5",
    "loss.entropy_weight=0.1",
)
CASES = {
    "causal-ce": ("gpt2", "tokenizer=trained", "loss.whole_text=true", "loss.label_smoothing=0.1"),
    "causal-reinforce": ("gpt2", "tokenizer=trained", *BY_REWARD, "loss.baseline=moving_average"),
    "seq2seq-ce": ("bart", "data=translation"),
    "seq2seq-reinforce": ("t5", "data=translation", *REWARDED),
}
ON_EACH_PROCESS = """
import json, sys
import lmrl
for words in json.loads(sys.argv[1]):
    lmrl.fit(words)
"""


@pytest.fixture(scope="module")
def in_one_batch(train):
    return cache(lambda case: train(*SHARED, *CASES[case][1:], family=CASES[case][0])[0])


def assert_same(run, expected):
    weights = (load_file(folder / "model" / "model.safetensors") for folder in (run, expected))
    torch.testing.assert_close(*weights, atol=2e-5, rtol=0)
    for row, wanted in zip(history(run), history(expected), strict=True):
        del row["time/step_seconds"], wanted["time/step_seconds"]
        assert row == pytest.approx(wanted, rel=1e-3, abs=1e-4)
    assert (run / "predictions.jsonl").read_bytes() == (expected / "predictions.jsonl").read_bytes()


@pytest.mark.parametrize(("case", "size", "accumulation"), [("causal-ce", 2, 2), *((case, 1, 4) for case in CASES)])
def test_accumulation_changes_nothing(train, in_one_batch, case, size, accumulation):
    family, *words = CASES[case]
    layout = f"data.batch_size={size}", f"trainer.accumulate_grad_batches={accumulation}"
    assert_same(train(*SHARED, *words, *layout, family=family)[0], in_one_batch(case))


def test_two_processes_change_nothing(model, in_one_batch):
    layout = "strategy=ddp", "trainer.devices=2", "data.batch_size=1", "trainer.accumulate_grad_batches=2"
    jobs = [
        [*TINY, *SHARED, *words, *layout, f"model.name={model(family)}", f"run_dir={case}"]
        for case, (family, *words) in CASES.items()
    ]
    Path("jobs.py").write_text(ON_EACH_PROCESS)
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1]), "OMP_NUM_THREADS": "1"}
    command = [sys.executable, "jobs.py", json.dumps(jobs)]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("Held-out results") == len(CASES)
    for case in CASES:
        assert_same(Path(case), in_one_batch(case))
