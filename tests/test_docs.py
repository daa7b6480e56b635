import re
import shlex
from pathlib import Path

import pytest

from lmrl.runs.config import compose
from lmrl.runs.sweeps.plan import is_sweep

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")), *sorted((ROOT / "src" / "lmrl").glob("*.py"))]
COMMAND = re.compile(
    r"(?:^ *|\| )(?:python -m lmrl\.|lmrl )(train|evaluate|generate|punctuate|score|prepare) (.*=.*)", re.M
)
SHOWN = [match for page in PAGES for match in COMMAND.findall(page.read_text().replace("\\\n", " "))]


@pytest.mark.parametrize(("command", "words"), SHOWN)
def test_every_command_shown_composes(command, words):
    words = shlex.split(words, comments=True)
    assert is_sweep(words) or compose(command, words)  # test_sweep_plan.py plans the sweeps.


def test_the_readme_links_every_page():
    linked = set(re.findall(r"\(docs/([\w-]+\.md)", (ROOT / "README.md").read_text()))
    assert linked == {page.name for page in (ROOT / "docs").glob("*.md")}
