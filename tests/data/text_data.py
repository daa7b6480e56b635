"""What the tests of the DataModule share: a codec whose tokens are bytes, and short ways to write and load data."""

import json
from dataclasses import dataclass

from lmrl.data.module import TextDataModule
from lmrl.errors import require

START, END = 256, 257


@dataclass
class ByteCodec:
    context: int = 1000
    calls: int = 0

    @property
    def fingerprint(self):
        return f"bytes in {self.context}"

    def encode_prompts(self, texts):
        self.calls += 1
        return [list(text.encode()) or [START] for text in texts]

    def encode_completions(self, texts):
        return [[*text.encode(), END] for text in texts]

    def fit_prompt(self, ids, limit):
        require(len(ids[:limit]) < self.context, "the prompt is too long")
        return ids[:limit]

    def require_embedded(self, ids, side):
        pass

    def room(self, prompt_length):
        return self.context - prompt_length


def pairs(count):
    return [{"prompt": f"p{number}", "completion": "c" * (1 + number % 7)} for number in range(count)]


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def loaded(path, whole_as=None, codec=None, **options):
    data = TextDataModule(path=str(path), **options)
    data.load(whole_as)
    if codec:
        data.tokenize(codec)
    return data


def first_batch(path, codec=None, **options):
    return next(iter(loaded(path, "test", codec or ByteCodec(), **options).test_dataloader()))


def inputs(data):
    return {split: list(table["input"]) for split, table in data.splits.items()}
