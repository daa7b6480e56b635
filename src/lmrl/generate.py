"""Write completions for one prompt, a file of prompts, or standard input.

    lmrl generate model.name=openai-community/gpt2 prompt="Once upon a time" decoding.num_samples=3 seed=1
    lmrl generate model.name=runs/a prompt="Put a cold egg in the sink."
    lmrl generate model.name=runs/a input=prompts.txt output=out.jsonl
    lmrl generate prompt="The film was" processor=fudge processor.predictor=runs/p processor.label=positive
    echo "translate English to German: Hello" | lmrl generate model.name=google-t5/t5-small decoding.num_beams=4

A run uses its own template and decoding settings. A plain language model samples 200 tokens at temperature 0.8 and
top-p 0.95, and an encoder-decoder model is greedy. A terminal gets readable text, and a file or a pipe JSON Lines.
Every line of the input is a prompt, a blank one too, so the results line up with the input.
"""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, tee
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import PositiveInt

from lmrl.data.columns import Row, with_plain_names
from lmrl.data.files import PROMPTS, read_texts
from lmrl.decoding.options import Decoding
from lmrl.errors import require
from lmrl.imports import quick_imports
from lmrl.runs.building import blaming, build
from lmrl.runs.command import run_command
from lmrl.runs.config import Config, compose
from lmrl.runs.printing import JsonLines, Readable
from lmrl.runs.streams import open_output, until_a_pause, unused_path
from lmrl.schema import as_type

if TYPE_CHECKING:
    from lmrl.language_model import LanguageModel

PLAIN_MODEL: dict[str, Any] = {"temperature": 0.8, "top_p": 0.95}
_OPTIONS = {"seed": int | None, "logprobs": bool, "drafts": bool, "batch_tokens": PositiveInt}


def generate(overrides: Sequence[str]) -> None:
    config = compose("generate", [_by_name(word) if word.startswith("model=") else word for word in overrides])
    options = {name: as_type(kind, config[name], name) for name, kind in _OPTIONS.items()} | config["decoding"]
    config["show_tokens"] = as_type(bool, config["show_tokens"], "show_tokens")
    as_type(PositiveInt | None, config["data"]["max_prompt_tokens"], "data.max_prompt_tokens")
    with blaming("decoding"):
        Decoding().updated(**config["decoding"])
    require(config["format"] in ("auto", "text", "jsonl"), "format must be auto, text or jsonl.")
    output = unused_path(config["output"])
    if output and (analysis := config["processor"].get("analysis_file")):
        require(Path(analysis).expanduser().resolve() != output.resolve(), "Give processor.analysis_file its own name.")
    from_stdin = config["prompt"] is None and config["input"] in (None, "-")
    typing = from_stdin and sys.stdin.isatty()
    rows = _rows(config)
    if not typing:  # Read the first prompt now, so that a bad file does not wait for the model.
        first = next(rows, None)
        require(first, f"{config['input'] or 'Standard input'} holds no prompts. Give prompt= or input=.")
        rows = chain([first or {}], rows)
    options["processors"] = [build("processor", config["processor"])] if config["processor"] else []
    model = _load(config)
    with open_output(output) as file:
        readable = config["format"] == "text" or (config["format"] == "auto" and file.isatty())
        continues = model.usage.template == "{prompt}" and not model.policy.model.config.is_encoder_decoder
        codec = model.policy.codec
        writer = Readable(file, codec, "" if continues else "\n") if readable else JsonLines(file, codec)
        if typing:
            print("Type a prompt on each line, and Ctrl-D to end.", file=sys.stderr)
        done = 0
        for row in rows:
            if typing or config["prompt"] is not None:
                part, watch = iter([row]), _following(model, row, writer, config)
            else:
                part, watch = chain([row], until_a_pause(rows) if from_stdin else rows), {}
            done += _write(model, part, writer, options | watch | {"start": done}, config)
    if done:
        from lmrl.decoding.fudge import plot_analyses

        plot_analyses(options["processors"])


def _by_name(preset: str) -> str:
    """`model=t5` stands for the same model as in training."""
    return f"model.name={compose('train', [preset])['model']['name']}"


def _rows(config: Config) -> Iterator[Row]:
    if config["prompt"] is not None:
        require(config["input"] is None, "Give prompt= or input=, not both.")
        yield {"prompt": config["prompt"]}
        return
    path = Path(config["input"]).expanduser() if config["input"] not in (None, "-") else None
    for number, (texts, row) in enumerate(read_texts(path, PROMPTS, config["column"], "column"), 1):
        require(len(texts) == 1, f"{path}, row {number}: a prompt is one text, not a list.")
        yield row | {"prompt": texts[0]}


def _load(config: Config) -> "LanguageModel":
    with quick_imports():  # Only now, so that a mistake does not wait for torch.
        from lmrl.language_model import load
        from lmrl.runs.quiet import quiet_libraries

    quiet_libraries()
    usage = {key: value for key, value in config["data"].items() if value is not None and value != "auto"}
    if config["data"]["template"] != "auto":
        usage["template"] = with_plain_names(config["data"]["template"] or "{prompt}")
    model = load(**config["model"], device=config["device"], precision=config["precision"], **usage)
    if not model.usage.decoding and not model.decoding.greedy:
        model.decoding = replace(model.decoding, **PLAIN_MODEL)
    return model


def _following(model: "LanguageModel", row: Row, writer: JsonLines | Readable, config: Config) -> dict[str, Any]:
    """The option that shows a lone completion as it is written."""
    decoding = model.decoding.updated(**config["decoding"])
    if isinstance(writer, JsonLines) or max(decoding.num_samples, decoding.num_beams) > 1:
        return {}
    return {"watch": partial(writer.follow, row["prompt"], held_back=max(map(len, decoding.stop), default=1) - 1)}


def _write(
    model: "LanguageModel", rows: Iterator[Row], writer: JsonLines | Readable, options: dict[str, Any], config: Config
) -> int:
    """Returns the number of prompts."""
    to_decode, to_show = tee(rows)
    count = 0
    for completions in model.stream(to_decode, **options):
        row = next(to_show)
        writer.write(row["prompt"], model.encode(row) if config["show_tokens"] else None, completions)
        count += 1
    return count


def main(words: Sequence[str]) -> None:
    run_command("generate", __doc__, generate, words)


if __name__ == "__main__":
    main(sys.argv[1:])
