"""How often generated plans are right: by action, by arguments, by step and as a whole."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from math import comb
from statistics import fmean
from typing import Any, NamedTuple

from lmrl.errors import UserError
from lmrl.metrics.report import Report, Table, check_examples
from lmrl.text.plans import Step, parse_plan

Plan = tuple[Step, ...]


class StepMatch(NamedTuple):
    """What a plan got right at the position of one reference step."""

    action: bool
    arguments: bool
    step: bool


class PlanMatch(NamedTuple):
    """A plan beside a reference. Shares are over the longer of the two, so missing and extra steps are wrong."""

    reference: Plan
    steps: list[StepMatch]
    action_accuracy: float
    argument_accuracy: float
    step_accuracy: float
    plan_accuracy: bool
    plan_accuracy_after_first: bool
    unparsed: bool


_FIGURES = PlanMatch._fields[2:]


class PlanMetric:
    """Plan accuracies, each a mean over plans, with pass@k where there are several samples."""

    def __call__(
        self,
        samples: Sequence[Sequence[str]],
        references: Sequence[Sequence[str]],
        columns: Mapping[str, Sequence[Any]],
    ) -> Report:
        check_examples(samples, references)
        examples = []
        for number, (texts, own_references) in enumerate(zip(samples, references, strict=True), start=1):
            plans = parse_references(own_references, f"A reference of example {number}")
            examples.append([best_match(text, plans) for text in texts])
        matches = [match for example in examples for match in example]
        tables = [_by_action(matches, len(samples[0]))]
        if "task_type" in columns:
            tables.append(_by_task_type(examples, columns["task_type"]))
        return Report({**_means(matches), **_over_samples(examples)}, tables)


def parse_references(texts: Sequence[str], name: str) -> list[Plan]:
    """Parse reference plans, which unlike generated ones must be well formed."""
    plans = []
    for text in texts:
        plan = parse_plan(text)
        if plan is None:
            raise UserError(
                f"{name} is not a plan: {text!r:.200}. "
                "Write steps numbered from 0, such as '0.GotoLocation<fridge> 1.PickupObject<egg>'. "
                "In a text file, each plan takes one line."
            )
        plans.append(plan)
    return plans


def best_match(text: str, references: Sequence[Plan]) -> PlanMatch:
    """A generated plan beside the reference with which it has the largest share of whole steps in common."""
    plan = parse_plan(text) or ()
    return max(
        (_match(plan, reference) for reference in references),
        key=lambda match: (match.step_accuracy, match.plan_accuracy_after_first, match.action_accuracy),
    )


def pass_at_k(samples: int, right: int, k: int) -> float:
    """The chance that k of the samples hold a right one: the unbiased estimator of Chen et al. (2021)."""
    return 1 - comb(samples - right, k) / comb(samples, k)


def _match(plan: Plan, reference: Plan) -> PlanMatch:
    steps = [
        StepMatch(step.action == wanted.action, step.arguments == wanted.arguments, step == wanted)
        for step, wanted in zip(plan, reference, strict=False)
    ]
    steps += [StepMatch(False, False, False)] * (len(reference) - len(plan))
    actions, arguments, whole = (sum(right) / max(len(plan), len(reference)) for right in zip(*steps, strict=True))
    after_first = bool(plan) and plan[1:] == reference[1:]
    return PlanMatch(reference, steps, actions, arguments, whole, plan == reference, after_first, not plan)


def _means(matches: Sequence[PlanMatch]) -> dict[str, float]:
    return {name: 100 * fmean(getattr(match, name) for match in matches) for name in _FIGURES}


def _over_samples(examples: Sequence[Sequence[PlanMatch]]) -> dict[str, float]:
    count = len(examples[0])
    if count == 1:
        return {}
    right = [[match.plan_accuracy for match in example] for example in examples]
    figures = {f"plan_accuracy_sample_{i + 1}": 100 * fmean(row[i] for row in right) for i in range(count)}
    for k in sorted({count, *(2**power for power in range(count.bit_length()))}):
        figures[f"pass@{k}"] = 100 * fmean(pass_at_k(count, sum(row), k) for row in right)
    return figures


def _by_action(matches: Sequence[PlanMatch], samples: int) -> Table:
    groups = defaultdict(list)
    for match in matches:
        for wanted, step in zip(match.reference, match.steps, strict=True):
            groups[wanted.action].append(step)
    rows: list[list[str | float | int]] = [
        [action, round(len(steps) / samples), *(100 * fmean(right) for right in zip(*steps, strict=True))]
        for action, steps in sorted(groups.items())
    ]
    return Table("By action", ["action", "steps", "action_accuracy", "argument_accuracy", "step_accuracy"], rows)


def _by_task_type(examples: Sequence[Sequence[PlanMatch]], task_types: Sequence[Any]) -> Table:
    groups = defaultdict(list)
    for example, task_type in zip(examples, task_types, strict=True):
        groups[str(task_type)].append(example)
    rows: list[list[str | float | int]] = []
    for task_type, group in sorted(groups.items()):
        means = _means([match for example in group for match in example])
        rows.append([task_type, len(group), means["step_accuracy"], means["plan_accuracy"]])
    return Table("By task type", ["task_type", "examples", "step_accuracy", "plan_accuracy"], rows)
