"""Prompt templates, such as `"summarize: {prompt}\\n"`. Each field names a column of the row."""

from collections.abc import Mapping
from functools import lru_cache
from string import Formatter

from lmrl.errors import UserError, suggest


def literal(text: str) -> str:
    """The template that stands for exactly this text."""
    return text.replace("{", "{{").replace("}", "}}")


def fields(template: str) -> list[str]:
    """The columns that a template reads."""
    return [name for _, name in _parse(template) if name is not None]


def rename(template: str, old: str, new: str) -> str:
    """The same template, reading column `new` wherever it read `old`."""
    return "".join(
        literal(text) + ("" if name is None else f"{{{new if name == old else name}}}")
        for text, name in _parse(template)
    )


def fill(template: str, row: Mapping[str, object]) -> str:
    """The prompt for a row. Braces in the row's own text stay as they are."""
    pieces = []
    for text, name in _parse(template):
        if name is not None and row.get(name) is None:
            present = [column for column, value in row.items() if value is not None]
            raise UserError(f"The template {template!r} reads '{name}', which is missing. {suggest(name, present)}")
        pieces.append(text if name is None else f"{text}{row[name]}")
    return "".join(pieces)


@lru_cache
def _parse(template: str) -> list[tuple[str, str | None]]:
    try:
        return [(text, name) for text, name, _, _ in Formatter().parse(template)]
    except ValueError as error:
        raise UserError(f"The template {template!r} is malformed: {error}. Write a literal brace twice.") from error
