"""Where rows come from: a file, a folder of splits, a hub data set or a bundled sample."""

import hashlib
import logging
import re
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache, partial
from pathlib import Path

import datasets

from lmrl.data.cache import digest
from lmrl.data.columns import Row, normalize_keys
from lmrl.data.files import extent, line_up
from lmrl.data.readers import extension, is_table, read_lines, read_placed_rows, require_readable
from lmrl.data.samples.bundled import load_sample
from lmrl.data.splits import subset as subset_of
from lmrl.data.splits import to_hold_out
from lmrl.errors import UserError, require

log = logging.getLogger(__name__)

SPLIT_NAMES = {
    "train": ("train",),
    "val": ("val", "valid", "validation", "dev", "valid_seen"),
    "test": ("test", "valid_unseen"),
}
_PAIR = (".source", ".target")


@dataclass(frozen=True)
class Source:
    """The rows of one split, or of one file that is yet to be split."""

    name: str
    rows: Callable[[], Iterator[tuple[str, Row]]]  # each after its place, such as "line 3"
    content: str  # a digest that changes whenever the rows do
    allow_blank: bool = False  # aligned line files and hub data cannot lose a row, so a blank side is no error there
    pick: Callable[[int, int], "Source"] | None = None  # the subset of a size and a seed, with the rest left unread


def open_path(path: str, subset: str | None, whole_as: str | None, named: Collection[str] = ()) -> dict[str, Source]:
    """The sources that `data.path` names, by split. A single file is `whole_as`, or else the training split.

    `named` has the columns that the user chose.
    """
    local = Path(path).expanduser()
    if not local.exists():
        return _open_hub(path, subset)
    require(subset is None, f"data.subset={subset} picks a part of a hub data set, but {path} is on this machine.")
    if not local.is_dir():
        return {whole_as or "train": _open_file(local, named)}
    files = {file.name: file for file in sorted(local.iterdir()) if file.is_file()}
    stems = {name: _stem(file) for name, file in files.items() if _is_data(file) and not _is_second_of_pair(file)}
    for spellings in SPLIT_NAMES.values():  # A split in a spreadsheet or an archive must not pass for a missing one.
        if set(spellings).isdisjoint(stems.values()):
            for file in files.values():
                if _stem(file) in spellings or _stem(Path(file.stem)) in spellings:
                    require_readable(file)
    found = _by_split(stems, path, files)
    if to_hold_out(found) and (unread := tuple(name for name in stems if name not in found.values())):
        _note_unread(path, unread)
    return {split: _open_file(files[name], named) for split, name in found.items()}


@cache  # Once, however often the folder is opened.
def _note_unread(folder: str, names: tuple[str, ...]) -> None:
    message = "%s has no val file, so rows of train are held out. Not named train, val or test, and so not read: %s."
    log.warning(message, folder, ", ".join(names[:10]))


def open_sample(name: str) -> dict[str, Source]:
    """The splits of a bundled sample."""
    sample = load_sample(name)
    log.info("Using the bundled sample '%s' (%s). data.path= switches to real data.", name, sample.origin.rstrip("."))
    return {
        split: Source(f"the sample '{name}' ({split})", partial(_numbered, rows), digest(rows))
        for split, rows in sample.rows.items()
    }


def _by_split(stems: dict[str, str], origin: str, present: Iterable[str]) -> dict[str, str]:
    """For each split, the one name whose stem spells it."""
    found = {}
    for split, spellings in SPLIT_NAMES.items():
        names = [name for name, stem in stems.items() if stem in spellings]
        require(len(names) < 2, f"{origin} has more than one {split} split: {', '.join(names)}. Keep only one there.")
        if names:
            found[split] = names[0]
    require(
        found,
        f"{origin} has no split named train, val or test, such as train.jsonl or train.source. "
        f"It holds: {', '.join(list(present)[:10]) or 'no files'}. data.path can also name a single file.",
    )
    return found


def _stem(file: Path) -> str:
    return file.name.lower().removesuffix(".gz").removesuffix(extension(file))


def _is_data(file: Path) -> bool:
    return is_table(file) or extension(file) in (".txt", *_PAIR)


def _is_second_of_pair(file: Path) -> bool:
    return extension(file) == ".target" and _sibling(file, ".source") is not None


def _sibling(file: Path, wanted: str) -> Path | None:
    if extension(file) == wanted:
        return file
    return next((f for f in sorted(file.parent.iterdir()) if (_stem(f), extension(f)) == (_stem(file), wanted)), None)


def _open_file(file: Path, named: Collection[str]) -> Source:
    require(file.is_file(), f"{file} is not a regular file. Training data is read more than once, so save it first.")
    if extension(file) not in _PAIR:
        return Source(str(file), partial(read_placed_rows, file, named), _content(file))
    require(_sibling(file, ".source"), f"{file} has no .source file beside it.")
    sides = {side[1:]: path for side in _PAIR if (path := _sibling(file, side))}
    content = digest([_content(path) for path in sides.values()])
    name = " and ".join(map(str, sides.values()))
    return Source(name, partial(_aligned, sides), content, allow_blank=True)


def _content(file: Path) -> str:
    try:
        with file.open("rb") as stream:
            return digest(extension(file), hashlib.file_digest(stream, "sha256").hexdigest())
    except OSError as error:
        raise UserError(f"{file} cannot be read: {error}.") from error


def _aligned(sides: dict[str, Path]) -> Iterator[tuple[str, Row]]:
    """Line n of each file, as one row."""
    extents = {path: extent(bool(line.strip()) for line in read_lines(path)) for path in sides.values()}
    stated = " and ".join(f"{path} has {found.rows} lines" for path, found in extents.items())
    require(line_up(extents.values()), f"{stated}. They must match, line for line.")
    for number, lines in enumerate(zip(*map(read_lines, sides.values()), strict=False), 1):
        yield f"line {number}", dict(zip(sides, lines, strict=True))


def _numbered(rows: Iterable[Row], numbers: Iterable[int] = range(1, sys.maxsize)) -> Iterator[tuple[str, Row]]:
    return ((f"row {number}", normalize_keys(row)) for number, row in zip(numbers, rows, strict=False))


def _open_hub(name: str, subset: str | None) -> dict[str, Source]:
    """A hub data set. What looks like a mistyped local path is refused without a request."""
    path = Path(name).expanduser()
    missing = f"data.path={name}: no such file or folder."
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name) or path.parent.is_dir() or _is_data(path):
        near = get_close_matches(path.name, [entry.name for entry in path.parent.glob("*")], n=1)
        raise UserError(f"{missing} Did you mean '{near[0]}'?" if near else f"{missing} Hub data is named owner/name.")
    try:
        parts = datasets.load_dataset(name, subset)
    except (OSError, ValueError, RuntimeError) as error:
        raise UserError(f"{missing} Nor does it load from the hub, with data.subset={subset}: {error}") from error
    splits = _by_split({part: part for part in parts}, name, parts)
    return {split: _open_table(f"{name} ({part})", parts[part]) for split, part in splits.items()}


def _open_table(name: str, table: datasets.Dataset) -> Source:
    def pick(count: int, seed: int) -> Source:
        kept = subset_of(len(table), count, seed).tolist()
        rows = partial(_numbered, table.select(kept, keep_in_memory=True), [row + 1 for row in kept])
        return Source(name, rows, digest(table._fingerprint, count, seed), allow_blank=True)

    return Source(name, partial(_numbered, table), table._fingerprint, allow_blank=True, pick=pick)
