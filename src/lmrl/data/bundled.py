"""The samples that let every experiment run with no download."""

from dataclasses import dataclass

from lmrl.data.grammar import Draw, Row, generate, sentence
from lmrl.data.household import household_tasks
from lmrl.errors import require

NAMES = ("household", "summaries", "translation")
PAIR_SIZES = {"train": 400, "val": 50, "test": 100}


@dataclass(frozen=True)
class Sample:
    """Rows by split (`train`, `val`, `test`), and who made them, for the log to say."""

    rows: dict[str, list[Row]]
    origin: str


def load_sample(name: str) -> Sample:
    """The bundled sample of this name. It is the same on every call and every machine."""
    require(name in NAMES, f"There is no bundled sample '{name}'. The choices are: {', '.join(NAMES)}.")
    rows = household_tasks() if name == "household" else generate(name, _pair, "source", PAIR_SIZES, seed=0)
    return Sample(rows, origin="generated from model-written templates")


def _pair(draw: Draw) -> Row:
    return {"source": sentence(draw["source"]), "target": sentence(draw["target"])}
