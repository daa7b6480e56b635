"""`report.html`: a run on one page, which needs no network and runs no script."""

import math
import shlex
from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from lmrl.metrics.report import Figures, Table
from lmrl.runs.config import Config
from lmrl.runs.folder import RunFolder, read_config, read_figures, read_provenance, replacing
from lmrl.runs.history import read_history
from lmrl.runs.reports import charts
from lmrl.runs.reports.tables import STAGE_TITLES, figure, figure_table, is_detail, number
from lmrl.tasks.results import Results, sample_table

SAMPLES_SHOWN = 24
HEADLINES_SHOWN = 4
_HEADLINES = (
    *("reward", "plan_accuracy", "attribute_rate", "f1_micro", "f1_macro", "accuracy", "bleu", "rouge1", "rouge2"),
    *("rougeL", "step_accuracy", "sample_perplexity", "perplexity", "loss"),
)
_MAIN_CURVES = (*_HEADLINES, "kl", "entropy", "length")
_TEXT_LISTS = ("references", "samples")  # Other lists, such as a label for each word, are for programs.
_WIDE_RANGING = ("perplexity", "grad_norm")


def write_report(folder: RunFolder, stages: Mapping[str, Results]) -> None:
    """From the folder's files, and from the results of the stages to compare, of which the last is the final one."""
    config, provenance, metrics = read_config(folder.path), read_provenance(folder.path), read_figures(folder.path)
    series = _series(folder)
    steps = max((int(points[-1][0]) for points in series.values()), default=0)
    curves = _charts(series, steps)
    main = [title for name in _MAIN_CURVES for title in curves if title.rpartition("/")[2] == name]
    environment = Environment(loader=PackageLoader("lmrl.runs.reports"), autoescape=True, undefined=StrictUndefined)
    environment.filters["number"] = number
    environment.tests["confusion"] = _is_confusion
    page = environment.get_template("report.html").render(
        name=folder.path.resolve().name,
        facts=_facts(config, metrics, steps, "resumes" in provenance),
        command=shlex.join(["lmrl", *provenance["command"]]),
        results=_results(stages) if stages else None,
        notes={name: value for name, value in metrics.items() if _is_note(name)},
        main_charts={title: curves.pop(title) for title in main},
        other_charts=curves,
        warm_steps=min(config.get("loss", {}).get("warm_start_steps") or 0, steps),
        frame=charts,
        config=(folder.path / "config.yaml").read_text(encoding="utf-8"),
        provenance=provenance,
    )
    with replacing(folder.path / "report.html") as draft:
        draft.write_text(page, encoding="utf-8", errors="backslashreplace")


def _facts(config: Config, metrics: Figures, steps: int, resumed: bool) -> dict[str, Any]:
    """What the run was, in a line."""
    data, seconds = config["data"], metrics.get("time/total_seconds")
    facts = {
        "Model": config["model"].get("name"),
        "Data": data.get("path") or (data.get("sample") and f"{data['sample']} (a bundled sample)"),
        "Loss": steps and config.get("loss", {}).get("_target_", "").rpartition(".")[2],
        "Steps": steps and f"{steps:,}",
        "Time since resuming" if resumed else "Time": seconds and str(timedelta(seconds=round(float(seconds)))),
        "Seed": str(config["seed"]),
        "Finished": f"{datetime.now():%Y-%m-%d %H:%M}",
    }
    return {name: value for name, value in facts.items() if value}


def _results(stages: Mapping[str, Results]) -> dict[str, Any]:
    stage, final = list(stages.items())[-1]
    earlier = stages["warm_start"].figures if "warm_start" in stages else {}
    names = [name for name in _HEADLINES if name in final.figures][:HEADLINES_SHOWN]
    texts = [
        {name: value for name, value in row.items() if name in _TEXT_LISTS or not isinstance(value, list)}
        for row in final.predictions
    ]
    return {
        "split": STAGE_TITLES[stage].lower(),
        "headlines": [(name, *figure(final.figures, name), figure(earlier, name)[0]) for name in names],
        "figures": figure_table({stage: results.figures for stage, results in stages.items()}),
        "tables": final.tables,
        "samples": sample_table("Samples", texts, SAMPLES_SHOWN),
        "predictions": len(final.predictions),
    }


def _is_note(name: str) -> bool:
    """A figure that no table shows but that a reader should know of: BLEU's signature, and how much was cut."""
    return name.endswith("signature") or "/cut_" in name


def _is_confusion(table: Table) -> bool:
    return [row[0] for row in table.rows] == table.header[1:]


def _series(folder: RunFolder) -> dict[str, list[charts.Point]]:
    series = defaultdict(list)
    for row in read_history(folder):
        step = int(row.pop("step"))
        for name, cell in row.items():
            if math.isfinite(value := float(cell)):
                series[name].append((float(step), value))
    return series


def _charts(series: Mapping[str, list[charts.Point]], steps: int) -> dict[str, charts.Chart]:
    """One for each column that makes a curve. Splits share a chart only where they measure the same thing."""
    shared = ("reward", "perplexity") if "train/reward" in series else ("loss", "perplexity", "accuracy")
    panels: dict[str, dict[str, list[charts.Point]]] = defaultdict(dict)
    for column, points in sorted(series.items(), key=lambda item: not item[0].startswith("train/")):  # Drawn first.
        split, _, name = column.partition("/")
        if not is_detail(name) and name != "examples":
            panels[name if name in shared else column][split] = points
    return {
        title: charts.chart(own, steps, allow_logarithmic=title.endswith(_WIDE_RANGING))
        for title, own in panels.items()
        if any(len(points) > 1 for points in own.values())
    }
