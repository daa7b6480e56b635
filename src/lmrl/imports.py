"""Importing torch, Lightning and transformers in half the time."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_FROZEN_BY_PYTHON = 1000
"""Fewer than this. More show that the program has frozen objects of its own, which must stay so."""


@contextmanager
def quick_imports() -> Iterator[None]:
    """They make a million objects and no garbage, which the collector would walk through again and again."""
    collecting, known = gc.isenabled(), len(sys.modules)
    gc.disable()
    try:
        yield
    finally:
        if collecting and len(sys.modules) > known and gc.get_freeze_count() < _FROZEN_BY_PYTHON:
            gc.freeze()
            gc.unfreeze()  # Into the oldest generation, with no walk.
        if collecting:
            gc.enable()
