import csv
import gzip
import io
import json
import subprocess
import sys

import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lmrl.data import readers
from lmrl.data.readers import is_table, read_lines, read_rows
from lmrl.errors import UserError

ROWS = [{"prompt": "NA", "completion": "go, then\nstop; café"}, {"prompt": 'say "007"', "completion": "null"}]
CSV = 'prompt,completion\nNA,"go, then\nstop; café"\n"say ""007""",null\n'
JSONL = "".join(json.dumps(row) + "\n" for row in ROWS)
FORMS = {
    "clean.csv": CSV,
    "a b, é.CSV": CSV,
    "packed.csv.gz": gzip.compress(CSV.encode()),
    "bom.csv": "\ufeff" + CSV,
    "windows.csv": CSV.replace("\n", "\r\n"),
    "semicolons.csv": 'prompt;completion\nNA;"go, then\nstop; café"\n"say ""007""";null\n',
    "tabs.csv": 'prompt\tcompletion\nNA\t"go, then\nstop; café"\n"say ""007"""\tnull\n',
    "excel.tsv": '"prompt"\t"completion"\nNA\t"go, then\nstop; café"\n"say ""007"""\tnull\n',
    "commas.tsv": CSV,
    "header.csv": CSV.replace("prompt,completion", " Prompt ,COMPLETION"),
    "spaced.csv": 'prompt, completion\nNA, "go, then\nstop; café"\n"say ""007""", null\n',
    "title.csv": "Summary\nExported by Ann, 3 May\n\n" + CSV,
    "empty rows.csv": "\n,\n" + CSV + " , \n\n",
    "empty column.csv": 'prompt,completion,\nNA,"go, then\nstop; café",\n"say ""007""",null,\n',
    "clean.jsonl": JSONL,
    "gaps.jsonl": "\ufeff" + JSONL.replace("}\n", "}\r\n\r\n").replace("prompt", "Prompt"),
    "array.json": json.dumps(ROWS, indent=2),
    "lines.json": JSONL,
}


def write(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize("name", FORMS)
def test_each_form_reads_as_the_clean_file(tmp_path, name):
    path = write(tmp_path / name, FORMS[name])
    assert is_table(path)
    assert list(read_rows(path)) == ROWS


def test_parquet_reads_as_the_clean_file(tmp_path):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(ROWS), tmp_path / "rows.parquet")
    assert list(read_rows(tmp_path / "rows.parquet")) == ROWS


@pytest.mark.parametrize(
    ("name", "content", "rows"),
    [
        ("a.csv", "My data\nQ 1;A\nx, y;007\n", [{"q_1": "x, y", "a": "007"}]),
        ("a.csv", "text\nyes; no\nsummary\n", [{"text": "yes; no"}, {"text": "summary"}]),
        ("a.csv", ",text\n0,a\n", [{"column_1": "0", "text": "a"}]),
        ("a.tsv", 'source\ttarget\n"No," he said\t"Nein"\n', [{"source": '"No," he said', "target": '"Nein"'}]),
        ("a.source", "a,b\n\n{}", [{"text": "a,b"}, {"text": ""}, {"text": "{}"}]),
    ],
)
def test_unusual_tables_keep_their_cells(tmp_path, name, content, rows):
    assert list(read_rows(write(tmp_path / name, content))) == rows


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", '{"a": 1}\n\n{"a": \n', "line 3: not valid JSON"),
        ("a.jsonl", '{"a": 1}\n[2]\n', "line 2: a row must be an object"),
        ("a.jsonl", '{"a": 1, "A": 2}\n', "line 1: two columns differ only in case"),
        ("a.json", '[{"a": 1},\n{"a":\n oops}]', "line 3: not valid JSON"),
        ("a.json", '[{"a": 1},\n{"a": 2}', "line 2: not valid JSON"),
        ("a.json", b'[{"a": 1},\n{"a": "\xe9"}]', "line 2: byte 0xe9 is not UTF-8"),
        pytest.param("a.jsonl", "[" * 100_000, "nested too deeply", id="deep"),
        ("a.csv", 'prompt,completion\n"a\nb",c\nd,e,f\n', "line 4: the row has 3 cells, but the header has 2"),
        ("a.csv", "text\na, b\nc, d\n", "line 2: the row has 2 cells, but the header has 1"),
        ("a.csv", "q,a\nx\n", "line 2: the row has 1 cells"),
        ("a.csv", 'prompt,completion\na,"b\nc,d\n', "line 2: the row is malformed"),
        ("a.csv", "text,Text\na,b\n", "line 1: the header names text more than once"),
        ("a.csv", "prompt,completion\n", "is empty"),
        ("a.json", "[]", "is empty"),
        ("a.txt", "", "is empty"),
        ("a.txt", b"one\ncaf\xe9\n", "line 2: byte 0xe9 is not UTF-8"),
        ("a.txt", "one".encode("utf-16-le"), "line 1: byte 0x00 is not UTF-8"),
        ("a.txt.gz", "not packed", "cannot be read"),
        ("a.parquet", "not parquet", "cannot be read as Parquet"),
        ("a.xlsx", "PK", "Save it as CSV"),
    ],
)
def test_a_broken_file_is_refused_by_name_and_line(tmp_path, name, content, message):
    with pytest.raises(UserError, match=f"{name}.*{message}"):
        list(read_rows(write(tmp_path / name, content)))


def test_a_line_over_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(readers, "MAX_LINE", 10)
    with pytest.raises(UserError, match="line 2: the line is longer than 10"):
        list(read_lines(write(tmp_path / "a.txt", "short\n" + "long" * 5)))


def test_only_lf_and_crlf_end_a_line_in_a_file_or_standard_input(tmp_path, monkeypatch):
    content = "\ufeffa\rb\u2028c\x85d\x0ce\r\n\n f \n"
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content.encode())))
    lines = ["a\rb\u2028c\x85d\x0ce", "", " f "]
    assert list(read_lines(write(tmp_path / "a.txt", content))) == list(read_lines(None)) == lines
    assert not sys.stdin.closed


@given(st.lists(st.tuples(*[st.text('ab é,;\t"\n').filter(str.strip)] * 2), min_size=1), st.sampled_from(",;\t"))
def test_whatever_the_csv_module_writes_is_read_back(tmp_path_factory, cells, delimiter):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([("prompt", "completion"), *cells])
    path = write(tmp_path_factory.getbasetemp() / "any.csv", text.getvalue())
    assert [(row["prompt"], row["completion"]) for row in read_rows(path)] == cells


@given(st.lists(st.fixed_dictionaries({"a": st.text(), "b": st.lists(st.integers())}), min_size=1), st.integers(1, 30))
def test_a_json_array_is_read_whole_wherever_its_blocks_end(tmp_path_factory, rows, block):
    path = write(tmp_path_factory.getbasetemp() / "any.json", json.dumps(rows, indent=block % 3 or None))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(readers, "_BLOCK", block)
        assert list(read_rows(path)) == rows


def test_the_readers_import_no_heavy_library():
    code = "import sys, lmrl.data.readers; sys.exit(bool({'torch', 'datasets', 'pyarrow'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_file_with_only_cr_between_its_lines_is_not_one_long_line(tmp_path):
    (tmp_path / "old.txt").write_bytes(b"one\rtwo\r")
    with pytest.raises(UserError, match="only CR"):
        list(read_lines(tmp_path / "old.txt"))
