"""Add punctuation marks and capitals to a transcript, one line out for each line in.

    lmrl punctuate model.name=runs/p input=transcript.txt
    lmrl punctuate model.name=runs/p input=transcript.txt output=words.jsonl
    echo "how are you i am fine" | lmrl punctuate model.name=runs/p capitalize=false

The model is a run of experiment=punctuate_ernie, punctuate_ernie_zh or punctuate_distilbert. A line may be of any
length. Nothing in it changes but the added marks and capitals. format=jsonl, the default for a .jsonl file, gives
each word's label and probability.
"""

import json
import sys
from collections.abc import Iterator, Sequence
from itertools import chain, tee
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from lmrl.data.readers import extension, is_table, read_lines
from lmrl.errors import require
from lmrl.imports import quick_imports
from lmrl.runs.command import run_command
from lmrl.runs.config import compose
from lmrl.runs.streams import open_output, until_a_pause, unused_path
from lmrl.schema import as_type

if TYPE_CHECKING:
    from lmrl.punctuator import Punctuator


def punctuate(overrides: Sequence[str]) -> None:
    config = compose("punctuate", overrides)
    require(config["model"]["name"], "Set model.name= to a run, such as one of lmrl train experiment=punctuate_ernie.")
    sizes = {key: as_type(int | None, config["model"][key], f"model.{key}") for key in ("window", "context")}
    capitalize = as_type(bool, config["capitalize"], "capitalize")
    layout = as_type(Literal["auto", "text", "jsonl"], config["format"], "format")
    source = Path(config["input"]).expanduser() if config["input"] not in (None, "-") else None
    require(not (source and is_table(source)), f"{source} is a table. Save the column to punctuate as plain text.")
    output = unused_path(config["output"])
    as_json = layout == "jsonl" or (layout == "auto" and output and "json" in extension(output))
    write = _as_json if as_json else _as_text
    lines = read_lines(source, keep_ends=True)
    if source and (first := next(lines, None)):  # So that a bad file does not wait for the model.
        lines = chain([first], lines)
    model = _load(config["model"]["name"], config["device"], **sizes)
    with open_output(output) as file:
        if not source and sys.stdin.isatty():
            print("Type a transcript on each line, and Ctrl-D to end.", file=sys.stderr)
        for line in lines:
            file.writelines(write(model, chain([line], lines if source else until_a_pause(lines)), capitalize))
            file.flush()


def _load(name: str, device: str | None, **sizes: Any) -> "Punctuator":
    with quick_imports():  # Only now, so that a mistake does not wait for torch.
        from lmrl.punctuator import load_punctuator
        from lmrl.runs.quiet import quiet_libraries

    quiet_libraries()
    return load_punctuator(name, device, **sizes)


def _as_text(model: "Punctuator", lines: Iterator[str], capitalize: bool) -> Iterator[str]:
    """Each line keeps its own end, and a last line with none gets one."""
    return (result.text.removesuffix("\n") + "\n" for result in model.stream(lines, capitalize=capitalize))


def _as_json(model: "Punctuator", lines: Iterator[str], capitalize: bool) -> Iterator[str]:
    to_read, to_show = tee(line.removesuffix("\n").removesuffix("\r") for line in lines)
    for result, line in zip(model.stream(to_read, capitalize=capitalize, details=True), to_show, strict=True):
        row = {"prompt": line, "completion": result.text, "words": result.words, "labels": result.labels}
        yield json.dumps(row | {"probabilities": result.probabilities}, ensure_ascii=False) + "\n"


def main(words: Sequence[str]) -> None:
    run_command("punctuate", __doc__, punctuate, words)


if __name__ == "__main__":
    main(sys.argv[1:])
