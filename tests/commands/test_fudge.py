"""A predictor is trained, and then steers generation, evaluation and training."""

import math
from statistics import fmean

import pytest
import torch
from safetensors.torch import load_file

import lmrl
from lmrl.errors import UserError
from lmrl.evaluate import evaluate
from lmrl.generate import generate
from lmrl.models.predictor import WEIGHTS_FILE, load_predictor
from lmrl.runs.building import build
from lmrl.runs.config import compose
from running import REWARDED, history, read_rows, write_rows
from steering import letters
from tiny import plain_logits, tiny_model, tiny_tokenizer

TEXTS = [{"text": f"{n} {letter * (1 + n % 4)}", "label": letter} for n in range(20) for letter in "abc"]
PROMPTS = [{"prompt": f"Say {n}"} for n in range(12)]
BY_LETTERS = ("reward=function", "reward.function=steering:letters")
SAMPLES = ("decoding.num_samples=4", "decoding.max_new_tokens=6")


def fit_predictor(run, *words):
    common = "experiment=fudge_predictor", "trainer.accelerator=cpu", "model.hidden_size=8", "optimizer.lr=0.03"
    return lmrl.fit([*common, f"run_dir={run}", *words])


def measure(name, *words):
    return evaluate(["trainer.accelerator=cpu", f"run_dir={name}", *words])


@pytest.fixture(scope="module")
def texts(home):
    return write_rows(home / "texts.jsonl", TEXTS)


@pytest.fixture(scope="module")
def prompts(home):
    return write_rows(home / "prompts.jsonl", PROMPTS)


@pytest.fixture(scope="module")
def three_classes(home, model, texts):
    run = home / "three classes"
    return run, fit_predictor(
        run,
        f"model.name={model()}",
        f"data.path={texts}",
        "trainer.max_epochs=20",
        "trainer.check_val_every_n_epoch=20",
    )


@pytest.fixture(scope="module")
def from_samples(home, model):
    run, sizes = home / "from samples", ("data.n_train=150", "data.n_val=0", "data.n_test=4")
    return run, fit_predictor(
        run, f"model.name={model()}", *BY_LETTERS, "rollout.max_new_tokens=4", "model.reads_repeats=true", *sizes
    )


@pytest.fixture(scope="module")
def steered(model, from_samples, prompts):
    """The words that steer the tiny model towards letters."""
    fudge = "processor=fudge", f"processor.predictor={from_samples[0]}", "processor.label=high"
    return f"model.name={model()}", f"data.path={prompts}", *fudge


def test_a_predictor_learns_three_classes_and_reports_each_prefix_as_a_plain_loop_does(three_classes):
    run, figures = three_classes
    predictor, rows = load_predictor(str(run)), read_rows(run / "predictions.jsonl")
    texts = [predictor.tokenizer.encode(row["text"]) for row in rows]
    with torch.no_grad():
        scores = [predictor.logits(torch.tensor([ids]))[0].log_softmax(1) for ids in texts]
    truths = ["abc".index(row["label"]) for row in rows]
    pairs = list(zip(scores, truths, strict=True))
    assert figures["test/accuracy"] == 100 > figures["test/accuracy_at_1"]
    assert figures["test/accuracy_at_2"] == 100 * fmean(int(own[1].argmax()) == truth for own, truth in pairs)
    assert figures["test/loss"] == pytest.approx(
        -torch.cat([own[:, truth] for own, truth in pairs]).mean().item(), rel=1e-5
    )


@pytest.mark.parametrize(("kind", "part"), [("three_classes", "checkpoints/last.ckpt"), ("from_samples", "")])
def test_a_predictor_or_its_checkpoint_evaluates_as_it_was_tested(request, kind, part):
    run, figures = request.getfixturevalue(kind)
    again = measure("again", f"model.name={run / part}")
    assert again == pytest.approx({name: value for name, value in figures.items() if name.startswith("test/")})


def test_the_papers_lstm_trains_on_the_sample_whatever_the_accumulation(model, tmp_path):
    words = "model=fudge_lstm", f"model.name={model('t5')}", "model.dropout=0", "model.embedding_size=4"
    words += "trainer.max_steps=2", "data.n_val=0", "data.n_test=0"
    fit_predictor(tmp_path / "a", *words, "data.batch_size=6")
    fit_predictor(tmp_path / "b", *words, "data.batch_size=2", "trainer.accumulate_grad_batches=3")
    torch.testing.assert_close(*(load_file(tmp_path / run / "model" / WEIGHTS_FILE) for run in "ab"), atol=1e-3, rtol=0)
    assert history(tmp_path / "a")[0]["train/grad_norm"] == pytest.approx(history(tmp_path / "b")[0]["train/grad_norm"])


def test_steering_raises_the_attribute_rate_and_the_figures_are_those_of_the_samples(steered, model, tmp_path):
    words = *steered, *BY_LETTERS, *SAMPLES, f"steering.language_model={model('llama')}"
    plain, figures = measure("plain", *words, "processor.weight=0"), measure("steered", *words)
    assert figures["test/attribute_rate"] > plain["test/attribute_rate"] + 30
    rows = read_rows(tmp_path / "steered" / "predictions.jsonl")
    samples = [(row["prompt"], text) for row in rows for text in row["samples"]]
    shares = letters([text for _, text in samples])
    assert figures["test/attribute_rate"] == pytest.approx(100 * fmean(share > 0.5 for share in shares))
    assert figures["test/reward"] == pytest.approx(fmean(shares))
    encode, reader = tiny_tokenizer().encode, tiny_model("llama")
    logits = torch.cat([plain_logits(reader, encode(prompt), encode(text)) for prompt, text in samples if text])
    loss = torch.nn.functional.cross_entropy(logits, torch.tensor([t for _, text in samples for t in encode(text)]))
    assert figures["test/sample_perplexity"] == pytest.approx(math.exp(loss.item()), rel=1e-4)


def test_without_a_reward_the_predictor_judges_and_the_analysis_is_plotted(steered, tmp_path):
    figures = measure("e", *steered, "decoding.max_new_tokens=2", "processor.analysis_file=new/a.jsonl")
    assert figures["test/attribute_judge"] == "predictor"
    assert {line["row"] for line in read_rows(tmp_path / "new" / "a.jsonl")} == set(range(12))
    assert (tmp_path / "new" / "a.svg").exists()


def test_a_model_trained_on_its_steered_samples_keeps_the_attribute_with_no_processor(steered, tmp_path):
    words = *steered, *BY_LETTERS, *SAMPLES, "rollout.max_new_tokens=6", "data.n_val=0", "trainer.accelerator=cpu"
    lmrl.fit([*words, "run_dir=taught", "trainer.max_steps=10", "optimizer.lr=0.02"])
    on_all = f"data.path={write_rows(tmp_path / 'other.jsonl', PROMPTS)}", *BY_LETTERS, *SAMPLES
    before, after = (
        measure("before", steered[0], "metrics=steering", *on_all),
        measure("after", "model.name=taught", *on_all),
    )
    assert after["test/attribute_rate"] > before["test/attribute_rate"] + 30


def test_a_stored_predictor_judges_again_and_a_runs_own_reward_does_not(steered, train):
    taught, figures = train(*steered[1:], "data.n_test=null")
    again = measure("again", f"model.name={taught}")
    assert (again["test/attribute_judge"], again["test/attribute_rate"]) == (
        "predictor",
        figures["test/attribute_rate"],
    )
    rewarded, _ = train(*REWARDED, steered[1], "trainer.max_steps=1")
    assert measure("steered", f"model.name={rewarded}", *steered[2:])["test/attribute_judge"] == "predictor"
    assert "test/attribute_rate" not in measure("plain", f"model.name={rewarded}", "metrics=steering")


def test_generate_steers_as_python_does_with_several_predictors(model, from_samples, three_classes, tmp_path):
    runs = [
        save.symlink_to(run) or save
        for save, run in ((tmp_path / "p", from_samples[0]), (tmp_path / "q", three_classes[0]))
    ]
    fudge = "processor=fudge", "processor.predictor=[p,q]", "processor.label=[high,b]", "processor.weight=[3,5]"
    common = (
        f"model.name={model()}",
        "prompt=Hi",
        "output=out.jsonl",
        "decoding.num_beams=2",
        "decoding.max_new_tokens=3",
    )
    generate([*common, *fudge, "processor.analysis_file=a.jsonl"])
    processor = lmrl.FudgeProcessor.load(runs, label=["high", "b"], weight=[3, 5])
    (expected,) = lmrl.load(model()).generate("Hi", processors=[processor], num_beams=2, max_new_tokens=3)
    assert read_rows(tmp_path / "out.jsonl")[0]["completion"] == expected.text
    assert (tmp_path / "a.svg").exists()


def test_a_users_own_processor_serves_every_command(model, prompts, tmp_path):
    own = (
        f"model.name={model()}",
        "+processor._target_=steering.Only",
        "+processor.token=66",
        "decoding.max_new_tokens=2",
    )
    generate([*own, "prompt=Hi", "output=out.jsonl"])
    measure("e", *own, f"data.path={prompts}")
    for file in ("out.jsonl", "e/predictions.jsonl"):
        assert read_rows(tmp_path / file)[0]["completion"] == tiny_tokenizer().decode([66, 66])
    assert lmrl.fit([*own, f"data.path={prompts}", "rollout.max_new_tokens=2", "run_dir=t", "trainer.accelerator=cpu"])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (REWARDED, "takes no processor"),
        (["processor.analysis_file=a.jsonl"], "for generate and evaluate"),
        (["processor.label=hihg"], "Did you mean 'high'"),
        (["tokenizer=trained"], "made for the vocabulary"),
        (["steering.threshold=0.9"], "is for a reward"),
        (["model=fudge"], "for another task"),
    ],
)
def test_a_mistake_in_steered_training_is_refused_before_the_run_starts(steered, tmp_path, words, message):
    with pytest.raises(UserError, match=message):
        lmrl.fit([*steered, "run_dir=run", *words])
    assert not (tmp_path / "run" / "config.yaml").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["data.threshold=0.5"], "without a reward"),
        (["data.prefix=A"], "without a reward"),
        (["model=gpt2"], "fudge or fudge_lstm"),
        (["data=openings"], "need a reward="),
        ([*BY_LETTERS, "data.threshold=2", "data.n_train=2", "data.n_val=0", "data.n_test=0"], "only one class"),
    ],
)
def test_a_mistake_in_a_predictors_settings_is_refused(model, words, message):
    with pytest.raises(UserError, match=message):
        lmrl.fit(["experiment=fudge_predictor", f"model.name={model()}", "run_dir=run", *words])


@pytest.mark.parametrize(
    ("task", "more"),
    [("predictor", ()), ("steered", ()), ("steered", ("model.lora=2", "model.gradient_checkpointing=true"))],
)
def test_a_resumed_run_ends_with_the_same_weights(model, texts, steered, tmp_path, task, more):
    predictor = "experiment=fudge_predictor", f"model.name={model()}", f"data.path={texts}", "model.hidden_size=8"
    words = predictor if task == "predictor" else (*steered, "rollout.max_new_tokens=3", "rollout.num_samples=2", *more)
    words += "trainer.accelerator=cpu", "trainer.max_steps=3", "data.n_val=0", "data.n_test=0"
    lmrl.fit([*words, "run_dir=whole", "checkpoint.every_n_steps=1", "checkpoint.keep_latest=3"])
    lmrl.fit([*words, "run_dir=resumed", "resume=whole/checkpoints/step-1.ckpt"])
    whole, resumed = (load_file(next((tmp_path / run).glob("model/*.safetensors"))) for run in ("whole", "resumed"))
    torch.testing.assert_close(resumed, whole, atol=0, rtol=0)


@pytest.mark.parametrize(
    ("family", "words", "weight"), [("gpt2", [], 18), ("t5", [], 4), ("t5", ["model.weight=7"], 7)]
)
def test_a_predictor_brings_the_weight_that_suits_its_generator(model, texts, family, words, weight):
    fit_predictor("p", f"model.name={model(family)}", f"data.path={texts}", "trainer.max_steps=1", *words)
    assert lmrl.FudgeProcessor.load(["p", "p"], "a", [None, 2]).weights == [weight, 2]
    assert build(
        "processor", compose("generate", ["processor=fudge", "processor.predictor=p", "processor.label=a"])["processor"]
    ).weights == [weight]
