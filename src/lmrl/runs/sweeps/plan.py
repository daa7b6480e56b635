"""From a command line with `-m` to what each job is told, and what Hydra is.

Hydra sees only the keys that vary, with their values encoded, so that prompts and paths never meet its grammar.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.resources import files
from itertools import product
from pathlib import Path
from typing import Literal
from urllib.parse import quote, unquote

import regex
import yaml
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import IntervalSweep
from hydra.errors import HydraException

from lmrl.errors import UserError, require, suggest
from lmrl.runs.overrides import parse
from lmrl.schema import checked

FLAGS = ("-m", "--multirun")
_FREE_TEXT = ("data.template", "data.prefix", "decoding.stop", "rollout.stop")
_QUOTED = r"""(?:"[^"]*"|'[^']*')"""
_ITEM = regex.compile(rf"{_QUOTED}(?=,|$)|(?:(\[(?:[^][]|(?1))*\]|\{{(?:[^{{}}]|(?1))*\}})|[^,])+")
_GENERATOR = re.compile(r"(range|interval|tag|sort|shuffle|int|float)\(.*\)")


@dataclass(frozen=True)
class Ranking:
    """The `sweep.*` keys. What is None is chosen from the jobs' figures."""

    metric: str | None = None
    direction: Literal["max", "min"] | None = None
    x: str | None = None
    y: str | None = None


@dataclass(frozen=True)
class Plan:
    fixed: dict[str, str]
    swept: dict[str, str]
    """Each key that varies, with its values as typed."""
    hydra: list[str]
    ranking: Ranking
    run_dir: str | None
    resume: bool
    name: str
    complete_words: list[str]
    """The command line, with a stored sweep's words in the place of its name."""

    @property
    def searches(self) -> bool:
        """Whether the sweeper chooses jobs by the metrics of earlier ones."""
        return any(word.startswith("hydra/sweeper=") and word != "hydra/sweeper=basic" for word in self.hydra)

    def words(self, values: Mapping[str, str]) -> list[str]:
        """What the job with these values of the swept keys is told."""
        return [f"{key}={text}" for key, text in (self.fixed | dict(values)).items()]

    def grid(self) -> Iterator[dict[str, str]]:
        """Every job's values. Of an interval, from which a sweeper may draw anything, these are the two ends."""
        for values in product(*(_values(key, text) for key, text in self.swept.items())):
            yield dict(zip(self.swept, values, strict=True))

    def hydra_overrides(self) -> list[str]:
        def encoded(key: str, text: str) -> str:
            return text if _GENERATOR.fullmatch(text) else ",".join(f"'{quote(one)}'" for one in _values(key, text))

        return [f"++{key.lstrip('+')}={encoded(key, text)}" for key, text in self.swept.items()]

    def decoded(self, overrides: Sequence[str]) -> dict[str, str]:
        """A job's values, from the overrides that Hydra's sweeper chose for it."""
        typed = {key.lstrip("+"): key for key in self.swept}
        parsed = OverridesParser.create().parse_overrides(list(overrides))
        return {typed.get(one.key_or_group, one.key_or_group): unquote(str(one.value())) for one in parsed}


def is_sweep(words: Sequence[str]) -> bool:
    return any(word in FLAGS or word.startswith("sweep=") for word in words)


def read_plan(words: Sequence[str]) -> Plan:
    named = [word.removeprefix("sweep=") for word in words if word.startswith("sweep=")]
    words = [*(_stored(named[-1]) if named else []), *(word for word in words if not is_sweep([word]))]
    hydra = [word for word in words if re.match(r"[+~]*hydra[./]", word) and not word.startswith("hydra.sweep.dir=")]
    given = parse([word for word in words if word not in hydra])
    run_dir = given.pop("run_dir", given.pop("hydra.sweep.dir", None))
    require(run_dir != "", "run_dir= is empty. Give a path, or leave the key out.")
    require("${" not in (run_dir or ""), "A sweep's folder is taken as typed. Leave it out for a fresh, dated one.")
    resume = given.pop("resume", "false").lower()
    require(resume in ("true", "false"), "A sweep takes resume=true, and each job goes on from its own checkpoint.")
    require(run_dir or resume == "false", "resume=true needs the sweep's run_dir.")
    own = {key.removeprefix("sweep."): given.pop(key) for key in list(given) if key.startswith("sweep.")}
    swept = {key: text for key, text in given.items() if _values(key, text) != [text]}
    fixed = {key: text for key, text in given.items() if key not in swept}
    name = Path(named[-1]).stem if named else "sweep"
    ranking = Ranking(**checked(Ranking, own, "sweep."))
    return Plan(fixed, swept, hydra, ranking, run_dir, resume == "true", name, list(words))


def examples() -> list[str]:
    return sorted(file.name.removesuffix(".yaml") for file in (files("lmrl.conf") / "sweep").iterdir())


def _stored(name: str) -> list[str]:
    """The words of an example sweep, or of the user's own file."""
    own = name.endswith((".yaml", ".yml"))
    require(own or name in examples(), f"There is no sweep={name}. {suggest(name, examples())}")
    file = Path(name).expanduser() if own else files("lmrl.conf") / "sweep" / f"{name}.yaml"
    try:
        entries = yaml.load(file.read_bytes(), yaml.BaseLoader)  # Which leaves every value as it was typed.
    except yaml.YAMLError as error:
        raise UserError(f"{name} is not YAML: {error}") from error
    require(
        isinstance(entries, dict) and all(isinstance(text, str) for text in entries.values()),
        f"Each line of {name} must be a key with its value as on the command line, such as 'seed: 0,1,2'.",
    )
    return [f"{key}={text}" for key, text in entries.items()]


def _values(key: str, text: str) -> list[str]:
    """Commas part values, except in brackets, in quotes, in free text and in the name of a path that exists."""
    if _GENERATOR.fullmatch(text):
        return _generated(key, text)
    if choice := re.fullmatch(r"choice\((.*)\)", text):
        return [item[0].strip() for item in _ITEM.finditer(re.sub(rf",\s+(?={_QUOTED})", ",", choice[1]))]
    if "," not in text or _names_a_path(text):
        return [text]
    if key in _FREE_TEXT and not re.fullmatch(rf"{_QUOTED}(,{_QUOTED})+", text):
        return [text]
    values = [item[0] for item in _ITEM.finditer(text)]
    require(",".join(values) == text, f"{key}={text} has an empty value. Write a,b,c with no spaces.")
    return values


def _names_a_path(text: str) -> bool:
    """Whether all the commas lie in the name of something that exists, as in `a,b/new.txt` or `a,b.py:reward`."""
    with suppress(OSError, RuntimeError):  # A long list is too long for a name.
        return Path(re.sub(r"[/:][^,]*$", "", text)).expanduser().exists()
    return False


def _generated(key: str, text: str) -> list[str]:
    try:
        override = OverridesParser.create().parse_override(f"key={text}")
    except HydraException as error:
        raise UserError(f"{key}={text} is not a sweep that can be read: {str(error).splitlines()[0]}") from error
    if isinstance(sweep := override.value(), IntervalSweep):
        return [str(sweep.start), str(sweep.end)]
    values = list(override.sweep_string_iterator()) if override.is_sweep_override() else []
    require(values, f"{key}={text} gives no values to sweep over.")
    return values
