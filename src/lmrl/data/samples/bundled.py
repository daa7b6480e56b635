"""The samples that let every experiment run with no download."""

from dataclasses import dataclass
from functools import cache

from lmrl.data.samples.grammar import Draw, Row, generate, sentence
from lmrl.data.samples.household import household_tasks
from lmrl.errors import require

NAMES = ("household", "summaries", "translation", "openings", "reviews", "talks_en", "talks_zh")
PAIR_SIZES = {"train": 400, "val": 50, "test": 100}
OPENING_SIZES = {"train": 1000, "val": 32, "test": 128}
REVIEW_SIZES = {"train": 1600, "val": 200, "test": 200}


@dataclass(frozen=True)
class Sample:
    """Rows by split (`train`, `val`, `test`), and who made them, for the log to say."""

    rows: dict[str, list[Row]]
    origin: str


@cache
def load_sample(name: str) -> Sample:
    """The bundled sample of this name. It is the same on every call and every machine."""
    require(name in NAMES, f"There is no bundled sample '{name}'. The choices are: {', '.join(NAMES)}.")
    match name:
        case "household":
            rows = household_tasks()
        case "openings":
            rows = generate(name, lambda draw: {"prompt": sentence(draw["prompt"])}, "prompt", OPENING_SIZES, seed=0)
        case "talks_en" | "talks_zh":
            rows = generate(name, lambda draw: {"text": draw["text"]}, "text", PAIR_SIZES, seed=0)
        case "reviews":
            rows = generate(name, _review, "text", REVIEW_SIZES, seed=0)
        case _:
            rows = generate(name, _pair, "source", PAIR_SIZES, seed=0)
    return Sample(rows, origin="generated from model-written templates")


def _pair(draw: Draw) -> Row:
    return {"source": sentence(draw["source"]), "target": sentence(draw["target"])}


def _review(draw: Draw) -> Row:
    return {"text": sentence(draw["text"]), "label": draw["label"]}
