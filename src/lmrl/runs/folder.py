"""The run folder, and the writing of its files."""

import json
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import count
from logging.handlers import MemoryHandler
from pathlib import Path
from typing import Any

import yaml

from lmrl.errors import UserError, require
from lmrl.runs.config import Config

_OWN = (
    *("config.yaml", "provenance.json", "train.log", "history.csv", "metrics.json", "predictions.jsonl"),
    *("checkpoints", "model"),
)
_RANKS = ("RANK", "LOCAL_RANK", "NODE_RANK", "SLURM_PROCID")


class RunFolder:
    """Nothing is written until `claim`, so a command that fails in setting up can simply be run again."""

    def __init__(self, path: str | None, name: str) -> None:
        self._fresh = path is None
        self.path = Path("runs", f"{datetime.now():%Y-%m-%d_%H-%M-%S}_{name}") if path is None else Path(path)
        self.path = self.path.expanduser()
        self._log = MemoryHandler(capacity=1)  # With no target yet, it holds what is logged.

    def check_free(self) -> None:
        first_process = all(os.environ.get(name, "0") == "0" for name in _RANKS)  # The others write nothing.
        if first_process and not self._fresh:
            require(not self.path.is_file(), f"run_dir={self.path} is a file, not a folder.")
            if any((self.path / name).exists() for name in _OWN):
                raise self._taken()

    def claim(self, config: Config, provenance: dict[str, Any]) -> None:
        """Make the folder this run's. Creating `config.yaml` is the lock: of two jobs, only one can."""
        first = self.path
        for attempt in count(2):
            self.path.mkdir(parents=True, exist_ok=True)
            with suppress(FileExistsError), (self.path / "config.yaml").open("x", encoding="utf-8") as file:
                yaml.safe_dump(config | {"run_dir": str(self.path)}, file, sort_keys=False, allow_unicode=True)
                break
            if not self._fresh:
                raise self._taken()
            self.path = first.with_name(f"{first.name}_{attempt}")
        self.write_json("provenance.json", provenance)
        target = logging.FileHandler(self.path / "train.log", encoding="utf-8")
        target.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
        self._log.setTarget(target)
        self._log.flush()

    @contextmanager
    def keeping_log(self) -> Iterator[None]:
        """Send lmrl's log to `train.log`, from before the claim up to the error that ends the run, if one does."""
        logger = logging.getLogger("lmrl")
        logger.addHandler(self._log)
        try:
            yield
        except BaseException as error:
            self._log.handle(logger.makeRecord("lmrl", logging.ERROR, "", 0, "Stopped: %r", (error,), None))
            raise
        finally:
            logger.removeHandler(self._log)
            if self._log.target:
                self._log.target.close()

    def write_json(self, name: str, content: object) -> None:
        with replacing(self.path / name) as draft:
            draft.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")

    def _taken(self) -> UserError:
        return UserError(f"{self.path} already holds a run, which is never overwritten. Choose another run_dir.")


def run_of(model_name: str) -> Path | None:
    """The run that a model belongs to, named by its folder, its `model/` or one of its checkpoints."""
    path = Path(model_name).expanduser()
    run = path.parent.parent if path.parent.name == "checkpoints" else path.parent if path.name == "model" else path
    return run if (run / "provenance.json").is_file() and (run / "config.yaml").is_file() else None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a name to write a file or folder under. It takes the place of `path` only once it is whole."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        yield draft
        draft.replace(path)
    finally:
        if draft.is_file():
            draft.unlink()
