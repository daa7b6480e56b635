"""What the assembly of every task shares."""

from collections.abc import Collection
from functools import partial
from importlib import import_module
from typing import Literal, NamedTuple

import torch
from pydantic import NonNegativeFloat, PositiveFloat

from lmrl.data.base import StepDataModule
from lmrl.imports import quick_imports
from lmrl.runs.building import blaming, build, resolve
from lmrl.runs.config import Config
from lmrl.schema import as_type
from lmrl.tasks.base import Task
from lmrl.tasks.optimization import Optimization


class Assembly(NamedTuple):
    data: StepDataModule
    task: Task


def assemble(
    config: Config, evaluated: str | None = None, whole_file: bool = False, given: Collection[str] = ()
) -> Assembly:
    """For training, or with `evaluated` for the evaluation of that split. It is all of a `whole_file`.

    `given` are the keys that the user set, which no default may replace.
    """
    with quick_imports():
        module = import_module(f"lmrl.runs.assembly.{config['task']}")
    return module.assemble(config, evaluated, whole_file, given)


def optimization(config: Config) -> Optimization:
    settings = {key: value for key, value in config["optimizer"].items() if value is not None}
    settings["lr"] = as_type(PositiveFloat, settings.get("lr"), "optimizer.lr")
    scale = as_type(NonNegativeFloat, settings.pop("embedding_lr_scale", 1), "optimizer.embedding_lr_scale")
    optimizer, arguments = resolve("optimizer", settings)
    with blaming("optimizer"):
        optimizer([torch.zeros(1)], **arguments)
    clip = as_type(NonNegativeFloat | None, config["trainer"]["gradient_clip_val"], "trainer.gradient_clip_val")
    clip_by = config["trainer"].get("gradient_clip_algorithm") or "norm"
    clip_by = as_type(Literal["norm", "value"], clip_by, "trainer.gradient_clip_algorithm")
    return Optimization(partial(optimizer, **arguments), build("scheduler", config["scheduler"]), scale, clip, clip_by)
