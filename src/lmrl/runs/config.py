"""From `key=value` words to a config of plain values. Hydra composes the groups, and the values are then set here."""

import re
from collections.abc import Iterator, Sequence
from copy import deepcopy
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml
from hydra import compose as hydra_compose
from hydra import initialize_config_module
from hydra.core.global_hydra import GlobalHydra
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from lmrl.errors import UserError, require, suggest
from lmrl.runs.overrides import is_path, is_text, parse, text_of, value_of

Config = dict[str, Any]

_LENGTHS = {"trainer.max_steps", "trainer.max_epochs"}
_YOUR_OWN = {"model": " For any other model or a run, set model.name=.", "data": " For your own, set data.path=."}
SUM = "lmrl.rewards.weighted.WeightedSum"

_OF_LANGUAGE_MODELS = ("tokenizer", "processor", "steering", "decoding", "metrics")
TASKS: dict[str, tuple[str | None, tuple[str, ...]]] = {
    "language_model": (None, ()),
    "punctuation": ("punctuate_ernie", (*_OF_LANGUAGE_MODELS, "reward", "rollout")),
    "fudge_predictor": ("fudge_predictor", (*_OF_LANGUAGE_MODELS, "loss")),
}
"""Each task's plain experiment, and the sections of the config that it does not read."""


def groups(command: str) -> dict[str, list[str]]:
    """The command's config groups, each with its options."""
    root = files("lmrl.conf")
    defaults = yaml.safe_load((root / f"{command}.yaml").read_bytes()).get("defaults", [])
    names = [name for entry in defaults if isinstance(entry, dict) for name in entry]
    stems = {name: [file.name.removesuffix(".yaml") for file in (root / name).iterdir()] for name in names}
    return {name: sorted(stem for stem in options if not stem.startswith("_")) for name, options in stems.items()}


def compose(command: str, overrides: Sequence[str], base: Config | None = None) -> Config:
    """The command's config under these overrides. `base`, such as a run's own config, stands in for the defaults."""
    given = parse(overrides)
    options = groups(command)
    chosen = {key: given.pop(key) for key in list(given) if key in options}
    require("task" not in given, "The task comes with the experiment. Set experiment= instead.")
    for group, choice in chosen.items():
        for part in _parts(choice) if group == "reward" else [choice]:
            hint = suggest(part, options[group]) + _YOUR_OWN.get(group, "")
            require(part in options[group], f"There is no {group}={part}. {hint}")
    plain, _ = _task(base or {})
    config = _from_groups(command, ({"experiment": plain} if plain else {}) | chosen)
    for section in _task(config)[1]:
        require(section not in chosen, f"The task {config['task']} has no {section}. Leave {section}= out.")
        config.pop(section, None)
    if base is not None and "experiment" not in chosen:
        config |= {key: _merged(config[key], base[key]) for key in config.keys() & base.keys() - chosen.keys()}
    if given.keys() & _LENGTHS:  # The user's length of training replaces the recipe's, in whichever unit.
        given = dict.fromkeys(_LENGTHS, "null") | given
    if "data.path" in given and "subset" in config.get("data", ()):  # A preset's subset is a part of its own data.
        config["data"]["subset"] = None
    try:
        for key, text in given.items():
            name = key.lstrip("+")  # Text is put twice: escaped, for other keys to refer to, and then as it is.
            _put(config, key, _merged(None, text_of(name, text)) if is_text(name) else value_of(key, text))
        resolved: Any = OmegaConf.to_container(OmegaConf.create(config), resolve=True)
    except OmegaConfBaseException as error:
        raise UserError(f"Cannot resolve {error.full_key}: {str(error).splitlines()[0]}") from error
    for key, text in given.items():
        if is_text(key.lstrip("+")):
            _put(resolved, key, text_of(key.lstrip("+"), text))
    return resolved


def flat(config: Config) -> Config:
    """The values by their dotted keys."""
    return {key: value for key, value in _items(config) if not isinstance(value, dict)}


def with_absolute_paths(config: Config) -> Config:
    """So that a run can be evaluated and resumed from any folder. A hub name stays as it is."""
    result = deepcopy(config)
    for key, value in flat(config).items():
        if value and is_path(key) and key not in ("run_dir", "resume"):
            _put(result, key, [_absolute(name) for name in value] if isinstance(value, list) else _absolute(value))
    return result


def _absolute(value: str) -> str:
    name, function = re.fullmatch(r"(.*?)((?<=\.py):\w+|)", value, re.DOTALL).groups()  # type: ignore[union-attr]
    path = Path(name).expanduser()
    return f"{path.resolve()}{function}" if path.exists() else value


def _task(config: Config) -> tuple[str | None, tuple[str, ...]]:
    name = config.get("task", "language_model")
    require(name in TASKS, f"There is no task '{name}'. {suggest(str(name), TASKS)}")
    return TASKS[name]


def _parts(choice: str) -> list[str]:
    return [part.strip() for part in choice.removeprefix("[").removesuffix("]").split(",")]


def _from_groups(command: str, chosen: dict[str, str]) -> Config:
    """`reward=[a,b]` is the weighted sum of those rewards."""
    if parts := [part for part in _parts(chosen.get("reward", "")) if part != chosen.get("reward", "")]:
        require(len(set(parts)) == len(parts), "A sum names each reward once. Add another by +reward.NAME._target_=.")
        configs = {part: _from_groups(command, chosen | {"reward": part}) for part in parts}
        summed = {part: {"weight": 1.0} | config["reward"] for part, config in configs.items() if config["reward"]}
        return configs[parts[0]] | {"reward": {"_target_": SUM, **summed}}

    config = deepcopy(_composed(command, **chosen))
    swapped = {group: choice for group, choice in chosen.items() if group != "experiment"}
    for group in swapped:  # An experiment's settings for one loss, say, do not bind another.
        config[group] = {key: config[group][key] for key in _composed(command, **swapped)[group]}
    return config


@cache
def _composed(command: str, **choices: str) -> Any:
    outer = GlobalHydra.instance().hydra  # The caller may be a Hydra application itself.
    GlobalHydra.instance().clear()
    try:
        with initialize_config_module("lmrl.conf", version_base=None):
            overrides = [f"{group}={choice}" for group, choice in choices.items()]
            return OmegaConf.to_container(hydra_compose(command, overrides))
    finally:
        GlobalHydra.instance().hydra = outer


def _merged(default: Any, stored: Any) -> Any:
    """What was stored, as text that is not to be interpolated again. Keys that it lacks keep their defaults."""
    if isinstance(stored, dict):
        same_kind = isinstance(default, dict) and stored.get("_target_") in (None, default.get("_target_"))
        defaults = default if same_kind else {}
        return defaults | {key: _merged(defaults.get(key), value) for key, value in stored.items()}
    if isinstance(stored, list):
        return [_merged(None, value) for value in stored]
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", stored) if isinstance(stored, str) else stored


def _put(config: Config, key: str, value: Any) -> None:
    """Set a key that exists, or with a `+` any key."""
    name, known = key.lstrip("+"), {known for known, _ in _items(config)}
    if name not in known and name == key:
        ending = sorted(other for other in known if other.endswith(f".{name}"))
        hint = f"Did you mean '{ending[0]}'?" if ending else suggest(name, known)
        if config.get(group := name.partition(".")[0]) == {}:
            hint = f"First choose one with {group}=. --help lists the choices."
        raise UserError(f"There is no key '{name}'. {hint}")
    *parents, last = name.split(".")
    for parent in parents:
        config = config.setdefault(parent, {})
        require(isinstance(config, dict), f"'{parent}' has no keys, so '{name}' cannot be set.")
    if isinstance(config.get(last), dict):
        example = last if last in config[last] else next(iter(config[last]), "KEY")
        raise UserError(f"'{name}' is a group of keys. Set one of them: {name}.{example}=...")
    config[last] = value


def _items(config: Config, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in config.items():
        yield f"{prefix}{key}", value
        if isinstance(value, dict):
            yield from _items(value, f"{prefix}{key}.")
