"""What a reward is, and the one checked way to call it."""

import math
from collections.abc import Collection, Iterable, Mapping
from traceback import extract_tb, format_exception_only
from typing import Any, Protocol

from lmrl.errors import UserError, require, suggest
from lmrl.metrics.report import check_texts


class Reward(Protocol):
    """Gives each completion a number. Higher is better."""

    @property
    def columns(self) -> tuple[str, ...] | None:
        """The data columns that it reads, or None for all. `references` holds a list of strings for each completion."""

    def __call__(self, *, prompts: list[str], completions: list[str], **columns: list[Any]) -> list[float]: ...


def columns_read(reward: Reward, present: Collection[str]) -> Collection[str]:
    """Those of the data's columns that the reward reads. One that is missing is an error."""
    for name in reward.columns or ():
        if name not in present:
            hint = suggest(name, present) if present else "The data holds only prompts."
            raise UserError(f"The reward reads the column '{name}', which the data lacks. {hint}")
    return present if reward.columns is None else reward.columns


def compute_rewards(
    reward: Reward, prompts: list[str], completions: list[str], columns: Mapping[str, list[Any]]
) -> list[float]:
    """One finite number for each completion, or a UserError that says which sample went wrong."""
    batch: dict[str, list[Any]] = {"prompts": prompts, "completions": completions}
    batch = {name: columns[name] for name in columns_read(reward, columns)} | batch
    for name, column in batch.items():
        require(len(column) == len(completions), f"'{name}' has {len(column)} rows for {len(completions)} completions.")
    for index, references in enumerate(batch.get("references", [])):
        check_texts(references, f"The references of {_sample(batch, index)}")

    try:
        result = _call(reward, batch, slice(None))
    except Exception as error:
        raise UserError(f"The reward failed on {_culprit(reward, batch, error)}: {_describe(error)}") from error
    if len(result) != len(completions):
        raise UserError(
            f"The reward gave {len(result)} values for {len(completions)} completions, in {_whole(batch)}. "
            "Return one number for each completion."
        )
    return [_finite(value, batch, index) for index, value in enumerate(result)]


def _call(reward: Reward, batch: Mapping[str, list[Any]], rows: slice) -> list[Any]:
    result = reward(**{name: column[rows] for name, column in batch.items()})
    if isinstance(result, str | Mapping | set) or not isinstance(result, Iterable):
        raise UserError(f"It returned {result!r:.100}. Return a list, with one number for each completion.")
    return list(result)


def _finite(value: Any, batch: Mapping[str, list[Any]], index: int) -> float:
    try:
        if math.isfinite(value):
            return float(value)
    except (TypeError, ValueError, RuntimeError):
        pass
    raise UserError(f"The reward gave {value!r:.100} for {_sample(batch, index)}. Return a finite number.")


def _culprit(reward: Reward, batch: Mapping[str, list[Any]], error: Exception) -> str:
    """The first sample that raises the same error when scored alone."""
    for index in range(len(batch["completions"])):
        try:
            _call(reward, batch, slice(index, index + 1))
        except Exception as again:
            if repr(again) == repr(error):
                return _sample(batch, index)
    return _whole(batch)


def _describe(error: Exception) -> str:
    if isinstance(error, UserError):
        return str(error)
    frame = extract_tb(error.__traceback__)[-1]
    return "".join(format_exception_only(error)) + f"Raised in {frame.filename}, line {frame.lineno}."


def _whole(batch: Mapping[str, list[Any]]) -> str:
    return f"the batch that starts with {_sample(batch, 0)}" if batch["completions"] else "an empty batch"


def _sample(batch: Mapping[str, list[Any]], index: int) -> str:
    prompt, completion = batch["prompts"][index], batch["completions"][index]
    return f"sample {index + 1} (prompt {prompt!r:.120}, completion {completion!r:.120})"
