"""The small template language in which the bundled samples are written.

A grammar is a TOML file in this folder. In its templates:

- `(put*3|place|)` is a choice, here of "put" three times in five. A list of templates is an even choice.
- `{target}` is a slot. It is drawn once for a row, so every mention of it agrees.
- `{target.name}` is a form of the entry under `[things]` that the slot drew. It is drawn anew at each mention.

Each of the file's `[[kinds]]` is one sort of row: its `share` of the sample, and slots that override `[slots]`.
"""

import re
import tomllib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from itertools import islice
from random import Random

Template = str | list[str]
Row = dict[str, str]

_PIECE = re.compile(r"\(([^()]*)\)|\{(\w+)(?:\.(\w+))?\}|([^({]+)")


@dataclass
class Draw:
    """One row in the making. Indexing it by a slot gives that slot's text."""

    slots: dict[str, Template]
    things: dict[str, dict[str, Template]]
    random: Random
    drawn: dict[str, str] = field(default_factory=dict)

    def __getitem__(self, slot: str) -> str:
        if slot not in self.drawn:
            self.drawn[slot] = self._fill(self.slots[slot])
        return self.drawn[slot]

    def _fill(self, template: Template) -> str:
        text = ""
        for choices, slot, form, literal in _parse(template if isinstance(template, str) else self._pick(template)):
            if literal:
                text += literal
            elif form:
                text += self._fill(self.things[self[slot]][form])
            elif slot:
                text += self[slot]
            else:
                text += self._fill(self._pick(choices))
        return text

    def _pick(self, choices: list[str]) -> str:
        # `random()` is the one method whose sequence Python promises to keep from version to version.
        return choices[int(self.random.random() * len(choices))]


def generate(
    name: str, make_row: Callable[[Draw], Row], unique: str, sizes: Mapping[str, int], seed: int
) -> dict[str, list[Row]]:
    """Splits of the given sizes from the grammar `NAME.toml`.

    No two rows have the same `unique` column, even without its case, spaces and punctuation.
    """
    random = Random(seed)
    draws = _draws(name, random)
    distinct: dict[str, Row] = {}
    while len(distinct) < sum(sizes.values()):
        row = make_row(next(draws))
        distinct.setdefault(re.sub(r"\W+", "", row[unique].lower()), row)
    # Common wordings are drawn first, so without a shuffle the later splits would get the rare ones.
    shuffled = iter(sorted(distinct.values(), key=lambda _: random.random()))
    return {split: list(islice(shuffled, size)) for split, size in sizes.items()}


def sentence(text: str) -> str:
    """The text with its first letter in upper case."""
    return text[:1].upper() + text[1:]


def _draws(name: str, random: Random) -> Iterator[Draw]:
    grammar = tomllib.loads((files("lmrl.data.samples") / f"{name}.toml").read_text(encoding="utf-8"))
    kinds = [slots for kind in grammar["kinds"] for slots in [grammar["slots"] | kind] * kind["share"]]
    while True:
        yield Draw(kinds[int(random.random() * len(kinds))], grammar["things"], random)


@cache
def _parse(template: str) -> list[tuple[list[str], str, str, str]]:
    return [(_choices(group), slot, form, literal) for group, slot, form, literal in _PIECE.findall(template)]


def _choices(group: str) -> list[str]:
    """Each alternative, as many times as its weight."""
    weighted = (alternative.partition("*") for alternative in group.split("|"))
    return [text for text, _, weight in weighted for _ in range(int(weight or 1))]
