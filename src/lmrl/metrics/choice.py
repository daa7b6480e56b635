"""The metrics by name."""

from lmrl.errors import require, suggest
from lmrl.metrics.bleu import BleuMetric
from lmrl.metrics.plans import PlanMetric
from lmrl.metrics.report import Metric
from lmrl.metrics.rouge import RougeMetric

METRICS = ("plan", "rouge", "bleu")


def metric_named(name: str, language: str | None = None) -> Metric:
    """`language` is that of the references. It decides how they are cut into words."""
    require(name in METRICS, f"There is no metric '{name}'. {suggest(str(name), METRICS)}")
    return BleuMetric(language) if name == "bleu" else RougeMetric(language) if name == "rouge" else PlanMetric()
