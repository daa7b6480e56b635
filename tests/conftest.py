import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

# `datasets` reads this when it is first imported, which is before any fixture runs.
_datasets_cache = tempfile.TemporaryDirectory(prefix="lmrl-datasets-")
os.environ["HF_DATASETS_CACHE"] = _datasets_cache.name


@pytest.fixture(scope="session")
def corpus():
    """The folder of public data that tests marked `corpus` read."""
    folder = Path(os.environ.get("LMRL_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"the public data is missing from {folder}")
    return folder
