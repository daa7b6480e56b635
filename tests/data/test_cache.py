import hashlib
import json
from pathlib import Path

import datasets
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lmrl.data.cache import cached_table, digest, mapped_pairs
from lmrl.data.columns import ColumnChoice
from lmrl.data.examples import read_examples
from lmrl.data.sources import Source
from lmrl.errors import UserError

SCHEMA = pa.schema({"n": pa.int64()})


@given(st.lists(st.text(max_size=3), max_size=4), st.sampled_from([1, 1000]))
def test_an_iterator_gives_the_fingerprint_that_stored_runs_have_for_its_list(texts, times):
    items = texts * times
    stored = hashlib.sha256(json.dumps([1, "a", items, None]).encode()).hexdigest()[:16]
    assert digest("a", iter(items), None) == digest("a", items, None) == stored


def test_a_table_that_was_cut_short_leaves_nothing_in_the_cache():
    def batches():
        yield {"n": [1]}
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cached_table("cut short", SCHEMA, batches(), "")
    assert not list(Path(datasets.config.HF_DATASETS_CACHE).rglob("cut short.[ap]*"))
    assert list(cached_table("cut short", SCHEMA, [{"n": [2]}, {"n": [3]}], "")["n"]) == [2, 3]


@pytest.mark.parametrize("count", [0, 1, 40_000])
def test_mapped_pairs_come_back_as_they_went_in(count):
    pairs = [[n, -n] for n in range(count)]
    assert mapped_pairs(iter(pairs)).tolist() == pairs


@given(st.sets(st.integers(0, 2499), min_size=1) | st.integers(0, 2400).map(lambda n: range(n, n + 99)), st.data())
def test_a_selection_of_a_selection_streams_its_own_rows(rows, data):
    source = Source("rows", lambda: (("", {"prompt": str(n)}) for n in range(2500)), "2,500 numbers")
    rows = np.array(sorted(rows))
    inner = np.array(sorted(data.draw(st.sets(st.integers(0, len(rows) - 1), min_size=1))))
    examples = read_examples(source, ColumnChoice()).select(rows).select(inner)
    assert [text for (text,) in examples.stream("input")] == list(examples.table["input"]) == [*map(str, rows[inner])]


def test_a_cache_that_cannot_be_written_is_named(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "file")
    with pytest.raises(UserError, match="HF_DATASETS_CACHE"):
        mapped_pairs([])
