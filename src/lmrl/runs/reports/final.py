"""A run's final results, as files and as tables."""

import json
from collections.abc import Mapping
from dataclasses import replace

from lmrl.metrics.report import Figures
from lmrl.runs.folder import RunFolder, replacing
from lmrl.runs.reports.page import write_report
from lmrl.runs.reports.tables import figure_table, show_table
from lmrl.tasks.results import Results, sample_table

SAMPLES_SHOWN = 3


def flat_figures(results: Mapping[str, Results]) -> Figures:
    return {f"{stage}/{name}": value for stage, result in results.items() for name, value in result.figures.items()}


def write_results(folder: RunFolder, figures: Figures, stages: Mapping[str, Results]) -> None:
    """The predictions are those of the last stage."""
    if predictions := stages and list(stages.values())[-1].predictions:
        with replacing(folder.path / "predictions.jsonl") as draft, draft.open("w", encoding="utf-8") as file:
            file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in predictions)
    folder.write_json("metrics.json", figures)
    write_report(folder, stages)


def show_results(stages: Mapping[str, Results]) -> None:
    """Samples and breakdowns of the last stage, then the figures of all the stages side by side."""
    final = list(stages.values())[-1]
    if final.predictions:
        lone = [{name: v for name, v in row.items() if not isinstance(v, list)} for row in final.predictions]
        samples = sample_table("Samples", lone, SAMPLES_SHOWN)
        show_table(replace(samples, header=[name.capitalize() for name in samples.header]), 3, prose=True)
    for table in final.tables:
        show_table(table)
    show_table(figure_table({stage: results.figures for stage, results in stages.items()}))
