"""A run's stored config, as the defaults of a later command. A run folder is data: no code that it names is run."""

import logging
import re
from collections.abc import Collection, Sequence
from functools import cache
from importlib.resources import files
from pathlib import Path

from lmrl.errors import require
from lmrl.runs.config import SUM, Config, compose, flat, groups
from lmrl.runs.folder import read_config, read_provenance
from lmrl.runs.overrides import parse
from lmrl.runs.stopping import resuming

log = logging.getLogger(__name__)

_OF_ITS_OWN_FILES = {"n_val": None, "n_test": None, "subset": None, "text_column": None, "format": "auto"}


def for_evaluation(run: Path, given: Collection[str]) -> Config:
    """Less what belongs to its training alone."""
    stored = read_config(run)
    data = {key: value for key, value in stored["data"].items() if key != "_target_"}
    if "data.path" in given:
        data |= {key: value for key, value in _OF_ITS_OWN_FILES.items() if key in data}
    kept: Config = {
        key: stored[key] for key in ("task", "seed", "metrics", "rollout", "reward", "steering") if key in stored
    }
    kept |= {"data": data, "model": {key: stored["model"][key] for key in ("task",) if key in stored["model"]}}
    if not _is_trusted(kept.get("reward"), run):
        del kept["reward"]
        if "reward" not in given:
            log.warning("The run's reward is code that came with it, so it is not run. Give reward= to measure it.")
    return kept


def resumed(run: Path, overrides: Sequence[str]) -> Config:
    """The run's own settings under the words that were typed. If it names outside code, the words must say it all."""
    stored, started = read_config(run), read_provenance(run)
    if not _is_trusted(stored, run):
        command = resuming(started["command"], run)
        advice = f"{run} names code from outside lmrl, which is run only if you name it. Its command was:\n  {command}"
        require(parse(overrides).keys() - {"run_dir", "resume"}, advice)
        return compose("train", overrides)
    earlier = parse([word for job in (started, *started.get("resumes", ())) for word in job["command"][1:]])
    choices = groups("train")
    words = [
        f"{key}={text}" for key, text in parse(overrides).items() if key not in choices or text != earlier.get(key)
    ]
    return compose("train", words, stored | {"run_dir": None, "resume": False})


def _is_trusted(node: Config | None, run: Path) -> bool:
    """Its targets are those of lmrl's own configs or torch's optimizers, and it calls no function in the run."""
    for key, value in flat(node or {}).items():
        if key.endswith("_target_") and not (value in _targets() or re.fullmatch(r"torch\.optim\.\w+", str(value))):
            return False
        if key.endswith("function") and (source := str(value).rpartition(":")[0]):
            file = Path(source if source.endswith(".py") else source.replace(".", "/")).expanduser().resolve()
            if file.is_relative_to(run.resolve()):
                return False
    return True


@cache
def _targets() -> list[str]:
    texts = (file.read_text(encoding="utf-8") for file in Path(str(files("lmrl.conf"))).rglob("*.yaml"))
    return [SUM, *(target for text in texts for target in re.findall(r"_target_: ([\w.]+)", text))]
