import re
import shlex
from pathlib import Path

import pytest
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.override_parser.overrides_parser import OverridesParser
from hypothesis import given
from hypothesis import strategies as st

from lmrl.errors import UserError
from lmrl.runs.config import compose
from lmrl.runs.sweeps.plan import examples, is_sweep, read_plan

ROOT = Path(__file__).parents[3]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")), *sorted((ROOT / "src" / "lmrl").glob("*.py"))]
COMMAND = re.compile(r"^ *(?:python -m lmrl\.|lmrl )(train|evaluate) (.*=.*)", re.M)
LINES = [match for page in PAGES for match in COMMAND.findall(page.read_text().replace("\\\n", " "))]
SHOWN = [(command, words) for command, words in LINES if is_sweep(words.split())]


def by_hydra(plan):
    """Each job's values, as they come back from Hydra's own sweeper."""
    (batch,) = BasicSweeper.split_arguments(OverridesParser.create().parse_overrides(plan.hydra_overrides()), None)
    return [plan.decoded(overrides) for overrides in batch]


@pytest.mark.parametrize(
    ("word", "values"),
    [
        ("optimizer.lr=1e-4,3e-4", ["1e-4", "3e-4"]),
        ("data.path=007,été/%41", ["007", "été/%41"]),
        ("data.path=l'un,l'autre", ["l'un", "l'autre"]),
        ('data.path="a,1","b,2"', ['"a,1"', '"b,2"']),
        ("optimizer.betas=[0.9,0.98]", ["[0.9,0.98]"]),
        ("optimizer.betas=[0.9,0.98],[0.8,[1,2]]", ["[0.9,0.98]", "[0.8,[1,2]]"]),
        ("+trainer.detect_anomaly=true,false", ["true", "false"]),
        ("seed=range(1,6,2)", ["1", "3", "5"]),
        ("loss=choice(ce, reinforce)", ["ce", "reinforce"]),
        ("data.template=Well, {goal}, ${now}", ["Well, {goal}, ${now}"]),
        ("data.template='A, {goal}','${B'", ["'A, {goal}'", "'${B'"]),
        ("data.path=l'été, 2/train,1.csv", ["l'été, 2/train,1.csv"]),
        ("reward.function=l'été, 2/new.py:f", ["l'été, 2/new.py:f"]),
        ("data.path=l'été, 2/a,b", ["l'été", " 2/a", "b"]),
    ],
)
def test_commas_part_values_only_where_they_are_meant_to(word, values, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("l'été, 2").mkdir()
    Path("l'été, 2/train,1.csv").touch()
    plan = read_plan([word, "-m"])
    assert [plan.words(job) for job in by_hydra(plan)] == [[f"{word.split('=')[0]}={value}"] for value in values]
    assert by_hydra(plan) == list(plan.grid())


@given(st.lists(st.text(st.characters(codec="utf-8", exclude_characters='"')), min_size=2, max_size=3))
def test_any_quoted_text_comes_back_from_hydra_as_typed(texts):
    quoted = [f'"{text}"' for text in texts]
    plan = read_plan(["-m", f"data.template={','.join(quoted)}"])
    assert by_hydra(plan) == [{"data.template": text} for text in quoted]


def test_the_flag_may_stand_anywhere():
    words = ["seed=0,1", "hydra/launcher=joblib", "run_dir=a,b", "loss=ce"]
    plans = [read_plan([*words[:at], flag, *words[at:]]) for at in range(5) for flag in ("-m", "--multirun")]
    assert all(plan == plans[0] for plan in plans)
    assert (plans[0].fixed, plans[0].swept, plans[0].run_dir) == ({"loss": "ce"}, {"seed": "0,1"}, "a,b")


def test_the_command_line_overrides_a_stored_sweep(tmp_path):
    (tmp_path / "mine.yaml").write_text("optimizer.lr: 1e-4,010\nseed: 0,1\nsweep.metric: loss\n")
    plan = read_plan(["seed=5", f"sweep={tmp_path / 'mine.yaml'}"])
    assert [plan.words(job) for job in plan.grid()] == [["seed=5", f"optimizer.lr={lr}"] for lr in ("1e-4", "010")]
    assert (plan.name, plan.ranking.metric) == ("mine", "loss")


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("seed=0,,1", "empty value"),
        ("seed=0,", "empty value"),
        ("seed=range(a)", "not a sweep that can be read"),
        ("seed=range(0,0)", "no values"),
        ("sweep=baseline", "Did you mean 'baselines'"),
        ("sweep.metrc=loss", "Did you mean 'metric'"),
        ("sweep.direction=up", "'max' or 'min'"),
        ("resume=last.ckpt", "takes resume=true"),
        ("resume=true", "needs the sweep's run_dir"),
    ],
)
def test_a_mistake_is_named(word, message):
    with pytest.raises(UserError, match=message):
        read_plan(["-m", word])


@pytest.mark.parametrize(("command", "words"), [*SHOWN, *(("train", f"sweep={name}") for name in examples())])
def test_every_sweep_that_is_shown_or_shipped_composes(command, words):
    plan = read_plan(shlex.split(words, comments=True))
    first, *_, last = plan.grid()
    assert compose(command, plan.words(first)) != compose(command, plan.words(last))
