"""One job of a sweep, as Hydra's launcher calls it. It works in a process of its own, which frees its memory."""

import math
import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TextIO

from hydra.core.hydra_config import HydraConfig

from lmrl.errors import UserError, require
from lmrl.runs.folder import is_first_process
from lmrl.runs.sweeps.folder import Job, SweepFolder
from lmrl.runs.sweeps.plan import Plan
from lmrl.runs.sweeps.ranking import choose_metric, is_maximized, numeric_names

POLL_SECONDS = 0.2


class SearchEnded(Exception):
    """A job has nothing to tell the sweeper. The sweep's own process says why."""


@dataclass(frozen=True)
class JobRunner:
    command: str
    plan: Plan
    sweep: SweepFolder
    cwd: Path

    def __call__(self, _config: object) -> float:
        """Return the job's metric. A job that failed returns the worst there is, so that the sweeper goes on."""
        hydra = HydraConfig.get()
        folder = os.path.relpath(hydra.runtime.output_dir, self.sweep.path)
        job = self._settle(Job(hydra.job.num, self.plan.decoded(hydra.overrides.task), folder))
        ranking, figures = self.plan.ranking, self.sweep.figures(job)
        try:
            value = float(figures[choose_metric(ranking, numeric_names([figures]))])
        except UserError:
            if self.plan.searches and job.status != "failed":  # Stopped, or a mistyped metric: the search ends.
                raise SearchEnded from None
            value = math.nan
        worst = -math.inf if is_maximized(ranking, ranking.metric or "") else math.inf
        return worst if math.isnan(value) else value

    def _settle(self, job: Job) -> Job:
        """Do what is left of the job."""
        earlier = next((other for other in self.sweep.jobs() if other.number == job.number), None)
        if earlier:
            message = f"Job {earlier.folder} was {earlier.label}, and job {job.folder} is now {job.label}."
            same = (earlier.values, earlier.folder) == (job.values, job.folder)
            require(same, f"{message} To resume, the sweeper must choose the same: seed it.")
            if earlier.status == "done":
                return earlier
        else:
            folder = self.sweep.path / job.folder
            require(not any(folder.iterdir()), f"{folder} is not empty. Choose another run_dir for the sweep.")
        if not self.sweep.stop.exists():
            if earlier and self.command == "evaluate" and is_first_process():  # With no checkpoint, it starts again.
                aside = tempfile.mkdtemp(prefix=f"{job.number}-unfinished-", dir=self.sweep.log_of(job).parent)
                (self.sweep.path / job.folder).rename(aside)
            self.sweep.write_job(job)
            job = self._run(job)
        self.sweep.write_job(job)
        return job

    def _run(self, job: Job) -> Job:
        words = [*self.plan.words(job.values), f"run_dir={self.sweep.path / job.folder}"]
        words += ["resume=true"] * (self.command == "train")  # Also for a job that SLURM has requeued.
        names = {"WANDB_RUN_GROUP": self.sweep.path.name, "WANDB_NAME": job.label or self.sweep.path.name}
        print(f"[{job.number}] Starting {job.label}", file=sys.stderr, flush=True)
        path = self.sweep.log_of(job)
        with path.open("ab") as log, path.open(encoding="utf-8", errors="replace") as follower:
            follower.seek(0, os.SEEK_END)
            process = subprocess.Popen(
                [sys.executable, "-m", f"lmrl.{self.command}", *words],
                cwd=self.cwd,
                env=names | dict(os.environ),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,  # Its tables are in its report.html.
                stderr=log,
            )
            lines = self._follow(job, process, follower)
        if process.returncode == 0:
            return replace(job, status="done")
        if self.sweep.stop.exists():
            return job
        return replace(job, status="failed", error=self._cause(process.returncode, lines))

    def _follow(self, job: Job, process: subprocess.Popen[bytes], log: TextIO) -> list[str]:
        """Show the job's lines as they come, until it ends or is to stop. It is given the time to save."""
        lines: list[str] = []

        def show() -> None:
            for line in log.read().splitlines():
                lines.append(line)
                print(f"[{job.number}] {line}", file=sys.stderr, flush=True)

        try:
            while process.poll() is None and not self.sweep.stop.exists():
                with suppress(subprocess.TimeoutExpired):
                    process.wait(POLL_SECONDS)
                show()
        finally:
            process.terminate()
            process.wait()
        show()
        return lines

    def _cause(self, status: int, lines: list[str]) -> str:
        if status < 0:
            return f"Killed by signal {-status}."
        prefix = f"lmrl {self.command}: "
        said = [line for line in lines if line.startswith(prefix)] or [line for line in lines if line.strip()]
        return said[-1].removeprefix(prefix) if said else f"Exited with status {status}."
