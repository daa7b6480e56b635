"""`history.csv`, which every run keeps."""

import csv
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lightning.pytorch.loggers import Logger
from lightning.pytorch.utilities import rank_zero_only

from lmrl.runs.folder import RunFolder, replacing


class History(Logger):
    """One row for each logged step, written as it happens."""

    name, version = "history", ""

    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder
        self._columns: list[str] = []
        self._step: int | None = None

    @rank_zero_only
    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        path, row = self._folder.path / "history.csv", {"step": step, **metrics}
        if step != self._step and row.keys() <= set(self._columns):
            self._write(path, "a", [row])
        else:  # New columns, or more for the last row.
            rows: list[dict[str, Any]] = []
            if self._columns:
                rows += csv.DictReader(path.read_text(encoding="utf-8").splitlines())
            rows.append((rows.pop() if step == self._step else {}) | row)
            self._columns = list(dict.fromkeys([*self._columns, *row]))
            with replacing(path) as draft:
                self._write(draft, "w", [dict(zip(self._columns, self._columns, strict=True)), *rows])
        self._step = step

    def log_hyperparams(self, params: Any, *args: Any, **kwargs: Any) -> None:
        """They are in `config.yaml`."""

    def _write(self, path: Path, mode: str, rows: list[dict[str, Any]]) -> None:
        with path.open(mode, newline="", encoding="utf-8") as file:
            csv.DictWriter(file, self._columns, lineterminator="\n").writerows(rows)
