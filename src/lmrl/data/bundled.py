"""The samples that let every experiment run with no download."""

from collections.abc import Callable
from dataclasses import dataclass

from lmrl.data.grammar import Row
from lmrl.data.household import household_tasks
from lmrl.errors import require

_SAMPLES: dict[str, Callable[[], dict[str, list[Row]]]] = {"household": household_tasks}


@dataclass(frozen=True)
class Sample:
    """Rows by split (`train`, `val`, `test`), and who made them, for the log to say."""

    rows: dict[str, list[Row]]
    origin: str


def load_sample(name: str) -> Sample:
    """The bundled sample of this name. It is the same on every call and every machine."""
    require(name in _SAMPLES, f"There is no bundled sample '{name}'. The choices are: {', '.join(_SAMPLES)}.")
    return Sample(_SAMPLES[name](), origin="generated from model-written templates")
