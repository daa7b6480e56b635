"""Find a typo in any job of a sweep before the first one starts."""

import inspect
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from lmrl.errors import require
from lmrl.runs.building import resolve
from lmrl.runs.config import Config
from lmrl.runs.sweeps.plan import Plan
from lmrl.schema import checked


def check_jobs(plan: Plan, configure: Callable[[Sequence[str]], Config]) -> None:
    require(
        plan.ranking.metric or not plan.searches,
        "A sweeper that searches needs to know for what. Add the figure, such as sweep.metric=val/reward.",
    )
    given = {key.lstrip("+") for key in plan.fixed | plan.swept}
    configs = [configure(plan.words(values)) for values in plan.grid()]  # First, since this does not wait for torch.
    written = [file for config in configs if (file := config.get("processor", {}).get("analysis_file"))]
    require(len(set(written)) == len(written), "The jobs would overwrite one processor.analysis_file. Leave it out.")
    for config in configs:
        _check_values(config, given)
    for path, subset in {(config["data"]["path"], config["data"].get("subset")) for config in configs}:
        if path and not Path(path).expanduser().exists():  # A typo, or hub data, which all the jobs then share.
            from lmrl.data.sources import open_path

            open_path(path, subset, None)


def _check_values(config: Config, given: Collection[str]) -> None:
    """Against the signature of each section's `_target_`. Other values may yet be filled in from the model or data."""
    for section, node in config.items():
        keys = [key for key in node if f"{section}.{key}" in given] if isinstance(node, dict) else []
        if keys and node.get("_target_", "").startswith("lmrl."):
            target, _ = resolve(section, {"_target_": node["_target_"]})
            named = inspect.signature(target).parameters
            checked(target, {key: node[key] for key in keys if key in named}, f"{section}.")
