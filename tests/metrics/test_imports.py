import subprocess
import sys

SCRIPT = """
import sys
from lmrl.metrics import bleu, plans, rouge
from lmrl.rewards import base, function, overlap, plan

assert not {"nltk", "rouge_score", "sacrebleu"} & set(sys.modules)
for metric in (bleu.BleuMetric(), plans.PlanMetric(), rouge.RougeMetric()):
    metric([["0.Go<a>"]], [["0.Go<a>"]], {})
assert "torch" not in sys.modules
"""


def test_scorers_load_late_and_torch_never():
    subprocess.run([sys.executable, "-c", SCRIPT], check=True)
