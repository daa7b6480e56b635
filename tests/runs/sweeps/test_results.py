import csv
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lmrl.runs.sweeps.folder import Job
from lmrl.runs.sweeps.plan import Ranking
from lmrl.runs.sweeps.plot import draw, save
from lmrl.runs.sweeps.ranking import choose_metric, ranked_table, write_csv


def entries(*jobs):
    return [(Job(number, values, str(number), "done"), figures) for number, (values, figures) in enumerate(jobs)]


def test_the_validation_split_ranks_unless_told_otherwise():
    names = ["test/bleu", "test/loss", "val/loss", "val/bleu"]
    assert choose_metric(Ranking(), names) == "val/bleu"
    assert choose_metric(Ranking("loss"), names) == "val/loss"
    assert choose_metric(Ranking("test/loss"), names) == "test/loss"
    assert choose_metric(Ranking(), names[:2]) == "test/bleu"


@pytest.mark.parametrize(
    ("metric", "direction", "highest"), [("val/bleu", None, True), ("val/loss", None, False), ("val/loss", "max", True)]
)
@given(st.lists(st.floats() | st.none(), max_size=6))
def test_the_best_come_first_and_those_without_a_figure_last(metric, direction, highest, scores):
    jobs = entries(*(({}, {} if score is None else {metric: score}) for score in scores))
    rows = ranked_table(jobs, Ranking(direction=direction), metric, [metric]).rows
    real = sorted((score for score in scores if score is not None and not math.isnan(score)), reverse=highest)
    assert [(row[0], row[2]) for row in rows[: len(real)]] == list(enumerate(real, start=1))
    assert [row[0] for row in rows[len(real) :]] == [""] * (len(scores) - len(real))


def test_a_spreadsheet_runs_no_value_as_a_formula(tmp_path):
    texts = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "-1e-4", 'a,"b"\nc']
    jobs = entries(*(({"data.prefix": text}, {"val/reward": -0.5}) for text in texts))
    write_csv(tmp_path / "sweep.csv", ranked_table(jobs, Ranking(), "val/reward", ["val/reward"]))
    with (tmp_path / "sweep.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["data.prefix"] for row in rows] == [f"'{text}" for text in texts[:5]] + texts[5:]
    assert {row["val/reward"] for row in rows} == {"-0.5"}


def test_the_plot_has_a_line_for_each_setting_through_the_means_of_its_seeds():
    grid = [(seed, rate, kind) for seed in (0, 1) for rate in (100, 1) for kind in (0, 1)]
    jobs = entries(*(({"seed": str(s), "lr": str(r), "kind": str(k)}, {"y": s + r + 10 * k}) for s, r, k in grid))
    (axes,) = draw(jobs, None, "y", "title").axes
    lines = {line.get_label(): line.get_xydata().tolist() for line in axes.lines}
    assert lines == {"kind=0": [[1, 1.5], [100, 100.5]], "kind=1": [[1, 11.5], [100, 110.5]]}
    assert (axes.get_xlabel(), axes.get_xscale()) == ("lr", "log")


def test_a_trade_off_joins_its_points_in_the_order_of_the_key():
    points = {"2": (30, 90), "0": (20, 50), "10": (25, 99)}
    jobs = entries(*(({"processor.weight": key}, {"x": x, "y": y}) for key, (x, y) in points.items()))
    (axes,) = draw([*jobs, (Job(3, {"processor.weight": "4"}, "3", "failed"), {})], "x", "y", "title").axes
    assert axes.lines[0].get_xydata().tolist() == [[20, 50], [30, 90], [25, 99]]
    assert [text.get_text() for text in axes.texts] == ["weight=0", "weight=2", "weight=10"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("values", [[{"data.template": r"$\frac{ 中文$"}, {"data.template": "null"}], [{}]])
def test_any_values_can_be_plotted(values, tmp_path):
    save(draw(entries(*((own, {"y": 1.0}) for own in values)), None, "y", "$^$"), tmp_path / "sweep.png")
    assert (tmp_path / "sweep.png").read_bytes().startswith(b"\x89PNG")
