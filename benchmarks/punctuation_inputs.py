"""The models and the text of the punctuation rows, which every side reads here."""

import math
import random
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from transformers import AutoConfig, AutoModel, AutoTokenizer, set_seed

from benchmarks.harness import REPEATS, Bench, prepared
from benchmarks.inputs import TALKS
from lmrl.models.punctuation_spec import EncoderSpec
from lmrl.text.marks import DEFAULT_MARKS, label_set

DISTILBERT = "distilbert/distilbert-base-uncased"


def model(bench: Bench, tiny: bool = False) -> str:
    size = "tiny" if tiny or bench.quick else "full"
    return prepared(bench, f"punctuator-{size}", "benchmarks.punctuation_inputs:make_model", size)


def make_model(bench: Bench, path: Path, size: str) -> None:
    """DistilBERT, or a tiny random model with its tokenizer. The head is random: training changes no cost."""
    set_seed(0)
    name = DISTILBERT
    if size == "tiny":
        name = str(path.with_name("encoder"))
        config = AutoConfig.from_pretrained(DISTILBERT, dim=16, hidden_dim=32, n_heads=1, n_layers=1)
        AutoModel.from_config(config).save_pretrained(name)
        AutoTokenizer.from_pretrained(DISTILBERT).save_pretrained(name)
    EncoderSpec(name).load(label_set(DEFAULT_MARKS)).save(path)


def mixed_lines(bench: Bench) -> list[list[str]]:
    """A warm-up, and new lines for each repeat. Their lengths are even on a log scale, from 3 to 400 words."""
    words, chance = _words(bench), random.Random(0)
    counts = [bench.size(100, 8)] * (1 + REPEATS)
    lengths = ([round(math.exp(chance.uniform(math.log(3), math.log(400)))) for _ in range(n)] for n in counts)
    return [[" ".join(islice(words, length)) for length in repeat] for repeat in lengths]


def long_lines(bench: Bench, parts: int) -> list[list[str]]:
    """A warm-up, and then for each repeat the same million words, in so many parts."""
    words, size = _words(bench), bench.size(1_000_000, 2_000) // parts
    lines = [" ".join(islice(words, size)) for _ in range(parts)]
    return [[" ".join(islice(words, 1_000))], *[lines] * REPEATS]


def _words(bench: Bench) -> Iterator[str]:
    """Those that are one token each, as most are, so that both sides read the very same windows."""
    known = set(AutoTokenizer.from_pretrained(DISTILBERT).get_vocab())
    with (bench.data / TALKS).open(encoding="utf-8") as file:
        words = (line.partition("\t")[0] for line in file)
        yield from (word for word in words if word.isalpha() and word in known)
