import signal
from pathlib import Path

import huggingface_hub
import pytest
import torch

from running import PAIRS, REWARDED, TINY, contents, exit_of, write_rows
from tiny import tiny_model, tiny_tokenizer

SIGNALLING = """
import signal
calls = []
def reward(completions):
    calls.append(None)
    if len(calls) == {call}:
        signal.raise_signal({number})
    return [0.0] * len(completions)
"""


@pytest.fixture
def attempt(model):
    return lambda *words: exit_of("train", *TINY, f"model.name={model()}", "run_dir=run", *words)


@pytest.mark.parametrize(
    ("content", "causes"),
    [
        ("", ["data.jsonl", "empty"]),
        ('{"prompt": "a", "completion": "b"}\n{"prompt": \n', ["data.jsonl, line 2", "not valid JSON"]),
        ('{"prompt": "a", "completion": "b"}\n{"prompt": "c"}\n', ["line 2", "'completion' is missing"]),
        ('{"prompt": "a", "reply": "b"}\n', ["reply", "data.completion_column"]),
        (f'{{"prompt": "{"a" * 600}", "completion": "b"}}\n', ["line 1", "600 tokens", "context of 512"]),
    ],
    ids=["empty", "broken line", "missing cell", "missing column", "long prompt"],
)
def test_bad_data_is_named_and_leaves_no_run(attempt, content, causes):
    Path("data.jsonl").write_text(content)
    message = attempt("data.path=data.jsonl")
    assert all(cause in message for cause in causes), message
    assert not Path("run").exists()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("trainer.max_stpes=3", "Did you mean 'trainer.max_steps'"),
        ("+loss.smoothing=0.1", "Did you mean 'label_smoothing'"),
        ("+trainer.speed=3", "trainer.speed"),
        ("--max-steps 3", "Write max_steps=VALUE, with no dashes"),
        ("model=runs/a", "set model.name="),
        ("data=pairs.csv", "set data.path="),
        ("data.template={goal}{plan}", "the prompt would hold its own answer"),
        ("seed=abc", "seed"),
        ("data.batch_size=2.5", "data.batch_size"),
        ("optimizer.lr=fast", "optimizer"),
        ("optimizer.embedding_lr_scale=big", "optimizer.embedding_lr_scale"),
        ("trainer.max_steps=many", "trainer.max_steps"),
        ("trainer.max_steps=0", "trainer.max_steps"),
        ("trainer.accumulate_grad_batches=0", "trainer.accumulate_grad_batches"),
        ("trainer.accumulate_grad_batches=two", "trainer.accumulate_grad_batches"),
        ("trainer.log_every_n_steps=often", "trainer.log_every_n_steps"),
        ("trainer.val_check_interval=often", "trainer"),
        ("trainer.val_check_interval=0", "trainer.val_check_interval"),
        ("trainer.num_sanity_val_steps=few", "trainer.num_sanity_val_steps"),
        ("trainer.accelerator=abacus", "abacus"),
        ("trainer.precision=7", "trainer"),
        ("trainer.devices=few", "trainer"),
        ("trainer.max_time=soon", "trainer"),
        ("trainer.max_time=600", "DD:HH:MM:SS"),
        ("trainer.check_val_every_n_epoch=0", "trainer.check_val_every_n_epoch"),
        ("trainer.gradient_clip_val=-1", "trainer.gradient_clip_val"),
        ("decoding.top_p=2", "top_p"),
        ("rollout.temperature=hot", "rollout"),
        ("checkpoint.keep_best=all", "checkpoint.keep_best"),
        ("checkpoint.monitor=plan_acuracy", "Did you mean 'val/plan_accuracy'"),
        ("checkpoint.monitor=reward", "there is no 'val/reward'"),
        ("checkpoint.monitor=loss data.n_val=0", "no validation split"),
        ("metrics=rogue", "Did you mean 'rouge'"),
        ("loss=reinforce", "needs a reward"),
        ("loss=reinforce reward=plan loss.baseline=loo", "leave_one_out"),
        ("reward=function", "reward.function"),
        ("reward=plan data=summaries", "is not a plan"),
        ("loss._target_=nowhere.Loss", "nowhere"),
        ("model.name=./gtp2", "no such file or folder"),
        ("model.name=openai-community/gtp2", "Cannot load the model 'openai-community/gtp2'"),
    ],
)
def test_a_bad_setting_is_named_and_leaves_no_run(attempt, words, cause, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    assert cause in attempt(*words.split())
    assert not Path("run").exists()


def test_whole_text_is_refused_for_an_encoder_and_leaves_no_run(attempt, model):
    assert "needs a causal model" in attempt(f"model.name={model('t5')}", "loss.whole_text=true")
    assert not Path("run").exists()


def test_plain_text_is_refused_for_an_encoder(attempt, model):
    Path("text.txt").write_text("One line.\nAnother.\n")
    assert "needs sources with targets" in attempt(f"model.name={model('t5')}", "data.path=text.txt")


def test_a_completion_token_with_no_embedding_is_named(attempt):
    tokenizer = tiny_tokenizer()
    tokenizer.add_special_tokens({"mask_token": "<mask>"})
    for part in (tiny_model("gpt2"), tokenizer):
        part.save_pretrained("masked")
    write_rows("data.jsonl", [{"prompt": "a", "completion": "b <mask>"}])
    message = attempt("model.name=masked", "data.path=data.jsonl")
    assert "line 1" in message and "completion holds <mask>" in message


def test_a_setting_that_does_not_fit_the_data_is_named(attempt):
    assert "limit_val_batches" in attempt("trainer.limit_val_batches=0.1")


def test_an_earlier_run_is_refused_and_untouched(attempt, planner):
    run, _ = planner
    before = contents(run)
    assert "already holds a run" in attempt(f"run_dir={run}")
    assert "already holds a run" in exit_of("evaluate", f"model.name={run}", f"run_dir={run}")
    assert contents(run) == before


def test_runs_with_no_run_dir_get_a_folder_each(attempt):
    assert [attempt("run_dir=null", "trainer.max_steps=1") for _ in range(2)] == [0, 0]
    assert len(list(Path("runs").glob("*/metrics.json"))) == 2


@pytest.mark.parametrize("words", [(), REWARDED])
def test_a_model_that_turns_nan_stops_the_run(attempt, words):
    broken = tiny_model("gpt2")
    torch.nn.init.constant_(broken.transformer.ln_f.bias, torch.nan)
    for part in (broken, tiny_tokenizer()):
        part.save_pretrained("broken")
    message = attempt("model.name=broken", *words)
    assert "NaN" in message and "optimizer.lr" in message
    assert "NaN" in Path("run/train.log").read_text() and not Path("run/model").exists()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("call", [1, 3], ids=["training", "testing"])
def test_an_interrupted_run_does_not_exit_0(attempt, number, call):
    Path("stop.py").write_text(SIGNALLING.format(call=call, number=int(number)))
    Path("data").mkdir()
    for split in ("train", "test"):
        write_rows(f"data/{split}.jsonl", PAIRS * 7)
    words = "reward.function=stop.py:reward", "data.path=data", "data.n_val=0", "data.n_test=130"
    assert attempt(*REWARDED, *words) not in (0, None)
    assert not Path("run/metrics.json").exists()
