"""The files and models that the timed commands name."""

import json
import random
from collections.abc import Callable
from itertools import islice
from pathlib import Path

from benchmarks import inputs, punctuation_inputs
from benchmarks.harness import Bench, prepared
from benchmarks.inputs import TALKS


def path(bench: Bench, name: str) -> str:
    """A name with a number, such as `pairs_1000`, is a file of so many generated rows."""
    kind, _, count = name.rpartition("_")
    if count.isdecimal():
        file = name + (".txt" if kind in ("words", "lines") else ".jsonl")
        return prepared(bench, file, "benchmarks.command_inputs:make_rows", kind, count)
    if name.endswith("punctuator"):
        return punctuation_inputs.model(bench, tiny=name.startswith("tiny"))
    if name == "tiny_gpt2":
        return prepared(bench, name, "benchmarks.prepare:tiny_model", inputs.GPT2)
    return str(bench.data) if name == "data" else inputs.model(bench, {"gpt2": inputs.GPT2, "t5": inputs.T5}[name])


def make_rows(bench: Bench, file: Path, kind: str, count: str) -> None:
    """Of words drawn from the talks, so that no row repeats."""
    with (bench.data / TALKS).open(encoding="utf-8") as talks:
        words = [word for line in islice(talks, 200_000) if (word := line.partition("\t")[0]).isalpha()]
    chance = random.Random(0)

    def text() -> str:
        return " ".join(chance.choices(words, k=chance.randint(4, 12)))

    makers: dict[str, Callable[[], str]] = {
        "pairs": lambda: json.dumps({"prompt": text(), "completion": text()}),
        "labelled": lambda: json.dumps({"text": text(), "label": chance.randint(0, 1)}),
        "lines": lambda: text() + chance.choice(",.?"),
        "words": text,
    }
    with file.open("w", encoding="utf-8") as output:
        output.writelines(makers[kind]() + "\n" for _ in range(bench.size(int(count), min(int(count), 300))))
