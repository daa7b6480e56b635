import pytest

from lmrl.data.labelled_texts import LabelledDataModule
from lmrl.data.labels import Labelling
from lmrl.data.module import TextDataModule
from lmrl.data.sampler import Share, Totals
from lmrl.errors import UserError
from running import write_rows
from steering import tiny_predictor


def labelled(path, max_completion_tokens=None, **keys):
    source = TextDataModule(path=str(path), max_completion_tokens=max_completion_tokens)
    return LabelledDataModule(source, Labelling(**keys).read(source, "train", None))


def read(tmp_path, rows, **keys):
    table = labelled(write_rows(tmp_path / "rows.jsonl", rows), **keys).splits["train"]
    return [(row["text"], row["label"]) for row in table]


def test_a_number_is_one_class_however_it_is_written_and_classes_are_in_order(tmp_path):
    rows = [{"text": f"t{n}", "label": label} for n, label in enumerate([10, "2", 2.0, " 1E+01 ", -1])]
    assert labelled(write_rows(tmp_path / "rows.jsonl", rows)).training_classes() == ["-1", "2", "10"]


@pytest.mark.parametrize(
    ("label", "message"),
    [(None, "name or number"), ([1], "name or number"), ("NaN", "name or number"), ("0.7", "score")],
)
def test_a_label_that_is_no_class_is_refused_with_its_line(tmp_path, label, message):
    with pytest.raises(UserError, match=f"line 2: 'label' .*{message}"):
        read(tmp_path, [{"text": "a", "label": 1}, {"text": "b", "label": label}])


@pytest.mark.parametrize(
    ("row", "keys"),
    [
        ({"source": "web", "text": "a", "summary": "b", "label": True}, {}),
        ({"idx": 1, "sentence": "a", "label": True}, {}),
        ({"input": "a", "Target": True}, {"label_column": "Target"}),
        ({"text": "b", "review": "a", "label": True}, {"text_column": "review"}),
    ],
)
def test_the_text_is_the_named_usual_or_only_other_column(tmp_path, row, keys):
    assert read(tmp_path, [row], **keys) == [("a", "true")]


def test_bare_pairs_are_two_classes(tmp_path):
    assert read(tmp_path, [{"source": "hard", "target": "easy"}]) == [("hard", "source"), ("easy", "target")]


@pytest.mark.parametrize(
    ("row", "keys", "message"),
    [
        ({"source": "a", "target": "0"}, {}, "Set data.label_column=target"),
        ({"text": "a", "target": "0"}, {}, "no column 'label'"),
        ({"source": "a", "target": "b", "rating": 1}, {}, "no column 'label'"),
        ({"title": "a", "body": "b", "label": 1}, {}, "Set data.text_column .* title, body"),
        ({"text": "a", "label": 1}, {"text_column": "label"}, "Set data.text_column"),
    ],
)
def test_columns_that_could_be_misread_are_refused(tmp_path, row, keys, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, [row] * 3, **keys)


def test_tokenised_text_is_put_together_and_ordinary_text_is_left_alone(tmp_path):
    tokenised = [{"text": "It 's `` fine '' , but is n't -LRB- quite -RRB- good .", "label": 1}]
    assert read(tmp_path, tokenised) == [("It's \"fine\", but isn't (quite) good.", "1")]
    assert read(tmp_path, tokenised, detokenize=False)[0][0] == tokenised[0]["text"]
    ordinary = [{"text": text, "label": 1} for text in ("I can not -- really .", "Fine.", "Good.")]
    assert [text for text, _ in read(tmp_path, ordinary)] == [row["text"] for row in ordinary]


def test_a_text_that_is_cut_is_counted(tmp_path):
    rows = [{"text": "ab", "label": "yes"}, {"text": "abcdef", "label": "no"}]
    data, predictor = labelled(write_rows(tmp_path / "rows.jsonl", rows), max_completion_tokens=3), tiny_predictor()
    data.tokenize(predictor)
    batch, (a, b, c) = data.batch("train", 0, Share([0, 1], Totals(2, 0, 6))), predictor.tokenizer.encode("abc")
    assert (batch.tokens, batch.classes, data.cut) == ([[a, b], [a, b, c]], [1, 0], {"train/cut_completions": 1})


def test_one_class_and_an_unknown_class_are_refused(tmp_path):
    data = labelled(write_rows(tmp_path / "rows.jsonl", [{"text": "a", "label": "yse"}]))
    with pytest.raises(UserError, match="two or more"):
        data.training_classes()
    with pytest.raises(UserError, match=r"line 1: .* 'yse'. Did you mean 'yes'"):
        data.require_classes(["no", "yes"])


def test_a_tokenizer_with_other_options_does_not_get_cached_tokens(tmp_path):
    predictor = tiny_predictor()
    data = labelled(write_rows(tmp_path / "rows.jsonl", [{"text": predictor.tokenizer.eos_token, "label": "yes"}]))
    for split in (False, True):
        predictor.tokenizer.split_special_tokens = split
        data.tokenize(predictor)
        assert (data.lengths("train", 0)[0, 1] > 1) == split


def test_labels_that_differ_only_in_case_are_refused(tmp_path):
    rows = [{"text": "a", "label": label} for label in ("pos", "neg", "Pos")]
    with pytest.raises(UserError, match="Pos, pos differ only in case"):
        labelled(write_rows(tmp_path / "rows.jsonl", rows)).training_classes()
