"""A sweep's folder, through which its processes tell one another how things stand, on any machine."""

import fcntl
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import IO, Any, Literal

from lmrl.errors import UserError, require
from lmrl.metrics.report import Figures
from lmrl.runs.folder import read_figures, replacing

FORMAT_VERSION = 1
"""Of the sweep's own files. Each job's run folder has its own."""


@dataclass(frozen=True)
class Job:
    number: int
    values: dict[str, str]
    folder: str
    """Its run folder, within the sweep's."""
    status: Literal["unfinished", "done", "failed"] = "unfinished"
    error: str = ""

    @property
    def label(self) -> str:
        return " ".join(f"{key}={text}" for key, text in self.values.items())


@dataclass(frozen=True)
class SweepFolder:
    path: Path

    @property
    def record(self) -> Path:
        """The sweep's command and words."""
        return self.path / "sweep.json"

    @property
    def stop(self) -> Path:
        """While this file exists, running jobs save and end, and no other starts."""
        return self.path / "jobs" / "stop"

    @contextmanager
    def locked(self) -> Iterator[IO[str]]:
        """The lock lasts until every process that has this file open has ended."""
        require(not self.path.is_file(), f"run_dir={self.path} is a file, not a folder.")
        require(not (self.path / "config.yaml").exists(), f"{self.path} holds a single run. Choose another run_dir.")
        (self.path / "jobs").mkdir(parents=True, exist_ok=True)
        with (self.path / "jobs" / "lock").open("w") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise UserError(f"A sweep is still running in {self.path}.") from None
            yield file

    def log_of(self, job: Job) -> Path:
        return self.path / "jobs" / f"{job.number}.log"

    def command(self) -> list[str]:
        return _read(self.record)["command"]

    def write_command(self, command: list[str]) -> None:
        _write(self.record, {"command": command})

    def jobs(self) -> list[Job]:
        return sorted((Job(**_read(file)) for file in self.path.glob("jobs/*.json")), key=lambda job: job.number)

    def write_job(self, job: Job) -> None:
        _write(self.path / "jobs" / f"{job.number}.json", asdict(job))

    def figures(self, job: Job) -> Figures:
        return read_figures(self.path / job.folder) if job.status == "done" else {}


def _read(path: Path) -> dict[str, Any]:
    content = json.loads(path.read_bytes())
    require(content.pop("format_version") <= FORMAT_VERSION, f"{path} was written by a newer lmrl. Upgrade it.")
    return content


def _write(path: Path, content: dict[str, Any]) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps({"format_version": FORMAT_VERSION} | content, indent=2) + "\n", encoding="utf-8")
