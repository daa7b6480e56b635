import pytest
from hypothesis import given
from hypothesis import strategies as st

from lmrl.data.punctuation import PunctuationDataModule
from lmrl.data.word_windows import Rotating
from lmrl.errors import UserError
from lmrl.models.pieces import Windowing
from punctuating import LABELS

TEXT = " ".join(f"{number}{'' if number % 5 else '.'}" for number in range(200))


def loaded(path, labels=LABELS, whole_as=None, only=None, **options):
    data = PunctuationDataModule(path=str(path), **options)
    data.load(labels, whole_as, only)
    return data


@pytest.fixture
def text(tmp_path):
    (tmp_path / "a.txt").write_text(TEXT)
    return tmp_path / "a.txt"


@given(st.lists(st.integers(1, 4), min_size=1, max_size=40), st.integers(1, 12), st.integers(0, 20))
def test_every_epoch_labels_every_word_once_on_its_last_piece(sizes, size, epoch):
    stream = Rotating([[-1] * (count - 1) + [word] for word, count in enumerate(sizes)], size, seed=0)
    rows = [stream.window(index, epoch) for index in range(len(stream.lengths(0)))]
    assert sorted(word for _, words in rows for word in words) == list(range(len(sizes)))
    assert all([ids[end] for end in ends] == list(words) for (ids, ends), words in rows)
    assert stream.lengths(epoch).tolist() == [[len(ids) - len(ends), len(ends)] for (ids, ends), _ in rows]


def test_windows_start_at_a_new_offset_in_each_epoch():
    stream = Rotating([[word] for word in range(100)], 8, seed=0)
    assert sorted(stream.window(0, epoch)[0].ids[0] for epoch in range(8)) == list(range(8))


def test_batches_pair_each_word_with_its_own_label(text):
    data = loaded(text, batch_size=3)
    data.tokenize(lambda words: ([-1, int(word)] for word in words), Windowing(16, 3))
    for split, batches in [("train", [step[0] for step in data.train_dataloader()]), ("test", data.test_dataloader())]:
        seen = []
        for batch in batches:
            numbers = [ids[end] for ids, ends in batch.windows for end in ends]
            assert batch.targets == [0 if number % 5 else LABELS.index("PERIOD") for number in numbers]
            assert batch.totals.completion_tokens == len(numbers)
            seen += numbers
        assert sorted(seen) == list(map(int, data.splits[split].texts))


def test_the_end_of_a_lone_file_is_held_out_whatever_is_read(text):
    splits = loaded(text).splits
    assert [word for name in ("train", "val", "test") for word in splits[name].texts] == list(map(str, range(200)))
    for name, options in [("test", {"n_train": 5}), ("val", {"n_test": 0})]:
        alone = loaded(text, only=name, **options).splits
        assert list(alone) == [name] and list(alone[name].texts) == list(splits[name].texts)
    assert len(loaded(text, whole_as="test", only="test").splits["test"]) == 200


def test_the_marks_are_those_given_or_else_those_of_the_vocabulary(text):
    assert PunctuationDataModule(path=str(text)).label_set() == LABELS
    (text.parent / "punc_vocab").write_text("。\n、\n", encoding="utf-8")
    assert PunctuationDataModule(path=str(text)).label_set() == ["O", "PERIOD", "ENUMERATION"]
    assert PunctuationDataModule(path=str(text), marks=["?"]).label_set() == ["O", "QUESTION"]


@pytest.mark.parametrize(
    ("content", "message"), [("a b c d e", "none of the marks"), ("...", "no words"), ("a.", "few")]
)
def test_text_that_teaches_nothing_is_refused(text, content, message):
    text.write_text(content)
    with pytest.raises(UserError, match=message):
        loaded(text)


def test_a_transcript_is_refused_as_a_test_set(text):
    text.write_text("no marks here")
    with pytest.raises(UserError, match="use lmrl punctuate"):
        loaded(text, whole_as="test", only="test")


@pytest.mark.parametrize("sample", ["talks_en", "talks_zh"])
def test_a_sample_has_every_mark_in_every_split(sample):
    data = PunctuationDataModule(sample=sample)
    data.load(LABELS)
    assert [set(words.labels) for words in data.splits.values()] == [set(LABELS)] * 3
