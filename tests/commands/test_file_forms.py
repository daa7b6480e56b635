"""However a file was saved, every command makes of it what it makes of the clean one.

Each form goes through each kind of data. The commands that train get the form that has every quirk at once.
"""

import json
from pathlib import Path

import pytest

import lmrl
from lmrl.data.labels import Labelling
from lmrl.data.module import TextDataModule
from lmrl.data.punctuation import PunctuationDataModule
from lmrl.evaluate import evaluate
from lmrl.score import score
from punctuating import LABELS, save_encoder
from running import TINY, assert_identical, exit_of, read_rows
from saved import LINES, TABLES, save, write

TEXTS = ["NA", "null", "007", "go, then\nstop; café", 'say "1.50"', *(f"text {n}" for n in range(7))]
PAIRS = [{"prompt": text, "completion": other} for text, other in zip(TEXTS, reversed(TEXTS), strict=True)]
LABELLED = [{"text": text, "label": ("NA", "007")[n % 2]} for n, text in enumerate(TEXTS)]
WORDS = [
    {"word": word, "label": label}
    for word, label in [("NA", "COMMA"), ("null", "O"), ("007", "PERIOD"), ("café", "O"), ("ok", "QUESTION")] * 4
]
PROSE = "NA, null 007.\ncafé ok?\n" * 4
TABLE_ENDS = "clean.csv", "all at once, é.CSV.GZ"

each_table, each_text = pytest.mark.parametrize("form", TABLES), pytest.mark.parametrize("form", LINES)


def loaded(path, **options):
    data = TextDataModule(path=str(path), **options)
    data.load("train")
    return data


def words_of(path):
    data = PunctuationDataModule(path=str(path))
    data.load(LABELS, "test", "test")
    words = data.splits["test"]
    return [{"word": word, "label": label} for word, label in zip(words.texts, words.labels, strict=True)]


def prompts_of(model, path):
    words = f"model.name={model()}", f"input={path}", "output=out.jsonl", "decoding.max_new_tokens=1"
    assert exit_of("generate", *words) == 0
    return [row["prompt"] for row in read_rows("out.jsonl")]


@each_table
def test_a_language_model_gets_the_same_pairs(tmp_path, form):
    examples = loaded(save(tmp_path, form, PAIRS)).splits["train"]
    assert [{"prompt": row["prompt"], "completion": row["references"][0]} for row in examples] == PAIRS


@each_table
def test_columns_of_any_name_are_found_in_a_folder(tmp_path, form):
    rows = [{"my q": row["prompt"], "my a": row["completion"]} for row in PAIRS]
    for split in ("Train", "VAL"):
        save(tmp_path, form, rows).rename(tmp_path / f"{split}.{form.partition('.')[2]}")
    splits = loaded(tmp_path, prompt_column="My Q", completion_column="my a").splits
    assert list(splits["train"]["prompt"]) == list(splits["val"]["prompt"]) == TEXTS


@each_text
def test_plain_text_and_aligned_lines_are_the_same(tmp_path, form):
    plain = loaded(save(tmp_path, form, PROSE)).splits["train"]
    assert list(plain["references"]) == [[line] for line in PROSE.splitlines()]
    (tmp_path / form).rename(tmp_path / ("a.source.gz" if form.lower().endswith(".gz") else "a.source"))
    aligned = loaded(write(tmp_path / "a.target", PROSE + "\n\n")).splits["train"]
    assert list(aligned["prompt"]) == [texts[0] for texts in aligned["references"]] == PROSE.splitlines()


@each_table
def test_a_predictor_gets_the_same_labelled_texts(tmp_path, form):
    rows = Labelling().read(TextDataModule(path=str(save(tmp_path, form, LABELLED))), "train", only=None)["train"]
    assert [{"text": row["text"], "label": row["label"]} for row in rows] == LABELLED


@pytest.mark.parametrize("form", TABLES | LINES)
def test_a_punctuator_gets_the_same_words(tmp_path, form):
    assert words_of(save(tmp_path, form, WORDS if form in TABLES else PROSE)) == WORDS


@each_table
def test_generate_gets_the_same_prompts_from_a_table(tmp_path, model, form):
    assert prompts_of(model, save(tmp_path, form, PAIRS)) == TEXTS


@each_text
def test_generate_gets_the_same_prompts_from_lines(tmp_path, model, form):
    assert prompts_of(model, save(tmp_path, form, PROSE)) == PROSE.splitlines()


@pytest.mark.parametrize("form", TABLES | LINES)
def test_score_finds_no_difference_from_the_clean_file(tmp_path, form):
    texts, words, rows = (PAIRS, WORDS, 12) if form in TABLES else (PROSE, PROSE, 8)
    for metric, data, figure, count in [("rouge", texts, "rougeL", rows), ("punctuation", words, "f1_micro", 20)]:
        clean = save(tmp_path / "clean", "clean.csv" if form in TABLES else "clean.txt", data)
        figures = score([f"metric={metric}", f"predictions={save(tmp_path, form, data)}", f"references={clean}"])
        assert (figures[figure], figures["examples"]) == (100, count)


def test_train_and_evaluate_give_the_same_run(tmp_path, train):
    clean, quirky = (train(f"data.path={save(tmp_path, form, PAIRS)}")[0] for form in TABLE_ENDS)
    assert_identical(quirky, clean)
    for form in TABLE_ENDS:
        evaluate(
            [
                f"model.name={clean}",
                f"data.path={save(tmp_path / 'other', form, PAIRS[1:])}",
                f"run_dir=of {form}",
                "data.n_test=null",
            ]
        )
    first, second = (read_rows(Path(f"of {form}", "predictions.jsonl")) for form in TABLE_ENDS)
    assert first == second and len(first) == len(PAIRS[1:])


def test_a_predictor_trains_the_same(tmp_path, model):
    words = "experiment=fudge_predictor", f"model.name={model()}", "model.hidden_size=8", *TINY[:2]
    for form in TABLE_ENDS:
        lmrl.fit([*words, f"data.path={save(tmp_path, form, LABELLED)}", f"run_dir=of {form}"])
    first, second = (read_rows(Path(f"of {form}", "predictions.jsonl")) for form in TABLE_ENDS)
    assert first == second != []


def test_a_punctuator_trains_and_punctuates_the_same(tmp_path):
    words = "experiment=punctuate_ernie", f"model.name={save_encoder(tmp_path / 'ernie', 'ernie_2')}", *TINY[:2]
    for form in TABLE_ENDS:
        sizes = "model.window=16", "model.context=4"
        lmrl.fit([*words, *sizes, f"data.path={save(tmp_path, form, WORDS)}", f"run_dir=of {form}"])
    assert_identical(*(Path(f"of {form}") for form in TABLE_ENDS))
    transcript = "na null 007\ncafé ok\n"
    for number, form in enumerate(LINES):
        files = f"input={save(tmp_path, form, transcript)}", f"output={number}.jsonl"
        assert exit_of("punctuate", "model.name=of clean.csv", "format=jsonl", *files) == 0
        assert [row["prompt"] for row in read_rows(f"{number}.jsonl")] == transcript.splitlines()


def test_prepare_trains_the_same_tokenizer(tmp_path):
    for form in TABLE_ENDS:
        assert exit_of("prepare", "source=tokenizer", f"input={save(tmp_path, form, PAIRS)}", f"output=of {form}") == 0
    first, second = (json.loads(Path(f"of {form}", "tokenizer.json").read_bytes()) for form in TABLE_ENDS)
    assert first == second


@pytest.mark.parametrize(
    "words",
    [
        "train model.name=MODEL data.path={}",
        "train experiment=punctuate_ernie model.name=ENCODER data.path={}",
        "train experiment=fudge_predictor model.name=MODEL data.path={}",
        "evaluate model.name=MODEL data.path={}",
        "generate model.name=MODEL input={}",
        "punctuate model.name=MODEL input={}",
        "score metric=rouge predictions={0} references={0}",
        "score metric=punctuation predictions={0} references={0}",
        "prepare source=tokenizer input={} output=out",
    ],
)
def test_every_command_names_the_file_the_line_and_the_cause(tmp_path, model, words):
    write(tmp_path / "latin.txt", "café.\n".encode("latin-1"))
    if "ENCODER" in words:
        save_encoder(tmp_path / "ENCODER", "ernie_2")
    named = [word.replace("MODEL", str(model())) for word in words.format("latin.txt").split()]
    assert "latin.txt, line 1: byte 0xe9 is not UTF-8 text" in exit_of(*named)
