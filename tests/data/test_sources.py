import logging

import datasets
import pytest

from data.text_data import ByteCodec, first_batch, inputs, loaded, pairs, write_rows
from lmrl.data.module import TextDataModule
from lmrl.errors import UserError


def folder(path, files):
    for name, content in files.items():
        (path / name).write_text(content)
    return path


def test_a_folder_s_splits_are_found_among_stray_files(tmp_path):
    files = {
        "Train.CSV": "goal,plan\na,1\n",
        "valid_seen.jsonl": '{"goal": "b", "plan": "2"}',
        "test.source": "c\n",
        "test.target": "3\n",
        **dict.fromkeys(["test.multiref.jsonl", "test.bart.hypo", "test.len", "train.xlsx", "LICENSE"], "stray"),
    }
    assert inputs(loaded(folder(tmp_path, files), codec=ByteCodec())) == {"train": ["a"], "val": ["b"], "test": ["c"]}
    assert {path.name for path in tmp_path.iterdir()} == set(files)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"val.txt": "a", "dev.txt": "b"}, "more than one val split: dev.txt, val.txt"),
        ({"data.txt": "a"}, "no split named train.*It holds: data.txt"),
        ({"test.source": "a\nb\n", "test.target": "1\n"}, "test.source has 2 lines and .*test.target has 1 lines"),
        ({"test.source": "a\n\nb\n", "test.target": "1\n2\n\n\n"}, "must match, line for line"),
        ({"train.txt": "a", "Val.xlsx": "PK"}, "Val.xlsx is not a text file"),
        ({"train.txt": "a", "test.csv.zip": "PK"}, "test.csv.zip is packed"),
        ({"test.target": "1\n"}, "no .source file beside it"),
        ({"train.source": "a", "train.target": "1", "test.source": "b"}, "test.source holds prompts alone"),
        ({"train.txt": "\n \n"}, "every row is empty"),
        ({"train.csv": "prompt,completion\na,1\nb,\n"}, "train.csv, line 3: 'completion' is empty"),
        ({"train.jsonl": '{"goal": "a"}\n{"goal": "b", "plan": "2"}'}, "line 1: 'plan' is missing"),
        ({"train.jsonl": '{"prompt": "\\ud83d"}'}, "line 1: .*surrogates"),
    ],
)
def test_a_folder_that_could_be_misread_is_refused(tmp_path, files, message):
    with pytest.raises(UserError, match=message):
        loaded(folder(tmp_path, files))


@pytest.mark.parametrize("name", ["", "test.source", "test.target"])
def test_a_blank_line_never_shifts_the_pairs(tmp_path, caplog, name):
    folder(tmp_path, {"test.source": "a\n\n\nd\ne\n", "test.target": "1\n2\n\n\n5\n"})
    batch = first_batch(tmp_path / name)
    assert batch.inputs == ["a", "", "d", "e"]
    assert batch.columns["references"] == [["1"], ["2"], [""], ["5"]]
    assert "2 rows have a blank side, first on line 2" in caplog.text


@pytest.mark.parametrize("path", ["alfrd", "alfrd/", "./a/b", "a/b/c", "a/train.jsonl", "alfred/trian"])
def test_a_mistyped_path_is_not_looked_up_on_the_hub(tmp_path, monkeypatch, path):
    (tmp_path / "alfred").mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(datasets, "load_dataset", lambda *_: pytest.fail("asked the hub"))
    with pytest.raises(UserError, match="no such file"):
        loaded(path)


def test_hub_data_is_loaded_by_name_and_subset(tmp_path, monkeypatch):
    rows = [{"translation": {"de": f"de{n}", "en": f"en{n}"}} for n in range(3)]
    files = {"train": rows[:2], "validation": rows[2:]}
    files = {split: str(write_rows(tmp_path / f"{split}.jsonl", part)) for split, part in files.items()}
    stand_in = datasets.DatasetDict({split: datasets.Dataset.from_json(file) for split, file in files.items()})

    def load_dataset(name, subset):
        if (name, subset) != ("wmt/wmt16", "de-en"):
            raise FileNotFoundError("not on the hub")
        return stand_in

    monkeypatch.setattr(datasets, "load_dataset", load_dataset)
    data = loaded("wmt/wmt16", subset="de-en", source_lang="en", target_lang="de")
    assert inputs(data) == {"train": ["en0", "en1"], "val": ["en2"]}
    assert list(data.references("val")) == ["de2"]
    with pytest.raises(UserError, match=r"no such file.*not on the hub"):
        loaded("wmt/wmt61")


def test_a_subset_of_hub_data_leaves_the_other_rows_unread(tmp_path, monkeypatch):
    for split in ("train", "validation"):
        write_rows(tmp_path / f"{split}.jsonl", pairs(30))
    wanted = inputs(loaded(tmp_path, n_train=5, n_val=3))
    spoiled = [row if row["prompt"] in wanted["train"] else row | {"completion": None} for row in pairs(30)]
    for split, rows in {"train": spoiled, "validation": pairs(30)}.items():
        write_rows(tmp_path / f"{split}.jsonl", rows)
    stand_in = datasets.DatasetDict({file.stem: datasets.Dataset.from_json(str(file)) for file in tmp_path.iterdir()})
    monkeypatch.setattr(datasets, "load_dataset", lambda *_: stand_in)
    data = loaded("owner/name", n_train=5, n_val=3)
    assert inputs(data) == wanted
    assert list(data.splits["train"]["place"]) == [f"row {int(text[1:]) + 1}" for text in wanted["train"]]


def test_a_bundled_sample_says_what_it_is_and_gives_way_to_a_path(tmp_path, caplog):
    caplog.set_level(logging.INFO)
    data = TextDataModule(sample="household")
    data.load()
    assert (data.kind, list(data.splits)) == ("pairs", ["train", "val", "test"])
    assert all(words in caplog.text for words in ("sample 'household'", "generated", "data.path="))
    assert inputs(loaded(write_rows(tmp_path / "a.jsonl", pairs(1)), "test", sample="household")) == {"test": ["p0"]}


@pytest.mark.corpus
@pytest.mark.parametrize(
    ("path", "sizes"),
    [
        ("alfred", [21_004, 820, 815]),
        ("alfred/roblm_format_sample.json", [40, 5, 5]),
        ("summarization/scitldr", [1992, 619, 618]),
        ("summarization/cnndm100", [100]),
    ],
)
def test_public_data_loads_with_no_setting(corpus, path, sizes):
    data = loaded(corpus / path)
    assert (data.kind, [len(table) for table in data.splits.values()]) == ("pairs", sizes)


def test_files_that_are_passed_over_are_named_where_rows_are_held_out(tmp_path, caplog):
    for name in ("train", "eval"):
        write_rows(tmp_path / f"{name}.jsonl", pairs(20))
    loaded(tmp_path)
    assert "not read: eval.jsonl." in caplog.text
