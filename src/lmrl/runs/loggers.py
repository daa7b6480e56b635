"""What a run asks of a logger."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, Literal

from lightning.pytorch.loggers import Logger

from lmrl.metrics.report import Figures, Table
from lmrl.runs.config import Config
from lmrl.runs.folder import RunFolder

Status = Literal["success", "failed"]


class RunLogger(Logger):
    """Writes nothing before `start`, which only the first process calls, once the folder is the run's.

    Lightning's `finalize` comes after fitting and again after testing, so it is `finish` that ends a run.
    """

    name, version = "lmrl", ""

    def __init__(self, folder: RunFolder) -> None:
        self.folder = folder

    @abstractmethod
    def start(self, config: Config, step: int) -> None:
        """Begin, or go on after `step` steps. What was logged beyond them is about to be logged again."""

    @abstractmethod
    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        """A step may come more than once, with other figures each time."""

    def log_table(self, table: Table, step: int) -> None:
        """Samples, or a breakdown of the figures."""

    def finish(self, status: Status, figures: Figures) -> None:
        """End the run, with the content of `metrics.json` if it got that far."""

    def log_hyperparams(self, params: Any, *args: Any, **kwargs: Any) -> None:
        """`start` has the whole config."""


def name_of(table: Table) -> str:
    """A table's stable name in a dashboard: `test/By action` is `test/by_action`."""
    return "_".join(table.title.lower().split())
