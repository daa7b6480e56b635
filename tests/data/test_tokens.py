import pytest

from data.text_data import END, START, ByteCodec, first_batch, loaded, write_rows
from lmrl.errors import UserError

ROWS = [{"prompt": "abcdef", "completion": "123456"}, {"prompt": "a", "completion": "12"}]


@pytest.mark.parametrize(("context", "limit", "kept"), [(7, None, b"123"), (100, 4, b"1234")])
def test_a_cut_is_counted_and_leaves_no_end_token_and_a_whole_reference(tmp_path, caplog, context, limit, kept):
    path = write_rows(tmp_path / "a.jsonl", ROWS)
    for _ in ("fresh", "cached"):
        caplog.clear()
        data = loaded(path, "test", ByteCodec(context), max_prompt_tokens=4, max_completion_tokens=limit)
        (batch,) = data.test_dataloader()
        assert batch.prompt_ids == [list(b"abcd"), list(b"a")]
        assert batch.completion_ids == [list(kept), [*b"12", END]]
        assert batch.columns["references"] == [["123456"], ["12"]]
        assert data.cut == {"test/cut_prompts": 1, "test/cut_completions": 1}
        assert "Cut 1 of 2 test prompts" in caplog.text and "Cut 1 of 2 test completions" in caplog.text


def test_a_prompt_over_the_context_is_named(tmp_path):
    with pytest.raises(UserError, match=r"line 2 \(row 2 of test\), which starts 'abcdef': the prompt is too long"):
        loaded(write_rows(tmp_path / "a.jsonl", ROWS[::-1]), "test", ByteCodec(5))


def test_long_plain_text_becomes_windows_that_lose_nothing(tmp_path):
    (tmp_path / "a.txt").write_text("abcdefg\n\nhi\n")
    data = loaded(tmp_path / "a.txt", "test", ByteCodec(4), template="Q: {prompt}", prefix="unused")
    (batch,) = data.test_dataloader()
    assert (data.kind, data.prompt_template, batch.prompts) == ("text", "{prompt}", [""] * 4)
    assert batch.prompt_ids == [[START], list(b"c"), list(b"f"), [START]]
    assert batch.completion_ids == [list(b"abc"), list(b"def"), [*b"g", END], [*b"hi", END]]
    assert batch.indices == [0, 1, 2, 3] and not any(data.cut.values())


def test_the_cache_serves_only_the_same_content_codec_and_settings(tmp_path):
    path = write_rows(tmp_path / "a.jsonl", [{"prompt": "cached", "completion": "a", "other": "b"}])

    def encodes(context=100, **options):
        first_batch(path, codec := ByteCodec(context), **options)
        return codec.calls > 0

    assert encodes() and not encodes() and not encodes(seed=1, batch_size=3)
    changes = {"context": 99, "prefix": "x", "template": "{prompt}x", "completion_column": "other"}
    for key, value in (changes | {"max_prompt_tokens": 2, "max_completion_tokens": 2}).items():
        assert encodes(**{key: value}), key
    path.write_text(path.read_text().replace("cached", "edited"))
    assert first_batch(path).prompt_ids == [list(b"edited")]


def test_small_data_shows_no_progress_bar(tmp_path, capsys):
    first_batch(write_rows(tmp_path / "a.jsonl", [{"prompt": "quiet"}]))
    assert capsys.readouterr() == ("", "")
