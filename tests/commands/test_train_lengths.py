import yaml

import lmrl
from running import write_rows
from tiny import save_tiny


def test_the_default_length_leaves_room_for_the_longest_completion(tmp_path):
    rows = write_rows("long.jsonl", [{"prompt": f"Say {n}", "completion": "ab" * 110} for n in range(10)])
    model = save_tiny("t5", tmp_path / "t5")
    lmrl.fit([f"model.name={model}", f"data.path={rows}", "run_dir=run", "trainer.max_steps=1", "data.n_val=0"])
    assert lmrl.load("run").decoding.max_new_tokens == 221
    assert yaml.safe_load((tmp_path / "run" / "config.yaml").read_text())["rollout"]["max_new_tokens"] == 221
