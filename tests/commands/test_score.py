import json
from pathlib import Path

import pytest

from lmrl.evaluate import evaluate
from lmrl.score import score
from running import PAIRS, exit_of, write_rows

PLANS = ["0.GotoLocation<sink> 1.PickupObject<egg>", "0.GotoLocation<desk>"]


def lines(name, *texts):
    Path(name).write_text("".join(f"{text}\r\n" for text in texts), encoding="utf-8-sig")
    return name


def test_line_files_give_one_json_object_and_a_blank_prediction_counts(capsys):
    files = f"predictions={lines('é, 1.hypo', 'a b c d', '')}", f"references={lines('refs', 'a b x y', 'e f')}"
    assert exit_of("score", "metric=rouge", *files) == 0
    figures = json.loads(capsys.readouterr().out)
    assert (figures["rouge1"], figures["examples"]) == (25, 2)


def test_the_output_of_generate_is_scored_against_several_references():
    write_rows("out.jsonl", [{"prompt": "p", "completion": "the cat sat on the mat", "finish_reason": "eos"}])
    write_rows("refs.jsonl", [{"source": "p", "target": ["no", "the cat sat on the mat"]}])
    files = "predictions=out.jsonl", "references=refs.jsonl"
    bleu = score(["metric=bleu", "language=no", *files])
    assert bleu["bleu"] == pytest.approx(100) and "nrefs:2" in bleu["signature"]
    assert score(["metric=rouge", *files])["rougeL"] == 100


def test_plans_are_scored_from_lines_and_from_a_table_with_task_types():
    write_rows("refs.jsonl", [{"task_type": "find", "goal": "Go", "plan": plan.replace(" ", "\n")} for plan in PLANS])
    for references in ("refs.jsonl", lines("refs.txt", *PLANS)):
        figures = score(["metric=plan", f"predictions={lines('mine.txt', PLANS[0], 'no')}", f"references={references}"])
        assert (figures["plan_accuracy"], figures["unparsed"]) == (50, 50)


def test_a_runs_predictions_give_its_figures(planner):
    run, figures = planner
    scored = score(["metric=plan", f"predictions={run / 'predictions.jsonl'}"])
    assert scored == {name: figures[f"test/{name}"] for name in scored}


@pytest.mark.parametrize("order", [1, -1])
def test_a_runs_predictions_keep_every_reference_where_only_some_rows_have_several(model, order):
    letters = " ".join("abcdefghijklmnopqrstuvwxyz")
    rows = [{"prompt": "one", "references": ["first"]}, {"prompt": "two", "references": ["second", letters]}]
    data = write_rows("data.jsonl", rows[::order])
    decoding = "decoding.temperature=5", "decoding.num_samples=4", "decoding.max_new_tokens=30"
    figures = evaluate([f"model.name={model()}", f"data.path={data}", "run_dir=e", *decoding])
    assert score(["metric=rouge", "predictions=e/predictions.jsonl"])["rouge1"] == figures["test/rouge1"] > 0


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("metric=rouge predictions=one.txt references=two.txt", "one.txt has 1 predictions and two.txt has 2"),
        ("metric=rouge predictions=empty.txt references=empty.txt", "no examples"),
        ("metric=rouge predictions=one.txt", "Set references="),
        ("metric=rouge predictions=refs.jsonl", "Set column="),
        ("metric=rouge", "Set predictions="),
        ("metric=blue predictions=one.txt references=one.txt", "Did you mean 'bleu'"),
        ("metric=plan predictions=one.txt references=one.txt", "is not a plan"),
    ],
)
def test_a_mistake_is_named(words, cause):
    (
        lines("one.txt", "a"),
        lines("two.txt", "a", "b"),
        lines("empty.txt"),
        write_rows("refs.jsonl", [{"reference": "a"}]),
    )
    assert cause in exit_of("score", *words.split())


@pytest.mark.corpus
def test_barts_summaries_get_their_known_scores(corpus):
    folder = corpus / "summarization" / "cnndm100"
    figures = score(
        ["metric=rouge", f"predictions={folder / 'test.bart.hypo'}", f"references={folder / 'test.target'}"]
    )
    assert [round(figures[name], 2) for name in ("rouge1", "rouge2", "rougeL")] == [41.42, 18.53, 28.63]


@pytest.mark.corpus
def test_scitldrs_own_summaries_are_among_its_references(corpus):
    folder = corpus / "summarization" / "scitldr"
    files = f"predictions={folder / 'test.target'}", f"references={folder / 'test.multiref.jsonl'}"
    assert score(["metric=rouge", *files])["rouge1"] == pytest.approx(100)


def test_json_lines_under_another_name_are_not_scored_as_text():
    files = f"predictions={write_rows('out.txt', PAIRS)}", f"references={write_rows('refs.jsonl', PAIRS)}"
    assert "out.txt, line 1" in (message := exit_of("score", "metric=rouge", *files)) and ".jsonl" in message


def test_rows_in_another_order_are_refused():
    files = f"predictions={write_rows('out.jsonl', PAIRS[::-1])}", f"references={write_rows('refs.jsonl', PAIRS)}"
    assert "same prompts in another order" in exit_of("score", "metric=rouge", *files)
