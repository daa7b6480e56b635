from pathlib import Path

import pytest
import torch
import yaml

import lmrl
from running import PAIRS, REWARDED, history, write_rows
from tiny import save_tiny


def test_the_default_length_leaves_room_for_the_longest_completion(tmp_path):
    rows = write_rows("long.jsonl", [{"prompt": f"Say {n}", "completion": "ab" * 110} for n in range(10)])
    model = save_tiny("t5", tmp_path / "t5")
    lmrl.fit([f"model.name={model}", f"data.path={rows}", "run_dir=run", "trainer.max_steps=1", "data.n_val=0"])
    assert lmrl.load("run").decoding.max_new_tokens == 221
    assert yaml.safe_load((tmp_path / "run" / "config.yaml").read_text())["rollout"]["max_new_tokens"] == 221


def test_a_warm_start_that_fills_the_run_is_announced(train):
    run, _ = train("experiment=reinforce_gpt2", "tokenizer=pretrained", "loss.warm_start_steps=9")
    assert "All 2 steps lie within loss.warm_start_steps=9" in (run / "train.log").read_text()


def test_a_run_that_max_time_ends_says_so_and_is_saved_and_tested(train):
    run, figures = train("trainer.max_steps=50", "trainer.max_time=00:00:00:00")
    assert "trainer.max_time ended training" in (run / "train.log").read_text()
    assert (run / "model").is_dir() and figures["test/examples"] == 3


def test_prompts_alone_skip_the_recipes_supervised_parts_unless_asked_for(train):
    Path("prompts.txt").write_text("".join(f"{row['prompt']}\n" for row in PAIRS))
    words = "experiment=reinforce_gpt2", *REWARDED, "data.path=prompts.txt"
    run, _ = train(*words)
    assert all("train/reward" in row for row in history(run))
    assert "<SEP>" not in lmrl.load(run).policy.codec.tokenizer.get_vocab()
    with pytest.raises(lmrl.UserError, match="learns from completions"):
        train(*words, "loss.warm_start_steps=1")


@pytest.mark.parametrize(("tokenizer", "scale"), [("trained", 20), ("pretrained", 1)])
def test_only_a_new_vocabulary_learns_faster(train, tokenizer, scale):
    run, _ = train("experiment=reinforce_gpt2", f"tokenizer={tokenizer}", "loss.warm_start_steps=1")
    groups = torch.load(run / "checkpoints" / "last.ckpt", weights_only=True)["optimizer_states"][0]["param_groups"]
    assert groups[-1]["initial_lr"] == pytest.approx(scale * groups[0]["initial_lr"])


@pytest.mark.parametrize(("words", "lengths"), [([], (3, 41)), (["decoding.min_new_tokens=9"], (9, 41))])
def test_a_tasks_own_lengths_give_way_to_those_of_the_training_completions(tmp_path, words, lengths):
    rows = write_rows("a.jsonl", [{"prompt": f"Say {n}", "completion": "a" * (3, 40)[n % 2]} for n in range(10)])
    task = {"summarization": {"min_length": 20, "max_length": 30}}
    model = save_tiny("t5", tmp_path / "t5", task_specific_params=task)
    small = "run_dir=run", "trainer.max_steps=1", "data.n_val=0", "data.n_test=0"
    lmrl.fit(["experiment=summarize_t5", f"model.name={model}", f"data.path={rows}", *small, *words])
    decoding = lmrl.load("run").decoding
    assert (decoding.min_new_tokens, decoding.max_new_tokens) == lengths
