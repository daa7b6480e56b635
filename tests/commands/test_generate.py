import io
import os
import sys
from pathlib import Path
from threading import Semaphore, Thread

import pytest

import lmrl
from lmrl.runs.printing import JsonLines
from running import exit_of, parse_rows, read_rows, write_rows
from tiny import EOS, tiny_tokenizer

LINES = ["Héllo, world", "", "a", "the last"]


@pytest.fixture
def attempt(model):
    return lambda *words: exit_of("generate", f"model.name={model()}", "decoding.max_new_tokens=6", "seed=0", *words)


@pytest.fixture
def printed(attempt, capsys):
    def run(*words):
        capsys.readouterr()
        assert attempt(*words) == 0
        return capsys.readouterr().out

    return run


@pytest.mark.parametrize(
    "prompt", ["a, b", '"it\'s"', "${x}", "a=b", "🙂 中文", "one\ntwo", "a\\nb", "null", "123", " [a] ", "--help"]
)
def test_a_prompt_reaches_the_model_as_typed(printed, prompt):
    (row,) = parse_rows(printed(f"prompt={prompt}", "show_tokens=true"))
    assert row["prompt"] == prompt and row["prompt_ids"] == tiny_tokenizer().encode(prompt)


def test_an_empty_prompt_starts_from_the_start_token(printed):
    assert parse_rows(printed("prompt=", "show_tokens=true"))[0]["prompt_ids"] == [EOS]


def test_a_plain_model_gives_the_samples_and_logprobs_of_the_python_api(printed, model):
    rows = parse_rows(printed("prompt=Once", "decoding.num_samples=3", "logprobs=true"))
    options = {"temperature": 0.8, "top_p": 0.95, "max_new_tokens": 6, "num_samples": 3}
    for row, wanted in zip(rows, lmrl.load(model()).generate("Once", seed=0, logprobs=True, **options), strict=True):
        assert (row["completion"], row["finish_reason"]) == (wanted.text, wanted.finish_reason)
        assert row["token_ids"] == wanted.token_ids and row["logprobs"] == pytest.approx(wanted.logprobs, abs=1e-5)
    assert len({row["completion"] for row in rows}) == 3


def test_a_file_a_table_and_standard_input_give_one_output_for_each_line_even_a_blank_one(printed, monkeypatch):
    saved_on_windows = "".join(f"{line}\r\n" for line in LINES).encode("utf-8-sig")
    Path("mes invités, 1.txt").write_bytes(saved_on_windows)
    write_rows("table.jsonl", [{"id": 1, "Goal": line} for line in LINES])
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(saved_on_windows)))
    from_file = printed("input=mes invités, 1.txt")
    assert [row["prompt"] for row in parse_rows(from_file)] == LINES
    assert from_file == printed("input=table.jsonl") == printed()


def test_a_run_uses_its_template_and_its_decoding(planner, printed):
    run, _ = planner
    rows = parse_rows(
        printed(f"model.name={run}", f"input={run / 'predictions.jsonl'}", "decoding.max_new_tokens=null")
    )
    assert [row["completion"] for row in rows] == [row["completion"] for row in read_rows(run / "predictions.jsonl")]
    for words, read in ([], "Goal: Hi\n"), (["data.template=null"], "Hi"):
        (row,) = parse_rows(printed(f"model.name={run}", "prompt=Hi", "show_tokens=true", *words))
        assert "".join(row["prompt_tokens"]) == read


@pytest.mark.parametrize("family", ["gpt2", "t5"])
@pytest.mark.parametrize("words", [(), ("decoding.stop=[e,ab]", "logprobs=true", "show_tokens=true")])
def test_streaming_prints_the_finished_text_once(printed, model, family, words):
    Path("one.txt").write_text("Once")
    words = f"model.name={model(family)}", "format=text", "decoding.max_new_tokens=60", "decoding.temperature=2", *words
    streamed = printed("prompt=Once", *words)
    assert streamed == printed("input=one.txt", *words) and streamed.count("Once") == 1


def test_a_terminal_gets_readable_text_for_each_typed_line(printed, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"First\nSecond\n")))
    for stream in (sys.stdin, sys.stdout):
        monkeypatch.setattr(stream, "isatty", lambda: True)
    text = printed()
    assert text.startswith("First") and text.count("\n\nSecond") == 1


def test_a_program_can_wait_for_each_answer_and_gets_the_samples_of_a_file(printed, monkeypatch):
    Path("in.txt").write_text("same\n" * 3)
    from_file, write, answers, answered = printed("input=in.txt"), JsonLines.write, Semaphore(0), []
    reading, writing = os.pipe()

    def converse():
        for _ in range(3):
            os.write(writing, b"same\n")
            answered.append(answers.acquire(timeout=10))
        os.close(writing)

    monkeypatch.setattr(JsonLines, "write", lambda *given: (write(*given), answers.release()))
    with os.fdopen(reading) as pipe:
        monkeypatch.setattr(sys, "stdin", pipe)
        Thread(target=converse).start()
        assert printed() == from_file and answered == [True] * 3


def test_results_are_utf8_in_any_locale(attempt, monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), encoding="ascii"))
    assert attempt("prompt=中文") == 0
    assert parse_rows(sys.stdout.buffer.getvalue().decode())[0]["prompt"] == "中文"


def test_an_interruption_leaves_whole_lines(attempt, monkeypatch):
    write = JsonLines.write

    def interrupted(self, prompt, *rest):
        if prompt == LINES[2]:
            raise KeyboardInterrupt
        write(self, prompt, *rest)

    monkeypatch.setattr(JsonLines, "write", interrupted)
    Path("in.txt").write_text("\n".join(LINES), encoding="utf-8")
    assert attempt("input=in.txt", "output=out.jsonl", "decoding.num_samples=2") == 130
    assert [row["prompt"] for row in read_rows("out.jsonl")] == [LINES[0]] * 2 + [LINES[1]] * 2


def test_a_failed_command_can_be_run_again_but_a_result_is_never_overwritten(attempt):
    output = Path("new folder", "résultat, 1.jsonl")
    assert "600 tokens" in attempt(f"prompt={'a' * 600}", f"output={output}")
    assert attempt("prompt=first", f"output={output}") == 0
    assert "never overwritten" in attempt("prompt=second", f"output={output}")
    assert [row["prompt"] for row in read_rows(output)] == ["first"]


def test_an_over_long_prompt_is_named_after_the_results_before_it(attempt):
    Path("in.txt").write_text(f"short\n{'a' * 600}\n")
    assert "Prompt 2" in attempt("input=in.txt", "output=out.jsonl")
    assert len(read_rows("out.jsonl")) == 1
    assert attempt("input=in.txt", "data.max_prompt_tokens=100") == 0


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("prompt=a temperature=1", "Did you mean 'decoding.temperature'"),
        ("prompt=a decoding.top_p=0", "top_p"),
        ("prompt=a decoding.num_samples=few", "num_samples"),
        ("prompt=a format=xml", "format"),
        ("prompt=a show_tokens=perhaps", "show_tokens"),
        ("prompt=a device=abacus", "device=abacus"),
        ("prompt=a model.name=null", "model.name"),
        ("prompt=a data.max_prompt_tokens=0", "max_prompt_tokens"),
        ("prompt=a data.template={goal}", "goal"),
        ("prompt=\udcff", "UTF-8"),
        ("prompt=a input=empty.txt", "not both"),
        ("input=empty.txt", "holds no prompts"),
        ("input=missing.txt", "no such file"),
        ("input=table.jsonl", "Set column="),
        ("input=table.jsonl column=1", "no column '1'"),
    ],
)
def test_a_mistake_is_named(attempt, words, cause):
    Path("empty.txt").touch()
    write_rows("table.jsonl", [{"line": "a"}])
    assert cause in attempt(*words.split())


def test_a_model_preset_stands_for_its_name(monkeypatch):
    monkeypatch.setattr("lmrl.generate._load", lambda config: sys.exit(config["model"]["name"]))
    assert exit_of("generate", "model=t5", "prompt=a") == "google-t5/t5-small"
