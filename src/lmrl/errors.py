"""The error that stands for a user's mistake. Commands print it without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(ValueError):
    """A mistake in an option, a file or a prompt. The message names the cause and, where it can, the fix."""


def suggest(name: str, choices: Iterable[str]) -> str:
    """A sentence that offers the choice nearest to a mistyped name, or else lists the choices."""
    known = sorted(choices)
    nearest = get_close_matches(name, known, n=1)
    return f"Did you mean '{nearest[0]}'?" if nearest else f"The choices are: {', '.join(known)}."


def require(condition: object, message: str) -> None:
    """Refuse a setting that does not meet its condition."""
    if not condition:
        raise UserError(message)
