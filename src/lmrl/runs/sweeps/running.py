"""`-m`: check every job's words, have Hydra run the jobs, and rank them."""

import logging
import signal
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO

from lmrl.errors import UserError, require
from lmrl.runs.config import Config
from lmrl.runs.folder import fresh_folder
from lmrl.runs.reports.tables import show_table
from lmrl.runs.stopping import handling, resuming
from lmrl.runs.sweeps.checks import check_jobs
from lmrl.runs.sweeps.folder import Job, SweepFolder
from lmrl.runs.sweeps.plan import Plan, Ranking, read_plan
from lmrl.runs.sweeps.plot import draw, save
from lmrl.runs.sweeps.ranking import choose_metric, full_name, numeric_names, ranked_table, write_csv

log = logging.getLogger(__name__)


def run_sweep(command: str, words: Sequence[str], configure: Callable[[Sequence[str]], Config]) -> None:
    """`configure` composes one job's words. A sweep that is not complete still reports what it has, and then fails."""
    plan = read_plan(words)
    check_jobs(plan, configure)
    sweep = SweepFolder(Path(plan.run_dir or fresh_folder(plan.name)).expanduser().resolve())
    with sweep.locked() as lock:
        _claim(sweep, command, plan)
        log.info("The sweep is in %s.", sweep.path)
        stopped_by, status = _launch(sweep, lock)
        jobs = sweep.jobs()
        for job in jobs:
            if job.status == "failed":
                log.error("Job %d (%s) failed: %s See %s.", job.number, job.label, job.error, sweep.log_of(job))
        left = sum(job.status != "done" for job in jobs)
        if left or stopped_by or (status and jobs):
            log.warning("To finish the sweep: %s", resuming([command, *words], sweep.path))
        if jobs:
            _conclude(sweep, jobs, plan.ranking)
    if stopped_by:
        sys.exit(128 + stopped_by)
    require(not left, f"{left} of the sweep's {len(jobs)} jobs did not finish.")
    require(not status, "The sweep ended early, for the reason above.")


def _claim(sweep: SweepFolder, command: str, plan: Plan) -> None:
    """A resume may change how the jobs are launched and ranked, but not what they are."""
    if sweep.jobs():
        require(plan.resume, f"{sweep.path} already holds a sweep. Add resume=true, or choose another run_dir.")
        earlier_command, *earlier_words = sweep.command()
        earlier = read_plan(earlier_words)
        before, now = {earlier_command, *earlier.words(earlier.swept)}, {command, *plan.words(plan.swept)}
        if before != now:
            was, wanted = (" ".join(sorted(part)) or "nothing" for part in (before - now, now - before))
            raise UserError(
                f"The sweep in {sweep.path} had {was}, where this one has {wanted}. It cannot be resumed so."
            )
        require(list(earlier.swept) == list(plan.swept), f"To resume, keep the order {', '.join(earlier.swept)}.")
    sweep.write_command([command, *plan.complete_words])
    sweep.stop.unlink(missing_ok=True)


def _launch(sweep: SweepFolder, lock: IO[str]) -> tuple[int, int]:
    """Wait for the jobs. Returns the signal that stopped them, or 0, and the launcher's exit status."""
    received: list[int] = []
    launcher = subprocess.Popen(
        [sys.executable, "-m", "lmrl.runs.sweeps.launch", str(sweep.path)],
        stdin=subprocess.PIPE,
        stdout=sys.__stderr__,
        pass_fds=[lock.fileno()],
        start_new_session=True,
    )

    def stop(number: int, _frame: object) -> None:
        if received and number == signal.SIGINT:
            launcher.kill()
        elif not received:
            log.warning("Stopping: running jobs save first. Ctrl-C again stops the waiting.")
        received.append(number)
        sweep.stop.touch()

    with handling(stop), launcher:
        launcher.wait()
    return received[0] if received else 0, launcher.returncode


def _conclude(sweep: SweepFolder, jobs: Sequence[Job], ranking: Ranking) -> None:
    entries = [(job, sweep.figures(job)) for job in jobs]
    names = numeric_names([figures for _, figures in entries])
    write_csv(sweep.path / "sweep.csv", ranked_table(entries, ranking, None, names))  # Should the metric be mistyped.
    if not names:
        return
    keys = [key.lstrip("+") for key in jobs[0].values]
    try:
        metric = choose_metric(ranking, names)
        x = ranking.x and full_name("sweep.x", ranking.x, [*keys, *names])
        y = full_name("sweep.y", ranking.y, names) if ranking.y else metric
    except UserError as error:
        raise UserError(f"{error} With resume=true and run_dir={sweep.path}, no finished job runs again.") from error
    shown = [name for name in dict.fromkeys([metric, x, y, metric.replace("val/", "test/", 1)]) if name in names]
    write_csv(sweep.path / "sweep.csv", ranked_table(entries, ranking, metric, list(dict.fromkeys(shown + names))))
    save(draw(entries, x, y, sweep.path.name), sweep.path / "sweep.png")
    show_table(ranked_table(entries, ranking, metric, shown), digits=4)
    log.info("The table and the plot are sweep.csv and sweep.png in %s.", sweep.path)
