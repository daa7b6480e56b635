"""What the processes of a job tell each other. With one process, each call is the identity."""

from typing import TypeVar

from torch import distributed

T = TypeVar("T")


def has_other_devices() -> bool:
    return distributed.is_available() and distributed.is_initialized()


def from_all_devices(items: list[T]) -> list[T]:
    """Every device's items, in the order of their ranks. All devices must call it together."""
    if not has_other_devices():
        return items
    parts: list[list[T]] = [[] for _ in range(distributed.get_world_size())]
    distributed.all_gather_object(parts, items)
    return [item for part in parts for item in part]
