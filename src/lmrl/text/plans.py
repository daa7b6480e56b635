"""Plans in ALFRED's notation: steps numbered from 0, such as `5.PutObject<egg,microwave>`."""

import re
from collections.abc import Iterable
from typing import NamedTuple

_STEP = re.compile(r"\s*([0-9]+)\.([^\s<>]+)<([^<>\r\n]*)>(?:\s+|\Z)")


class Step(NamedTuple):
    """An action and what it acts on."""

    action: str
    arguments: tuple[str, ...]


def parse_plan(text: str) -> tuple[Step, ...] | None:
    """The steps of a plan, or None if the text is empty, is misnumbered or holds anything else.

    Any white space separates steps, so a plan can also stand on one line.
    """
    steps: list[Step] = []
    position = 0
    while position < len(text):
        match = _STEP.match(text, position)
        if match is None or match[1] != str(len(steps)):
            return None
        arguments = match[3].split(",") if match[3].strip() else []
        steps.append(Step(match[2], tuple(argument.strip() for argument in arguments)))
        position = match.end()
    return tuple(steps) or None


def format_plan(steps: Iterable[Step]) -> str:
    """The text of a plan, with a newline after each step."""
    return "".join(f"{number}.{step.action}<{','.join(step.arguments)}>\n" for number, step in enumerate(steps))


def are_plans(texts: Iterable[str]) -> bool:
    """Whether most of these texts are plans."""
    parsed = [parse_plan(text) is not None for text in texts]
    return 2 * sum(parsed) > len(parsed)
