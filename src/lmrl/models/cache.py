"""What the decoding loop asks of a model: read some more tokens on each row, and give the next logits."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from torch import Tensor


class Feed(NamedTuple):
    """One row of a decoding step. A row of the last step that is nobody's parent is dropped."""

    parent: int | None
    """The row of the last step that this one continues, or None for a new prompt. Rows may share a parent."""
    kept: int
    """How many of the parent's tokens stand. The rest were a rejected draft."""
    tokens: list[int]
    """The tokens to read: a prompt or the latest token, then any draft."""
    wanted: int = 1
    """For how many of the last tokens logits are wanted."""


class Cache(Protocol):
    ragged: bool
    """Whether prompts may join running rows, and rows may read drafts. If not, all rows move in step."""
    mixes_lengths: bool
    """Whether prompts of different lengths may start together."""
    shares_prompts: bool
    """Whether the rows of a prompt hold one copy of it."""

    def step(self, feeds: Sequence[Feed]) -> Tensor:
        """The wanted logits, row after row. Shape: (wanted in all, vocabulary)."""
