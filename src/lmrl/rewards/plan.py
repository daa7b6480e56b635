"""A reward for plans: partial credit for the right steps, and the rest for the whole plan."""

from typing import Any

from lmrl.errors import require
from lmrl.metrics.plans import best_match, parse_references


class PlanReward:
    """`(1 - whole_weight) * share of steps right + whole_weight * exact match`, from 0 to 1.

    A step is right when its action and its arguments are the reference's at that position. The share is over the
    longer of the two plans, so neither stopping early nor running on gains anything. What does not parse gets 0.
    """

    columns: tuple[str, ...] = ("references",)

    def __init__(self, whole_weight: float = 0.5) -> None:
        require(0 <= whole_weight <= 1, f"reward.whole_weight must be from 0 to 1, not {whole_weight}.")
        self.whole_weight = whole_weight

    def __call__(self, *, prompts: list[str], completions: list[str], **columns: list[Any]) -> list[float]:
        matches = [
            best_match(completion, parse_references(references, "A reference"))
            for completion, references in zip(completions, columns["references"], strict=True)
        ]
        return [
            (1 - self.whole_weight) * match.step_accuracy + self.whole_weight * match.plan_accuracy for match in matches
        ]
