"""Which of a sweep's jobs did best, as a table for the terminal and as a CSV."""

import csv
import math
import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from lmrl.errors import UserError, suggest
from lmrl.metrics.report import LOWER_IS_BETTER, Figures, Table
from lmrl.runs.folder import replacing
from lmrl.runs.sweeps.folder import Job
from lmrl.runs.sweeps.plan import Ranking

Entry = tuple[Job, Figures]

_SPLITS = ("val", "test")  # To choose by the test split would spoil it.
_METRICS = ("plan_accuracy", "f1_micro", "accuracy", "bleu", "rouge2", "attribute_rate", "reward", "loss")
_NUMBER = re.compile(r"[-+]?[\d.]+(e[-+]?\d+)?")


def choose_metric(ranking: Ranking, names: Collection[str]) -> str:
    if ranking.metric:
        return full_name("sweep.metric", ranking.metric, names)
    if usual := [name for split in _SPLITS for metric in _METRICS if (name := f"{split}/{metric}") in names]:
        return usual[0]
    raise UserError(f"The jobs have no held-out figure to rank by. Set sweep.metric to one of: {', '.join(names)}.")


def numeric_names(jobs: Sequence[Figures]) -> list[str]:
    return list(dict.fromkeys(name for own in jobs for name, value in own.items() if not isinstance(value, str)))


def full_name(key: str, name: str, names: Collection[str]) -> str:
    """A figure may be named without its split."""
    for full in (name, *(f"{split}/{name}" for split in _SPLITS)):
        if full in names:
            return full
    raise UserError(f"No job has the figure that {key}={name} names. {suggest(name, names)}")


def is_maximized(ranking: Ranking, metric: str) -> bool:
    return ranking.direction == "max" if ranking.direction else not metric.endswith(LOWER_IS_BETTER)


def ranked_table(entries: Sequence[Entry], ranking: Ranking, metric: str | None, names: Sequence[str]) -> Table:
    """The best job first, with these figures. Jobs without the metric come last, and have no rank."""
    scores = {job.number: float(figures.get(metric or "", math.nan)) for job, figures in entries}
    maximized = is_maximized(ranking, metric or "")
    scored = [entry for entry in entries if not math.isnan(scores[entry[0].number])]
    scored.sort(key=lambda entry: scores[entry[0].number], reverse=maximized)
    others = [entry for entry in entries if math.isnan(scores[entry[0].number])]
    keys = list(dict.fromkeys(key for job, _ in entries for key in job.values))
    rows: list[Any] = [
        [
            *(place if place <= len(scored) else "", job.folder),
            *(job.values.get(key, "") for key in keys),
            *(figures.get(name, "") for name in names),
            job.status,
        ]
        for place, (job, figures) in enumerate(scored + others, start=1)
    ]
    title = f"By {metric}, {'highest' if maximized else 'lowest'} first" if metric else "Jobs"
    return Table(title, ["rank", "job", *(key.lstrip("+") for key in keys), *names, "status"], rows)


def write_csv(path: Path, table: Table) -> None:
    with replacing(path) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(map(_inert, table.header))
        writer.writerows(map(_inert, row) for row in table.rows)


def _inert(cell: object) -> object:
    """A spreadsheet would run text that starts as a formula does."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@")) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if is_formula else cell
