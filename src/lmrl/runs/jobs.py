"""The two jobs that fill a run folder: training, and evaluation."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from lightning import Trainer, seed_everything
from lightning.fabric.utilities.exceptions import MisconfigurationException

from lmrl.errors import UserError, require
from lmrl.metrics.report import Figures
from lmrl.runs.assembly.common import Assembly, assemble
from lmrl.runs.building import build, resolve
from lmrl.runs.checkpoints import AtomicIO, Checkpoints, writing
from lmrl.runs.config import Config, with_absolute_paths
from lmrl.runs.folder import RunFolder, is_first_process, replacing
from lmrl.runs.held_out import held_out_from
from lmrl.runs.history import History
from lmrl.runs.loggers import RunLogger
from lmrl.runs.overrides import parse
from lmrl.runs.progress import RunProgress
from lmrl.runs.provenance import provenance
from lmrl.runs.quiet import quiet_libraries
from lmrl.runs.ranks import other_ranks
from lmrl.runs.reports.final import flat_figures, show_results, write_results
from lmrl.runs.reports.page import write_report
from lmrl.runs.resume import Resume
from lmrl.runs.signals import Stop
from lmrl.runs.stopping import resuming
from lmrl.runs.trainer import make_trainer, set_course, validation_is_due
from lmrl.schema import as_type

log = logging.getLogger(__name__)


def train(config: Config, folder: RunFolder, command: Sequence[str]) -> Figures:
    started = time.monotonic()
    with _job(config, folder):
        target, keeping = resolve("checkpoint", config["checkpoint"])
        checkpoints: Checkpoints = target(folder, **keeping)
        trainer = make_trainer(config, logger=make_loggers(config, folder), plugins=[AtomicIO()])
        resume = Resume(folder.resume_from) if folder.resume_from else None
        job = data, task = assemble(config, given=parse(command[1:]))
        _set_out(trainer, job, config, checkpoints, resume)

        def save_and_advise(trainer: Trainer) -> None:
            checkpoints.save(trainer)
            log.warning("Step %d is saved. To go on:\n  %s", trainer.global_step, resuming(command, folder.path))

        stop = Stop(save_and_advise)
        trainer.callbacks += [checkpoints, RunProgress(), stop]  # type: ignore[attr-defined]
        with _running(trainer, folder, config, command, job, resume) as figures, stop.listening():
            if validation_is_due(trainer):  # The run may have stopped before it was done.
                trainer.validate(task, datamodule=data, verbose=False)
            if trainer.global_step < trainer.max_steps:
                trainer.fit(task, datamodule=data)
            _note_early_end(trainer, job)
            if trainer.is_global_zero:
                with writing(folder.path / "model"), replacing(folder.path / "model") as draft:
                    task.save_model(draft)
            if "test" in data.splits:
                trainer.test(task, datamodule=data, verbose=False)
            shown = ("warm_start", "test") if "test" in data.splits else ("val",)
            figures |= _conclude(job, folder, shown, {"time/total_seconds": time.monotonic() - started})
        log.info("The model is in %s.", folder.path / "model")
        return figures


def evaluate(config: Config, folder: RunFolder, command: Sequence[str], whole_file: bool) -> Figures:
    split = config["split"]
    require(split in ("val", "test"), f"split must be val or test, not {split}.")
    with _job(config, folder):
        stop = Stop()
        trainer = make_trainer(config, logger=make_loggers(config, folder), callbacks=[stop])
        job = data, task = assemble(config, split, whole_file, parse(command[1:]))
        with _running(trainer, folder, config, command, job) as figures, stop.listening():
            (trainer.test if split == "test" else trainer.validate)(task, datamodule=data, verbose=False)
            figures |= _conclude(job, folder, (split,), {})
        return figures


@contextmanager
def _job(config: Config, folder: RunFolder) -> Iterator[None]:
    quiet_libraries()
    config["seed"] = as_type(int, config["seed"], "seed")
    require(0 <= config["seed"] < 2**32, f"seed must be from 0 to {2**32 - 1}, not {config['seed']}.")
    seed_everything(config["seed"], verbose=False)
    if not is_first_process():
        logging.getLogger("lmrl").setLevel(logging.ERROR)
    try:
        with folder.in_use():
            yield
    except MisconfigurationException as error:  # Some settings are checked only against the data.
        raise UserError(f"In the settings of trainer: {error}") from error


def make_loggers(config: Config, folder: RunFolder) -> list[RunLogger]:
    """`history.csv` always, and whatever `logger=` adds to it."""
    chosen = [build("logger", config["logger"], folder=folder)] if config["logger"] else []
    return [History(folder), *chosen]


def _set_out(trainer: Trainer, job: Assembly, config: Config, checkpoints: Checkpoints, resume: Resume | None) -> None:
    """Place the trainer, the task and the checkpoints at the start, or where the run left off."""
    data, task = job
    trainer.strategy.connect(task)
    task.trainer, trainer.datamodule = trainer, data  # type: ignore[attr-defined]
    if checkpoints.monitor:
        checkpoints.require_monitor(task.figure_names() if "val" in data.splits else [])
    accumulation = config["trainer"]["accumulate_grad_batches"]
    step_size = data.batch_size * trainer.world_size * accumulation
    checkpoints.run = {"config": with_absolute_paths(config), "data": data.fingerprints, "step_size": step_size}
    set_course(trainer, data, accumulation, resume.step if resume else 0)
    if resume:
        resume.require_same_settings(checkpoints.run["config"])
        resume.require_same_data(data.fingerprints, step_size)
        require(resume.step <= trainer.max_steps, f"The checkpoint is at step {resume.step}. Raise trainer.max_steps.")
        task.restore(resume.checkpoint)
        checkpoints.restore(resume.checkpoint)
        trainer.precision_plugin.load_state_dict(resume.checkpoint.get(type(trainer.precision_plugin).__qualname__, {}))
        log.info("Going on from step %d of %d.", resume.step, trainer.max_steps)


@contextmanager
def _running(
    trainer: Trainer,
    folder: RunFolder,
    config: Config,
    command: Sequence[str],
    job: Assembly,
    resume: Resume | None = None,
) -> Iterator[Figures]:
    """Claim the folder, and start the loggers and the other processes. Yields a place for the final figures."""
    figures: Figures = {}
    loggers: list[Any] = trainer.loggers if trainer.is_global_zero else []
    if trainer.is_global_zero:
        origin = provenance(list(command), job.data.fingerprints)
        if command[0] == "train":
            origin["held_out_from"] = held_out_from(config)
        folder.claim(with_absolute_paths(config), origin)
        log.info("The run is in %s.", folder.path)
        if resume:
            resume.move_into(folder, trainer.max_steps)
    try:
        for logger in loggers:
            logger.start(config | {"run_dir": str(folder.path)}, trainer.global_step)
        with other_ranks(trainer, [*command, f"run_dir={folder.path}"]):
            yield figures
    except BaseException:
        if trainer.is_global_zero and trainer.global_step and not (folder.path / "metrics.json").exists():
            with suppress(OSError):  # The curves so far. What ended the run matters more than a failure here.
                write_report(folder, {})
        raise
    finally:
        for logger in loggers:
            logger.finish("success" if figures else "failed", figures)


def _note_early_end(trainer: Trainer, job: Assembly) -> None:
    if trainer.global_step < trainer.max_steps:
        message = "trainer.max_time ended training at step %d of the schedule's %d."
        log.warning(message, trainer.global_step, trainer.max_steps)
    if trainer.global_step <= job.task.warm_start_steps:
        log.warning("Training ended within the warm start, before it reached the reward.")


def _conclude(job: Assembly, folder: RunFolder, shown: Sequence[str], more: Figures) -> Figures:
    stages = {stage: job.task.results[stage] for stage in shown if stage in job.task.results}
    figures = flat_figures(job.task.results) | {name: count for name, count in job.data.cut.items() if count} | more
    if job.task.trainer.is_global_zero:
        write_results(folder, figures, stages)
        if stages:
            show_results(stages)
    return figures
