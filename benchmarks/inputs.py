"""The models, prompts and settings of each row. Every side reads them here, so all get the same."""

import json
import random
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from benchmarks.harness import REPEATS, Bench, prepared

T = TypeVar("T")

GPT2, DISTILGPT2, T5 = "openai-community/gpt2", "distilbert/distilgpt2", "google-t5/t5-small"
ALFRED, ALFRED_UNSEEN = "alfred/train.jsonl", "alfred/valid_unseen.jsonl"
OPENINGS, REVIEWS = "sentiment/prompts_neutral.jsonl", "sentiment/sst2/train.jsonl"
ARTICLES, HIGHLIGHTS, BART_SUMMARIES = (
    f"summarization/cnndm100/test.{end}" for end in ("source", "target", "bart.hypo")
)
ABSTRACTS, TLDRS = "summarization/scitldr/train.source", "summarization/scitldr/train.target"
TALKS = "punctuation/ted_en/train.tsv"

SCALES: dict[str, dict[str, Any]] = {
    "gpt2": {"model_type": "gpt2"},
    "1b": {"model_type": "llama", "hidden_size": 2048, "intermediate_size": 8192, "num_hidden_layers": 16}
    | {"num_attention_heads": 32, "num_key_value_heads": 8},
}
"""The models of the GPU rows. Both have GPT-2's vocabulary."""

SAMPLING_BATCHES, DRAFT_BATCHES = (1, 8, 32), (1, 8)
SOURCE_TOKENS, TARGET_TOKENS = 512, 160
SAMPLES = 8
LEARNING_RATE, WEIGHT_DECAY, CLIP = 1e-5, 0.01, 1.0


@dataclass(frozen=True)
class Call:
    """One call of a library's `generate`. Prompts are whole, with any template or prefix."""

    prompts: list[str]
    seed: int
    new_tokens: int
    temperature: float = 0.0
    top_p: float = 1.0
    beams: int = 1
    exact_length: bool = False


@dataclass(frozen=True)
class Training:
    """A short run: its model, and the examples of each step. `new_tokens` is for rollouts."""

    model: str
    steps: list[list[dict[str, str]]]
    new_tokens: int = 0

    @property
    def examples(self) -> list[dict[str, str]]:
        return [example for step in self.steps for example in step]


# Models


def model(bench: Bench, name: str) -> str:
    if bench.scale:
        return prepared(bench, "random", "benchmarks.prepare:random_model")
    return prepared(bench, Path(name).name, "benchmarks.prepare:tiny_model", name) if bench.quick else name


def warm_model(bench: Bench) -> str:
    return prepared(bench, "warm", "benchmarks.prepare:warm_model", model(bench, DISTILGPT2))


# Training


def reinforce(bench: Bench) -> Training:
    return Training(warm_model(bench), _groups(_plans(bench, ALFRED), 4, 1 + 2), bench.size(200, 4))


def reinforce_open(bench: Bench) -> Training:
    prompts = [{"prompt": prompt} for prompt in _openings(bench)]
    return Training(model(bench, DISTILGPT2), _groups(prompts, 4, 1 + REPEATS), bench.size(32, 4))


def vowel_share(completions: list[str], **_: object) -> list[float]:
    """A reward that costs nothing, and differs between almost any two samples."""
    return [sum(map(text.count, "aeiou")) / (len(text) + 1) for text in completions]


def ce(bench: Bench) -> Training:
    return Training(model(bench, GPT2), _groups(_plans(bench, ALFRED), bench.size(8, 2), 1 + REPEATS))


def seq2seq_ce(bench: Bench) -> tuple[Training, Training]:
    """A warm-up, and the timed epoch. Each side groups the epoch's examples by length for itself."""
    pairs = [{"prompt": f"summarize: {source}", "completion": target} for source, target in _papers(bench)]
    steps, name = _groups(pairs, bench.size(8, 2), 1 + bench.size(6, 2)), model(bench, T5)
    return Training(name, steps[:1]), Training(name, steps[1:])


# Decoding. Each list starts with its warm-up.


def sampling(bench: Bench) -> dict[str, list[Call]]:
    return _open_ended(bench, SAMPLING_BATCHES, REPEATS, temperature=0.8, top_p=0.95)


def drafts(bench: Bench) -> dict[str, list[Call]]:
    """With more repeats, since the difference looked for is small."""
    return _open_ended(bench, DRAFT_BATCHES, bench.size(20, 2), temperature=1.0, top_p=1.0)


def plans(bench: Bench) -> list[list[Call]]:
    calls = [Call([pair["prompt"]], 0, bench.size(200, 4)) for pair in _plans(bench, ALFRED_UNSEEN)]
    return _groups(calls, bench.size(4, 2), 1 + REPEATS)


def scaling(bench: Bench, calls: int) -> list[list[Call]]:
    """Review sentences, cut to between 2 and 16 words. Each repeat deals the same 2,000 to so many calls."""
    lengths, count = random.Random(0), bench.size(200, 4)
    texts = [" ".join(row["text"].split()[: lengths.randint(2, 16)]) for row in _records(bench, REVIEWS)]
    repeats = [_groups(prompts, len(prompts) // calls, calls) for prompts in _groups(texts, 10 * count, REPEATS)]
    groups = [[texts[-count:]], *repeats]
    return [[Call(prompts, seed, 8, temperature=1.0) for prompts in group] for seed, group in enumerate(groups)]


def beams(bench: Bench) -> list[Call]:
    """Articles with words enough to fill the source tokens."""
    articles = [f"summarize: {text}" for text in _lines(bench, ARTICLES) if len(text.split()) >= 420]
    groups = _groups(articles, bench.size(8, 2), 1 + REPEATS)
    return _short_warm_up([Call(prompts, 0, bench.size(60, 4), beams=4, exact_length=True) for prompts in groups])


def rouge(bench: Bench) -> list[list[tuple[str, str]]]:
    """The first 40 words of an abstract, and its TLDR."""
    pairs = [(" ".join(source.split()[:40]), target) for source, target in _papers(bench)]
    return _groups(pairs, bench.size(480, 8), 1 + REPEATS)


def summaries(bench: Bench) -> list[list[tuple[str, str]]]:
    """BART's summary of an article, and the article's highlights."""
    pairs = list(zip(_lines(bench, BART_SUMMARIES), _lines(bench, HIGHLIGHTS), strict=True))
    return _groups(pairs, bench.size(25, 2), 1 + REPEATS)


def _open_ended(
    bench: Bench, batches: tuple[int, ...], repeats: int, temperature: float, top_p: float
) -> dict[str, list[Call]]:
    fresh = iter(_openings(bench))

    def call(batch: int, repeat: int) -> Call:
        return Call([next(fresh) for _ in range(batch)], 100 * batch + repeat, bench.size(64, 4), temperature, top_p)

    return {str(batch): _short_warm_up([call(batch, repeat) for repeat in range(1 + repeats)]) for batch in batches}


def _short_warm_up(calls: list[Call]) -> list[Call]:
    return [replace(calls[0], new_tokens=min(calls[0].new_tokens, 8)), *calls[1:]]


# Files


def _plans(bench: Bench, file: str) -> list[dict[str, str]]:
    """One goal for each task, since a task's goals share a plan."""
    tasks = {row["task_id"]: row for row in _records(bench, file)}
    return _shuffled([{"prompt": row["goal"] + "\n", "completion": row["plan"]} for row in tasks.values()])


def _openings(bench: Bench) -> list[str]:
    return list(dict.fromkeys(row["prompt"] for row in _records(bench, OPENINGS)))


def _papers(bench: Bench) -> list[tuple[str, str]]:
    return _shuffled(list(zip(_lines(bench, ABSTRACTS), _lines(bench, TLDRS), strict=True)))


def _records(bench: Bench, file: str) -> list[dict[str, str]]:
    return _shuffled([json.loads(line) for line in _lines(bench, file)])


def _lines(bench: Bench, file: str) -> list[str]:
    return (bench.data / file).read_text(encoding="utf-8").removesuffix("\n").split("\n")


def _shuffled(items: list[T]) -> list[T]:
    return random.Random(0).sample(items, len(items))


def _groups(items: list[T], size: int, count: int) -> list[list[T]]:
    if len(items) < size * count:
        raise ValueError(f"The row needs {size * count} examples, and its data has {len(items)}.")
    return [items[start : start + size] for start in range(0, size * count, size)]
