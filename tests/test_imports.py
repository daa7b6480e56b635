import gc
import sys

import pytest

from lmrl.imports import quick_imports


@pytest.mark.parametrize("collecting", [True, False])
def test_the_collector_is_left_as_it_was_found_even_after_an_error(monkeypatch, collecting):
    (gc.enable if collecting else gc.disable)()
    try:
        with pytest.raises(ImportError), quick_imports():
            assert not gc.isenabled()
            monkeypatch.setitem(sys.modules, "newly_imported", sys)
            raise ImportError
        assert gc.isenabled() == collecting and gc.get_freeze_count() < 1000
    finally:
        gc.enable()


def test_what_the_program_froze_stays_frozen(monkeypatch):
    gc.freeze()
    try:
        with quick_imports():
            monkeypatch.setitem(sys.modules, "newly_imported", sys)
        assert gc.get_freeze_count() > 1000
    finally:
        gc.unfreeze()
