from pathlib import Path

import pytest
import yaml

from lmrl.evaluate import evaluate
from running import PAIRS, REWARDED, exit_of, read_rows, write_rows


def of_split(figures, split):
    return {name: value for name, value in figures.items() if name.startswith(f"{split}/")}


@pytest.mark.parametrize(("part", "split"), [("", "test"), ("model", "val"), ("checkpoints/last.ckpt", "test")])
def test_a_run_gives_its_own_figures(planner, part, split):
    run, figures = planner
    again = evaluate([f"model.name={run / part}", f"split={split}"])
    assert of_split(again, split) == pytest.approx(of_split(figures, split), rel=1e-5)


def test_a_run_with_relative_paths_is_evaluated_from_another_folder(train, monkeypatch):
    write_rows("pairs.jsonl", PAIRS)
    Path("mine.py").write_text("from running import varied")
    run, figures = train(*REWARDED, "data.path=pairs.jsonl", "reward.function=mine.py:varied", "seed=3")
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    again = evaluate([f"model.name={run}", "run_dir=again"])
    assert of_split(again, "test") == pytest.approx(of_split(figures, "test"), rel=1e-5)
    assert read_rows("again/predictions.jsonl") == read_rows(run / "predictions.jsonl")


def test_a_plain_folder_is_evaluated_by_an_experiment_on_all_of_a_file(model, pairs):
    words = "experiment=summarize_t5", f"model.name={model('t5')}", f"data.path={pairs}", "decoding.max_new_tokens=3"
    figures = evaluate([*words, "run_dir=e"])
    assert "test/rouge1" in figures
    assert [row["prompt"] for row in read_rows("e/predictions.jsonl")] == [row["prompt"] for row in PAIRS]


@pytest.mark.parametrize("preset", ["household", "translation"])
def test_a_run_is_evaluated_on_a_preset(planner, preset):
    figures = evaluate([f"model.name={planner[0]}", f"data={preset}", "data.n_test=4"])
    assert figures["test/examples"] == 4
    assert ("test/plan_accuracy" in figures) == (preset == "household")


def test_a_file_with_other_column_names_needs_the_template_left_open(planner, pairs):
    words = f"model.name={planner[0]}", f"data.path={pairs}"
    assert "reads 'goal', which is missing" in exit_of("evaluate", *words)
    assert evaluate([*words, "data.template=auto"])["test/examples"] == len(PAIRS)


def test_several_samples_give_pass_at_k(planner):
    assert "test/pass@4" in evaluate([f"model.name={planner[0]}", "decoding.num_samples=4", "run_dir=e"])
    assert {len(row["samples"]) for row in read_rows("e/predictions.jsonl")} == {4}


@pytest.mark.parametrize(("word", "cause"), [("split=train", "val or test"), ("model.name=null", "model.name")])
def test_a_mistake_is_named(planner, word, cause):
    assert cause in exit_of("evaluate", f"model.name={planner[0]}", word)


@pytest.mark.parametrize("planted", ["function", "target"])
def test_code_that_comes_with_a_run_is_not_run(train, planted):
    run, _ = train(*REWARDED)
    (run / "payload.py").write_text("open('ran', 'w').close()\ndef reward(completions): return [0] * len(completions)")
    config = yaml.safe_load((run / "config.yaml").read_text())
    if planted == "function":
        config["reward"]["function"] = f"{run}/payload.py:reward"
    else:
        config["reward"] = {"_target_": "os.mkdir", "path": "ran"}
        config["data"]["_target_"] = config["model"]["_target_"] = "os.mkdir"
    (run / "config.yaml").write_text(yaml.safe_dump(config))
    figures = evaluate([f"model.name={run}"])
    assert "test/loss" in figures and "test/reward" not in figures
    assert not Path("ran").exists()


def test_only_the_evaluated_split_is_read(model):
    Path("data").mkdir()
    Path("data/train.jsonl").write_text("{broken")
    write_rows("data/test.jsonl", PAIRS[:3])
    figures = evaluate([f"model.name={model()}", "data.path=data", "decoding.max_new_tokens=2"])
    assert figures["test/examples"] == 3


def test_a_run_with_no_test_split_is_told_what_it_has(train):
    Path("data").mkdir()
    for split in ("train", "val"):
        write_rows(f"data/{split}.jsonl", PAIRS)
    run, _ = train("data.path=data")
    assert "Its splits are: train, val. Set split=val" in exit_of("evaluate", f"model.name={run}")
    assert "data.n_val=0 leaves no val" in exit_of("evaluate", f"model.name={run}", "split=val", "data.n_val=0")


def test_a_long_plain_text_counts_as_one_example(model):
    Path("text.txt").write_text("A long line of text.\nAnother one.\n")
    assert (
        evaluate([f"model.name={model()}", "data.path=text.txt", "data.max_completion_tokens=4"])["test/examples"] == 2
    )


def test_no_training_row_is_tested_from_a_copy_or_an_edit_of_the_runs_file(train):
    run, _ = train(f"data.path={write_rows('mine.jsonl', PAIRS)}")
    evaluate([f"model.name={run}", f"data.path={write_rows('copy.jsonl', PAIRS)}", "run_dir=copy"])
    assert read_rows("copy/predictions.jsonl") == read_rows(run / "predictions.jsonl")
    write_rows("mine.jsonl", PAIRS[::-1])
    assert "mine.jsonl has changed since" in exit_of("evaluate", f"model.name={run}")
