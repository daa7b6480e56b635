"""The two jobs that fill a run folder: training, and evaluation."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lightning import Trainer, seed_everything
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch.utilities import rank_zero_only
from lightning.pytorch.utilities.exceptions import SIGTERMException
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt

from lmrl.errors import UserError, require
from lmrl.runs.assembly import Assembly, assemble
from lmrl.runs.building import blaming, build, resolve
from lmrl.runs.checkpoints import AtomicIO, Checkpoints, save_model
from lmrl.runs.config import Config, parse
from lmrl.runs.folder import RunFolder, replacing
from lmrl.runs.history import History
from lmrl.runs.progress import RunProgress
from lmrl.runs.provenance import provenance
from lmrl.runs.quiet import quiet_libraries
from lmrl.runs.results import flat_figures, show_results, write_results
from lmrl.schema import as_type

log = logging.getLogger(__name__)

Figures = dict[str, float | str]

_NUMBERS: dict[str, Any] = {"max_steps": int | None, "max_epochs": int | None, "num_sanity_val_steps": int}
_NUMBERS |= {"accumulate_grad_batches": PositiveInt, "log_every_n_steps": NonNegativeInt}
_NUMBERS |= {"check_val_every_n_epoch": PositiveInt | None, "gradient_clip_val": NonNegativeFloat | None}
"""The trainer's numbers that Lightning does not check in time."""


def train(config: Config, folder: RunFolder, command: Sequence[str]) -> Figures:
    started = time.monotonic()
    with folder.keeping_log(), _clear_endings():
        _begin(config)
        _, keeping = resolve("checkpoint", config["checkpoint"])
        trainer = _trainer(config, logger=History(folder), plugins=[AtomicIO()])
        job = data, task, usage = assemble(config, given=parse(command[1:]))
        checkpoints = Checkpoints(folder, usage, **keeping)
        if checkpoints.monitor:
            names = task.evaluator.figure_names(data.kind != "prompts")
            checkpoints.require_monitor(names if "val" in data.splits else [])
        trainer.callbacks += [checkpoints]  # type: ignore[attr-defined]
        if "val" not in data.splits:
            trainer.limit_val_batches = 0
        if trainer.is_global_zero:
            trainer.callbacks += [RunProgress()]  # type: ignore[attr-defined]
            _claim(folder, config, command, job)
        trainer.fit(task, datamodule=data)
        if config["trainer"]["max_time"] and trainer.global_step < (steps := trainer.estimated_stepping_batches):
            log.warning("trainer.max_time ended training at step %d of the schedule's %d.", trainer.global_step, steps)
        if trainer.global_step <= task.objective.warm_start_steps:
            log.warning("Training ended within the warm start, before it reached the reward.")
        if trainer.is_global_zero:
            with replacing(folder.path / "model") as draft:
                save_model(task.policy, usage, draft)
        if "test" in data.splits:
            trainer.test(task, datamodule=data, verbose=False)
        shown = ("warm_start", "test") if "test" in data.splits else ("val",)
        figures = _conclude(job, folder, shown, {"time/total_seconds": time.monotonic() - started})
        log.info("The model is in %s.", folder.path / "model")
        return figures


def evaluate(config: Config, folder: RunFolder, command: Sequence[str], whole_file: bool) -> Figures:
    split = config["split"]
    require(split in ("val", "test"), f"split must be val or test, not {split}.")
    with folder.keeping_log(), _clear_endings():
        _begin(config)
        trainer = _trainer(config, logger=False)
        job = data, task, _ = assemble(config, split, whole_file)
        if trainer.is_global_zero:
            _claim(folder, config, command, job)
        (trainer.test if split == "test" else trainer.validate)(task, datamodule=data, verbose=False)
        return _conclude(job, folder, (split,), {})


@contextmanager
def _clear_endings() -> Iterator[None]:
    """Lightning's ways of stopping, as a command should show them."""
    try:
        yield
    except SIGTERMException:  # Left alone, it would exit with 0.
        raise SystemExit(143) from None
    except MisconfigurationException as error:  # Some settings are checked only against the data.
        raise UserError(f"In the settings of trainer: {error}") from error


def _begin(config: Config) -> None:
    quiet_libraries()
    config["seed"] = as_type(int, config["seed"], "seed")
    require(0 <= config["seed"] < 2**32, f"seed must be from 0 to {2**32 - 1}, not {config['seed']}.")
    seed_everything(config["seed"], verbose=False)
    if rank_zero_only.rank:  # type: ignore[attr-defined]
        logging.getLogger("lmrl").setLevel(logging.ERROR)


def _trainer(config: Config, **parts: Any) -> Trainer:
    settings = config["trainer"] | config["strategy"]
    settings |= {key: as_type(kind, settings[key], f"trainer.{key}") for key, kind in _NUMBERS.items()}
    steps, epochs = settings["max_steps"], settings["max_epochs"]
    require(max(steps or 0, epochs or 0) > 0, "Set trainer.max_steps or trainer.max_epochs above 0.")
    require(not isinstance(settings["max_time"], int | float), "Write trainer.max_time as DD:HH:MM:SS.")
    settings |= {"max_steps": steps or -1, "max_epochs": epochs or -1}
    if isinstance(settings["val_check_interval"], int):  # Count optimizer steps, and across epochs.
        require(settings["val_check_interval"] > 0, "trainer.val_check_interval must be above 0.")
        settings["val_check_interval"] *= settings["accumulate_grad_batches"]
        settings["check_val_every_n_epoch"] = None
    own = {"enable_checkpointing": False, "enable_progress_bar": False, "enable_model_summary": False}
    with blaming("trainer"):
        return build("trainer", settings, use_distributed_sampler=False, inference_mode=False, **own, **parts)


def _claim(folder: RunFolder, config: Config, command: Sequence[str], job: Assembly) -> None:
    if path := config["data"]["path"]:
        config["data"]["path"] = _absolute(path)
    source, _, name = str(config["reward"].get("function")).rpartition(":")
    if source.endswith(".py"):
        config["reward"]["function"] = f"{_absolute(source)}:{name}"
    folder.claim(config, provenance(list(command), job.data.fingerprints))
    log.info("The run is in %s.", folder.path)


def _absolute(name: str) -> str:
    """So that the run can be evaluated from any folder. A hub name stays as it is."""
    path = Path(name).expanduser()
    return str(path.resolve()) if path.exists() else name


def _conclude(job: Assembly, folder: RunFolder, shown: Sequence[str], more: Figures) -> Figures:
    stages = {stage: job.task.results[stage] for stage in shown if stage in job.task.results}
    figures = flat_figures(job.task.results) | {name: count for name, count in job.data.cut.items() if count} | more
    if job.task.trainer.is_global_zero:
        write_results(folder, figures, list(stages.values())[-1].records if stages else [])
        if stages:
            show_results(stages)
    return figures
