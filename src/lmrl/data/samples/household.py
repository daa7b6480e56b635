"""Generated household tasks in ALFRED's notation, and about as hard. The world is `household.toml`."""

import re
from functools import cache

from lmrl.data.samples.grammar import Draw, Row, generate, sentence
from lmrl.text.plans import Step, format_plan

SIZES = {"train": 8000, "val": 500, "test": 1000}


def household_tasks(seed: int = 0) -> dict[str, list[Row]]:
    """Rows of `task_id`, `task_type`, `goal` and `plan`, by split. No goal occurs twice."""
    return {
        split: [{"task_id": f"{split}_{number}", **row} for number, row in enumerate(rows)]
        for split, rows in generate("household", _task, unique="goal", sizes=SIZES, seed=seed).items()
    }


def _task(draw: Draw) -> Row:
    goal = re.sub(r" a (?=[aeio])", " an ", draw["opening"] + draw["goal"] + draw["ending"])
    return {
        "task_type": draw["task_type"],
        "goal": sentence(goal) if draw["case"] == "sentence" else goal.lower(),
        "plan": _plan(draw["plan"]),
    }


@cache
def _plan(outline: str) -> str:
    """The plan for an outline such as "GotoLocation sofa; PutObject book sofa;"."""
    steps = map(str.split, outline.split(";")[:-1])
    return format_plan([Step(action, tuple(arguments)) for action, *arguments in steps])
