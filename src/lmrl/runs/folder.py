"""The run folder, and the writing of its files."""

import json
import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import count
from logging.handlers import MemoryHandler
from pathlib import Path
from typing import Any

import yaml
from filelock import BaseFileLock, FileLock, Timeout

from lmrl.errors import UserError, require
from lmrl.metrics.report import Figures
from lmrl.runs.config import Config

_RESULTS = ("metrics.json", "predictions.jsonl", "report.html", "model")
_OWN = ("config.yaml", "provenance.json", "train.log", "history.csv", "checkpoints", *_RESULTS)
_RANKS = ("RANK", "LOCAL_RANK", "NODE_RANK", "SLURM_PROCID")


def is_first_process() -> bool:
    """The others write nothing."""
    return all(os.environ.get(name, "0") == "0" for name in _RANKS)


class RunFolder:
    """Nothing is written until `claim`, so a command that fails in setting up can simply be run again."""

    def __init__(self, path: str | None, name: str, resume: bool | Path = False) -> None:
        """`resume` lets the folder hold a run already, and may name the checkpoint to go on from."""
        self._fresh, self._name, self._resume = path is None, name, resume
        self.path = Path(path or "runs").expanduser()
        self._log = MemoryHandler(capacity=1)  # With no target yet, it holds what is logged.
        self._lock: BaseFileLock | None = None

    @property
    def last_checkpoint(self) -> Path:
        return self.path / "checkpoints" / "last.ckpt"

    @property
    def resume_from(self) -> Path | None:
        if isinstance(self._resume, Path):
            return self._resume
        return self.last_checkpoint if self._resume and self.last_checkpoint.exists() else None

    def check_free(self) -> None:
        if self._fresh or not is_first_process():
            return
        require(not self.path.is_file(), f"run_dir={self.path} is a file, not a folder.")
        require(not (self.path / "sweep.json").exists(), f"{self.path} holds a sweep. Repeat its words, with -m.")
        if not any((self.path / name).exists() for name in _OWN):
            return
        of_this_run = self._resume is True or (self._resume and _same(run_of(str(self._resume)), self.path))
        if not (of_this_run and (self.path / "config.yaml").exists()):
            raise self._taken()
        require(
            self.resume_from or not any((self.path / name).exists() for name in ("model", "metrics.json")),
            f"{self.path} holds a finished run with no checkpoint to go on from. Choose another run_dir.",
        )

    def claim(self, config: Config, provenance: dict[str, Any]) -> None:
        """Make the folder this job's. Of two jobs, only one can."""
        if self._fresh:
            self.path = fresh_folder(self._name)
        self.path.mkdir(parents=True, exist_ok=True)
        self._hold()
        self.check_free()
        for draft in (*self.path.glob(".*.partial"), *self.path.glob("checkpoints/.*.partial")):  # Of a killed job.
            _remove(draft)
        with replacing(self.path / "config.yaml") as draft:
            settings = config | {"run_dir": str(self.path)}
            draft.write_text(yaml.safe_dump(settings, sort_keys=False, allow_unicode=True), encoding="utf-8")
        if (self.path / "provenance.json").exists():
            started = read_provenance(self.path)
            provenance = started | {"resumes": [*started.get("resumes", []), provenance]}
        self.write_json("provenance.json", provenance)
        target = logging.FileHandler(self.path / "train.log", encoding="utf-8")
        target.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
        self._log.setTarget(target)
        self._log.flush()

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Keep the lock, and send the log to `train.log`, from before the claim up to any error that ends the run."""
        logger = logging.getLogger("lmrl")
        logger.addHandler(self._log)
        try:
            if self._resume and (self.path / "config.yaml").exists() and is_first_process():
                self._hold()  # Before its checkpoint is read.
            yield
        except BaseException as error:
            self._log.handle(logger.makeRecord("lmrl", logging.ERROR, "", 0, "Stopped: %r", (error,), None))
            raise
        finally:
            logger.removeHandler(self._log)
            if self._log.target:
                self._log.target.close()
            if self._lock:
                self._lock.release(force=True)

    def set_results_aside(self, step: int) -> None:
        """When training goes on, so that nothing takes the model and figures of this step for the final ones."""
        if (self.path / "model").exists():
            aside = self.path / f"superseded-{step}"
            aside.mkdir(exist_ok=True)
            for name in _RESULTS:
                if (self.path / name).exists():
                    _remove(aside / name)
                    (self.path / name).replace(aside / name)

    def write_json(self, name: str, content: object) -> None:
        with replacing(self.path / name) as draft:
            draft.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")

    def _hold(self) -> None:
        """The system lets go of the lock when the process ends, however it does."""
        try:
            self._lock = self._lock or FileLock(self.path / ".lock")
            self._lock.acquire(blocking=False)
        except Timeout:
            raise UserError(f"Another process is running in {self.path}. Stop it, or choose another run_dir.") from None

    def _taken(self) -> UserError:
        advice = "Choose another run_dir, or go on with its training by resume=true."
        return UserError(f"{self.path} already holds a run, which is never overwritten. {advice}")


def fresh_folder(name: str) -> Path:
    """A new folder under `runs/`, which no other process has been given."""
    first = Path("runs", f"{datetime.now():%Y-%m-%d_%H-%M-%S}_{name}")
    first.parent.mkdir(exist_ok=True)
    path, attempts = first, count(2)
    while True:
        with suppress(FileExistsError):
            path.mkdir()
            return path
        path = first.with_name(f"{first.name}_{next(attempts)}")


def run_of(model_name: str) -> Path | None:
    """The run that a model belongs to, named by its folder, its `model/` or one of its checkpoints."""
    path = Path(model_name).expanduser()
    run = path.parent.parent if path.parent.name == "checkpoints" else path.parent if path.name == "model" else path
    return run if (run / "provenance.json").is_file() and (run / "config.yaml").is_file() else None


def read_config(run: Path) -> Config:
    return yaml.safe_load((run / "config.yaml").read_bytes())


def read_provenance(run: Path) -> dict[str, Any]:
    return json.loads((run / "provenance.json").read_bytes())


def read_figures(run: Path) -> Figures:
    """The content of `metrics.json`. A run that has not finished has none."""
    return json.loads((run / "metrics.json").read_bytes()) if (run / "metrics.json").is_file() else {}


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a name to write a file or folder under. It takes the place of `path` only once it is whole."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.partial")
    earlier = draft.with_stem(f"{draft.stem}.earlier")
    try:
        yield draft
        if draft.is_dir() and path.is_dir():
            path.replace(earlier)
        draft.replace(path)
        _remove(earlier)
    finally:
        _remove(draft)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    elif path.exists():
        path.unlink()


def _same(folder: Path | None, other: Path) -> bool:
    return folder is not None and folder.samefile(other)
