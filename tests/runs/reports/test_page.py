import math
import re
from html.parser import HTMLParser

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from lmrl.metrics.report import Table
from lmrl.runs.config import compose
from lmrl.runs.folder import RunFolder
from lmrl.runs.reports import charts
from lmrl.runs.reports.page import write_report
from lmrl.runs.reports.tables import figure_table, show_table
from lmrl.tasks.results import Results, sample_table

MARKUP = '</dd></pre><script>alert(1)</script><img src="x"> {{ 7 * 7 }} &lt; 中文'


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.source, self.tags, self.texts = source, [], []
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data.strip())

    def all(self, name):
        return [attributes for tag, attributes in self.tags if tag == name]


@pytest.fixture
def report(tmp_path):
    def write(stages, history="", words=(), metrics=None):
        folder = RunFolder(str(tmp_path), "train")
        (tmp_path / "config.yaml").write_text(yaml.safe_dump(compose("train", words)))
        (tmp_path / "history.csv").write_text(history)
        folder.write_json("provenance.json", {"command": ["train", *words], "git": None, "versions": {"lmrl": "1"}})
        folder.write_json("metrics.json", metrics or {})
        write_report(folder, stages)
        return Page((tmp_path / "report.html").read_text(encoding="utf-8"))

    return write


def test_text_from_data_and_models_stays_text_and_nothing_is_fetched(report):
    table = Table(MARKUP, [MARKUP, "count"], [[MARKUP, 3]])
    stage = Results(
        {MARKUP: 1.0}, [table], [{"prompt": MARKUP, "completion": "\ud800", MARKUP: "", "samples": [MARKUP]}]
    )
    page = report({"test": stage}, 'step,"train/<img>"\n1,1\n2,2\n', [f"data.path={MARKUP}"])
    assert page.texts.count(MARKUP) == 7 and "train/<img>" in page.texts
    assert not page.all("script") and not page.all("img") and not page.all("link")
    assert not re.search(r"https?:|url\(|@import", page.source)


def test_control_characters_are_spelled_out_on_the_page_and_in_the_terminal(report, capsys):
    assert "a\\x1b[2Jb" in report({"test": Results({}, [], [{"completion": "a\x1b[2Jb"}])}).texts
    show_table(Table("Samples", ["Completion"], [["a\x1b[2Jb"]]))
    assert "a\\x1b[2Jb" in capsys.readouterr().out


def test_figures_stand_beside_the_warm_starts_with_their_uncertainty(report):
    before = {"reward": 0.25, "reward_stderr": 0.01}
    after = {"reward": 0.5, "reward_stderr": 0.02, "bleu": 31.24, "bleu_low": 30.0, "bleu_high": 32.0, "examples": 9}
    rows = [["reward", "0.250 ± 0.010", "0.500 ± 0.020"], ["bleu", "", "31.2 (30.0 to 32.0)"], ["examples", "", "9"]]
    assert figure_table({"warm_start": before, "test": after}).rows == rows
    notes = {"test/signature": "tok:13a", "train/cut_prompts": 4}
    page = report({"warm_start": Results(before), "test": Results(after)}, metrics=notes)
    shown = {"0.500 ± 0.020", "0.250 after the warm start", "test/signature: tok:13a", "train/cut_prompts: 4"}
    assert shown <= set(page.texts)


def test_a_curve_is_drawn_to_scale_without_its_gaps(report):
    page = report({}, "step,train/loss,val/loss,test/bleu\n1,3,,\n2,nan,,\n3,2,,\n5,0,1,30\n")
    assert [svg["aria-label"] for svg in page.all("svg")] == ["loss by step"]
    (x1, y1), (x3, y3), (x5, y5) = (map(float, p.split(",")) for p in page.all("polyline")[0]["points"].split())
    assert x3 - x1 == pytest.approx(x5 - x3, abs=0.2) and 2 * (y3 - y1) == pytest.approx(y5 - y3, abs=0.3)
    assert x1 < x5 and y1 < y5


def test_a_policy_loss_shares_no_chart_with_the_held_out_cross_entropy(report):
    page = report({}, "step,train/loss,val/loss,train/reward,val/reward\n1,1,1,1,1\n2,2,2,2,2\n")
    titles = [svg["aria-label"].removesuffix(" by step") for svg in page.all("svg")]
    assert titles == ["reward", "train/loss", "val/loss"]


def test_a_long_run_makes_a_small_page_that_keeps_its_spike(report):
    history = "step,train/loss\n" + "".join(f"{step},{9 if step == 777 else 1}\n" for step in range(1, 20001))
    page = report({}, history)
    top = min(float(point.split(",")[1]) for point in page.all("polygon")[0]["points"].split())
    assert len(page.source) < 30_000 and top < charts.TOP + 10


def test_the_diagonal_of_a_confusion_matrix_stands_out(report):
    matrix = Table("Confusion", ["true", "O", "COMMA"], [["O", 5, 1], ["COMMA", 2, 7]])
    page = report({"val": Results({"f1_micro": 50.0}, [matrix])})
    assert re.findall(r'<td class="right">(\d+)', page.source) == ["5", "7"]


@given(st.lists(st.floats(-1e305, 1e305), min_size=1, max_size=6), st.integers(6, 10**7), st.booleans())
def test_any_finite_curve_fits_its_frame_between_distinct_ticks(values, steps, allow_logarithmic):
    chart = charts.chart({"train": list(enumerate(values, start=1))}, steps, allow_logarithmic)
    assert all(charts.TOP <= y <= charts.BOTTOM for _, y in chart.curves[0].line)
    for axis, ticks in ((chart.x, chart.x.ticks(whole=True)), (chart.y, chart.y.ticks())):
        assert 2 <= len({label for _, label in ticks}) == len(ticks) <= 6
        assert all(math.isclose(axis(float(label.replace(",", ""))), place, abs_tol=0.2) for place, label in ticks)


def test_samples_span_the_predictions_and_leave_out_empty_columns():
    rows = [{"prompt": str(number), "reference": None, "samples": ["a", "b"]} for number in range(10)]
    table = sample_table("Samples", rows, 4)
    assert table.header == ["prompt", "samples"]
    assert table.rows == [[number, "[1] a\n[2] b"] for number in "0257"]
