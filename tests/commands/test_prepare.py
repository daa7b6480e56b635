import json
from pathlib import Path

import pytest
from transformers import AutoTokenizer

from running import contents, exit_of, read_rows


def test_alfred_is_converted_from_a_folder():
    trajectory = {
        "task_id": "trial",
        "task_type": "find",
        "plan": {"high_pddl": [{"discrete_action": {"action": "GotoLocation", "args": ["sink"]}}]},
        "turk_annotations": {"anns": [{"task_desc": "Find the sink."}]},
    }
    trial = Path("données, brutes", "train", "trial")
    trial.mkdir(parents=True)
    (trial / "traj_data.json").write_text(json.dumps(trajectory))
    assert exit_of("prepare", "source=alfred", "input=données, brutes", "output=my alfred") == 0
    assert [row["plan"] for row in read_rows("my alfred/train.jsonl")] == ["0.GotoLocation<sink>\n"]


def test_a_tokenizer_is_trained_on_the_data_and_never_overwritten(pairs):
    words = "source=tokenizer", f"input={pairs}", "output=à moi, 1"
    assert exit_of("prepare", *words) == 0
    tokenizer, before = AutoTokenizer.from_pretrained("à moi, 1"), contents(Path())
    assert tokenizer.tokenize("Say<SEP>") == ["Say", "<SEP>"]
    assert "never overwritten" in exit_of("prepare", *words)
    assert contents(Path()) == before


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("output=a", "alfred, tokenizer"),
        ("source=[alfred] output=a", "Did you mean 'alfred'"),
        ("source=alfred", "Set output="),
        ("source=tokenizer output=a tokenizer.vocab_size=10", "tokenizer.vocab_size"),
    ],
)
def test_a_mistake_is_named(words, cause):
    assert cause in exit_of("prepare", *words.split())
    assert not Path("a").exists()
