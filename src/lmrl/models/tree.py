"""Sequences merged into a prefix tree, so that one pass computes each distinct prefix once and no padding."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from lmrl.models.attention import additive, attention

SMALLEST_BLOCK = 32


class PrefixTree:
    """The nodes in depth-first order. A node's position is its depth, and it attends to its ancestors.

    A dense mask would be quadratic in the whole batch, so the nodes attend in blocks. In depth-first order a block
    needs only its own keys and those on the path to its first node.
    """

    def __init__(self, sequences: Sequence[list[int]], device: torch.device, dtype: torch.dtype) -> None:
        tokens: list[int] = []
        depths: list[int] = []
        ends: list[int] = []  # The descendants of node i are the nodes from i up to ends[i].
        self.paths: list[list[int]] = [[] for _ in sequences]
        path: list[int] = []
        for index in sorted(range(len(sequences)), key=sequences.__getitem__):
            sequence = sequences[index]
            shared, most = 0, min(len(path), len(sequence))
            while shared < most and tokens[path[shared]] == sequence[shared]:
                shared += 1
            path = [*path[:shared], *range(len(tokens), len(tokens) + len(sequence) - shared)]
            tokens += sequence[shared:]
            depths += range(shared, len(sequence))
            ends += [0] * (len(sequence) - shared)
            for node in path:
                ends[node] = len(tokens)
            self.paths[index] = path
        self.tokens = torch.tensor(tokens, device=device)
        self.positions = torch.tensor(depths, device=device)
        self._lay_out_blocks(torch.tensor(ends, device=device), max(SMALLEST_BLOCK, max(depths) // 2), dtype)

    def _lay_out_blocks(self, ends: Tensor, size: int, dtype: torch.dtype) -> None:
        nodes = torch.arange(len(ends), device=ends.device)
        starts = nodes[::size, None]
        queries = (starts + nodes[:size]).clamp_max(len(nodes) - 1)
        needed = (nodes < starts + size) & (ends > starts)
        # Needed keys first. The others only fill the row: none is an ancestor, so the mask hides them.
        keys = needed.byte().argsort(dim=1, descending=True, stable=True)[:, : int(needed.sum(1).max())]
        is_ancestor = (keys[:, None] <= queries[..., None]) & (queries[..., None] < ends[keys][:, None])
        self._queries, self._keys, self._mask = queries, keys, additive(is_ancestor[:, None], dtype)

    def attend(self, layer: nn.Module, query: Tensor, key: Tensor, value: Tensor, **options: Any) -> Tensor:
        def in_blocks(states: Tensor, nodes: Tensor) -> Tensor:
            by_node = states.squeeze(0).transpose(0, 1)
            return by_node.index_select(0, nodes.flatten()).unflatten(0, nodes.shape).transpose(1, 2)

        blocks = in_blocks(query, self._queries), in_blocks(key, self._keys), in_blocks(value, self._keys)
        output = attention(*blocks, self._mask, **options)
        return output.transpose(1, 2).flatten(0, 1)[None, : len(self.tokens)]
