"""The values of a JSON or JSON Lines file, one at a time: `json.load` would hold them all in memory."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from lmrl.data import limits
from lmrl.data.columns import USUAL_COLUMNS, normalize
from lmrl.errors import UserError

_SPACE = re.compile(r"\s*")
_LONGEST_TOKEN = len(r"\ud83d\ude00")  # of those that are an error when cut short, strings aside
_ONE_ON_EACH = " JSON Lines has one whole object on each line. Give other JSON the extension .json."


def parse_json_lines(lines: Iterable[str], name: str) -> Iterator[tuple[int, Any]]:
    """The value on each line that is not blank, after the line's number."""
    for number, line in enumerate(lines, 1):
        if line.strip():
            try:
                value = json.loads(line)
            except (ValueError, RecursionError) as error:
                raise _broken(name, number, error, _ONE_ON_EACH) from None
            yield number, _shallow(value, name, number)


def is_json_row(line: str) -> bool:
    """Whether a line is an object with several of the usual column names."""
    with suppress(ValueError, RecursionError):
        return line.lstrip().startswith("{") and len(USUAL_COLUMNS.intersection(map(normalize, json.loads(line)))) > 1
    return False


def parse_json(blocks: Iterator[str], name: str) -> Iterator[tuple[int, Any]]:
    """The elements of an array, or else one value after another, since JSON Lines is often saved as `.json`."""
    stream = _Stream(blocks, name)
    if stream.take("["):
        more = not stream.take("]")
        while more:
            yield stream.value()
            more = stream.take(",")
            if not more and not stream.take("]"):
                raise _broken(name, stream.line, ValueError("Expecting ',' or ']'"))
    while stream.peek():
        yield stream.value()


class _Stream:
    """A place in a text that comes in blocks."""

    def __init__(self, blocks: Iterator[str], name: str) -> None:
        self.blocks, self.name = blocks, name
        self.text, self.position, self.line = "", 0, 1
        self.decoder = json.JSONDecoder()

    def peek(self) -> str:
        """The next character that is not a space, or nothing at the end of the file."""
        while True:
            if space := _SPACE.match(self.text, self.position):
                self._advance(space.end())
            if self.position < len(self.text) or not self._refill():
                return self.text[self.position : self.position + 1]

    def take(self, mark: str) -> bool:
        """Step over this mark, if it comes next."""
        found = self.peek() == mark
        self.position += found
        return found

    def value(self) -> tuple[int, Any]:
        """The next value, after the number of its first line."""
        self.peek()
        line = self.line
        while True:
            try:
                value, end = self.decoder.raw_decode(self.text, self.position)
            except (ValueError, RecursionError) as error:
                if self._ran_out(error):
                    self._require_short(len(self.text))
                    if self._refill():
                        continue
                self._advance(getattr(error, "pos", self.position))
                raise _broken(self.name, self.line, error) from None
            self._require_short(end)
            self._advance(end)
            return line, _shallow(value, self.name, line)

    def _ran_out(self, error: Exception) -> bool:
        """Whether more text could mend the error."""
        return isinstance(error, json.JSONDecodeError) and (
            error.msg.startswith("Unterminated") or len(self.text) - error.pos <= _LONGEST_TOKEN
        )

    def _require_short(self, end: int) -> None:
        if end - self.position > limits.MAX_LINE:
            raise UserError(
                f"{self.name}, line {self.line}: the row is longer than {limits.MAX_LINE:,} characters. "
                "Save the data as an array of objects, one for each row."
            )

    def _advance(self, end: int) -> None:
        self.line += self.text.count("\n", self.position, end)
        self.position = end

    def _refill(self) -> bool:
        """At least double what is unread, so that a long value is parsed only a few times."""
        unread, added = self.text[self.position :], ""
        for block in self.blocks:
            added += block
            if len(added) >= len(unread):
                break
        if added:
            self.text, self.position = unread + added, 0
        return bool(added)


def _shallow(value: Any, name: str, line: int) -> Any:
    """The same value, once it is known that code can walk it by recursion."""
    level = [value] if isinstance(value, (dict, list)) else []
    for _ in range(limits.MAX_NESTING):
        level = [
            inner
            for outer in level
            for inner in (outer.values() if isinstance(outer, dict) else outer)
            if isinstance(inner, (dict, list))
        ]
        if not level:
            return value
    raise _broken(name, line, RecursionError())


def _broken(name: str, line: int, error: Exception, advice: str = "") -> UserError:
    if isinstance(error, RecursionError):
        return UserError(f"{name}, line {line}: the JSON is nested more than {limits.MAX_NESTING} levels deep.")
    return UserError(f"{name}, line {line}: not valid JSON ({getattr(error, 'msg', error)}).{advice}")
