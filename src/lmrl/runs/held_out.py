"""A run that held its val or test rows out of one file has them again only from the same content."""

from pathlib import Path

from lmrl.data.sources import open_path
from lmrl.data.splits import to_hold_out
from lmrl.errors import require
from lmrl.runs.config import Config
from lmrl.runs.folder import read_config, read_provenance


def held_out_from(config: Config) -> dict[str, str]:
    """For each split that comes out of the training data, a digest of all that data."""
    sources = open_path(path, config["data"]["subset"], None) if (path := config["data"]["path"]) else {}
    return dict.fromkeys(splits, sources["train"].content) if (splits := to_hold_out(sources)) else {}


def is_own_data(run: Path, config: Config) -> bool:
    """Whether the data to evaluate is what the run was trained on, or a copy. Refuses it if it has been edited."""
    path, trained_on = config["data"]["path"], read_config(run)["data"]["path"]
    if not (path and trained_on):
        return False
    same_place = Path(path).expanduser().resolve() == Path(trained_on).resolve()
    split, then = config["split"], read_provenance(run).get("held_out_from")
    if then is None or split not in (now := held_out_from(config)):  # Not every stored run has the digest.
        return same_place
    require(
        now[split] == then.get(split) or not same_place,
        f"{path} has changed since {run} was trained, so its {split} rows would now include training rows. "
        "Put it back as it was, or give new rows in a file of their own with data.path=.",
    )
    return now[split] == then.get(split)
