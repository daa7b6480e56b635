from itertools import chain
from types import SimpleNamespace

import pytest

from data.text_data import END, ByteCodec, first_batch, inputs, loaded, pairs, write_rows
from lmrl.data.collate import Batch, Totals
from lmrl.data.module import TextDataModule
from lmrl.errors import UserError
from lmrl.runs.building import build


def test_a_batch_holds_unpadded_ids_and_the_data_s_own_columns(tmp_path):
    rows = [{"Goal": "{a}", "plan": ["x", "yy"], "Room": 1, "extra": {"k": 2}}, {"Goal": "b", "plan": "z", "Room": "2"}]
    data = loaded(write_rows(tmp_path / "a.jsonl", rows), "test", ByteCodec(), prefix="{", template="{Goal}@{room}")
    columns = {"goal": ["{a}", "b"], "plan": [["x", "yy"], "z"], "room": [1, "2"], "extra": [{"k": 2}, None]}
    columns["references"] = [["x", "yy"], ["z"]]
    ids = [list(b"{{a}@1"), list(b"{b@2")], [[*b"x", END], [*b"z", END]]
    assert list(data.test_dataloader()) == [
        Batch([0, 1], ["{{a}@1", "{b@2"], ["{a}", "b"], *ids, columns, Totals(2, 10, 4))
    ]
    assert (data.prompt_template, data.column_names) == ("{{{prompt}@{room}", list(columns))
    assert list(data.references("test")) == ["x", "yy", "z"]


def test_prompts_alone_have_no_completions(tmp_path):
    (tmp_path / "a.txt").write_text("one\n\ntwo\n")
    batch = first_batch(tmp_path / "a.txt", text_is_prompt=True, template="{prompt}!")
    assert (batch.prompts, batch.completion_ids) == (["one!", "two!"], [[], []])
    assert batch.columns == {"text": ["one", "two"]}


def test_a_tokenizer_s_texts_come_from_training_alone(tmp_path):
    write_rows(tmp_path / "train.jsonl", pairs(2))
    write_rows(tmp_path / "val.jsonl", pairs(3)[2:])
    assert list(loaded(tmp_path, template="{prompt}\n").texts()) == ["p0\n", "c", "p1\n", "cc"]


@pytest.mark.parametrize("known", ["prompt", "text"])
def test_completions_under_an_unknown_name_are_asked_for(tmp_path, known):
    path = write_rows(tmp_path / "a.jsonl", [{known: "p", "answer_text": "a"}])
    with pytest.raises(UserError, match=f"CE needs them, but .* are: {known}, answer_text. Set data.completion_column"):
        loaded(path, "test").require_completions("CE needs them")
    loaded(path, "test", completion_column="Answer Text").require_completions("CE needs them")


def test_labelled_text_passes_as_plain_text(tmp_path):
    loaded(write_rows(tmp_path / "a.jsonl", [{"text": "t", "label": "good"}]), "test").require_completions("CE")


def test_one_file_is_split_by_group_and_by_split_seed_alone(tmp_path):
    rows = [row | {"task_id": number // 5} for number, row in enumerate(pairs(100))]
    path = write_rows(tmp_path / "test.multiref.jsonl", rows)
    data = loaded(path)
    tasks = {split: {int(prompt[1:]) // 5 for prompt in prompts} for split, prompts in inputs(data).items()}
    assert {split: len(ids) for split, ids in tasks.items()} == {"train": 16, "val": 2, "test": 2}
    assert len(set(data.fingerprints.values())) == 3
    assert loaded(path, seed=1).fingerprints == data.fingerprints != loaded(path, split_seed=1).fingerprints
    fewer = inputs(loaded(path, n_train=7, n_val=0, n_test=3, seed=2))
    assert {split: len(prompts) for split, prompts in fewer.items()} == {"train": 7, "test": 3}
    assert fewer["test"] == [prompt for prompt in inputs(data)["test"] if prompt in fewer["test"]]


@pytest.mark.parametrize(
    ("present", "sizes"),
    [
        (["train"], {"train": 8, "val": 1, "test": 1}),
        (["train", "test"], {"train": 9, "val": 1, "test": 10}),
        (["train", "val"], {"train": 10, "val": 10}),
        (["test"], {"test": 10}),
    ],
)
def test_missing_splits_are_carved_from_train(tmp_path, present, sizes):
    for split in present:
        write_rows(tmp_path / f"{split}.jsonl", pairs(10))
    assert {split: len(table) for split, table in loaded(tmp_path, "test").splits.items()} == sizes


def test_equal_prompts_are_never_held_out_from_each_other(tmp_path, caplog):
    data = loaded(write_rows(tmp_path / "a.jsonl", pairs(1) * 10), codec=ByteCodec())
    assert "too few distinct prompts" in caplog.text
    with pytest.raises(UserError, match="has no test split"):
        data.test_dataloader()


@pytest.mark.parametrize("options", [{"batch_size": 0}, {"n_train": 0.5}, {"template": "Q:"}, {"path": None}])
def test_a_bad_option_is_refused_by_name(options):
    with pytest.raises(UserError, match=f"data.{next(iter(options))}"):
        build("data", {"_target_": "lmrl.data.module.TextDataModule", "path": "anywhere"} | options)


def test_a_bad_count_is_refused_from_python_too():
    with pytest.raises(ValueError, match="n_train"):
        TextDataModule(path="anywhere", n_train=-5)


def test_a_rank_with_no_rows_gets_an_empty_batch(tmp_path):
    data = loaded(write_rows(tmp_path / "a.jsonl", pairs(1)), "train", ByteCodec())
    data.trainer = SimpleNamespace(global_rank=1, world_size=2, current_epoch=0, global_step=0)
    data.accumulation = 2
    empty = Batch([], [], [], [], [], {"prompt": [], "completion": [], "references": []}, Totals(1, 2, 2))
    assert list(data.train_dataloader()) == [[empty, empty]]
    assert list(data.eval_dataloader("train")) == [empty]


def test_each_epoch_has_every_example_once_in_a_new_order_and_can_start_at_any_step(tmp_path):
    data = loaded(write_rows(tmp_path / "a.jsonl", pairs(25)), "train", ByteCodec(), batch_size=4)
    data.accumulation = 3

    def seen(epoch, step):
        data.trainer = SimpleNamespace(global_rank=0, world_size=1, current_epoch=epoch, global_step=step)
        return [[index for batch in batches for index in batch.indices] for batches in data.train_dataloader()]

    assert seen(0, 0) != seen(1, 3)
    assert sorted(chain(*seen(0, 0))) == sorted(chain(*seen(1, 3))) == list(range(25))
    assert seen(1, 5) == seen(1, 3)[2:]


def test_long_rows_are_tokenized_a_few_at_a_time_with_the_same_result(tmp_path, monkeypatch):
    monkeypatch.setattr("lmrl.data.cache._BYTES_AT_ONCE", 10_000)
    rows, codec = [{"prompt": f"{n}", "completion": "long " * 700} for n in range(5)], ByteCodec(context=5000)
    batch = first_batch(write_rows(tmp_path / "a.jsonl", rows), codec)
    assert codec.calls == 3
    assert batch.completion_ids == [[*row["completion"].encode(), END] for row in rows]
