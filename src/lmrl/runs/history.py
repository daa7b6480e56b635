"""`history.csv`, which every run keeps."""

import csv
from collections.abc import Mapping
from io import StringIO
from pathlib import Path
from typing import Any

from lightning.pytorch.utilities import rank_zero_only

from lmrl.runs.config import Config
from lmrl.runs.folder import RunFolder, replacing
from lmrl.runs.loggers import RunLogger

Row = dict[str, Any]


class History(RunLogger):
    """One row for each logged step, written as it happens."""

    def __init__(self, folder: RunFolder) -> None:
        super().__init__(folder)
        self._columns: list[str] = []
        self._last: Row = {}
        self._last_starts = self._end = 0
        """Places in the file, in bytes."""

    @rank_zero_only
    def start(self, config: Config, step: int) -> None:
        self._rewrite([row for row in read_history(self.folder) if step and int(row["step"]) <= step])

    @rank_zero_only
    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        """More figures for the last step go into its row. Only a new column has the whole file written again."""
        if not metrics.keys() <= set(self._columns):
            self._rewrite(read_history(self.folder), *metrics)
        if str(step) != str(self._last.get("step")):
            self._last, self._last_starts = {}, self._end
        try:
            self._end_with(self._last | {"step": step, **metrics})
        except OSError:  # On a full disk, the row as it was still fits.
            self._end_with(self._last)
            raise

    def _end_with(self, row: Row) -> None:
        with _path(self.folder).open("r+b") as file:
            file.seek(self._last_starts)
            file.write(self._line(row) if row else b"")
            self._end = file.truncate()
        self._last = row

    def _rewrite(self, rows: list[Row], *more: str) -> None:
        self._columns = list(dict.fromkeys(["step", *(name for row in rows for name in row), *more]))
        self._last = rows[-1] if rows else {}
        with replacing(_path(self.folder)) as draft, draft.open("wb") as file:
            for row in (dict(zip(self._columns, self._columns, strict=True)), *rows):
                self._last_starts = file.tell()
                file.write(self._line(row))
            self._end = file.tell()

    def _line(self, row: Row) -> bytes:
        line = StringIO()
        csv.DictWriter(line, self._columns, lineterminator="\n").writerow(row)
        return line.getvalue().encode()


def read_history(folder: RunFolder) -> list[Row]:
    """Each row's cells that are not empty, as written. A last line that a kill cut short is no row."""
    if not _path(folder).is_file():
        return []
    with _path(folder).open(newline="", encoding="utf-8") as file:
        rows = csv.DictReader(line for line in file if line.endswith("\n"))
        return [{name: cell for name, cell in row.items() if cell} for row in rows]


def _path(folder: RunFolder) -> Path:
    return folder.path / "history.csv"
