"""Make what training starts from: ALFRED's goals and plans, or a tokenizer.

    lmrl prepare source=alfred output=alfred/
    lmrl prepare source=alfred input=json_2.1.0.7z output=alfred/
    lmrl prepare source=tokenizer input=alfred/ output=tokenizer/

For ALFRED, input= is an address, an archive or an unpacked folder. For a tokenizer it is what data.path= takes.
"""

import logging
import sys
from collections.abc import Sequence
from pathlib import Path

from lmrl.errors import require, suggest
from lmrl.runs.building import build
from lmrl.runs.command import run_command
from lmrl.runs.config import Config, compose

log = logging.getLogger("lmrl.prepare")


def prepare(overrides: Sequence[str]) -> None:
    config = compose("prepare", overrides)
    sources = {"alfred": _alfred, "tokenizer": _tokenizer}
    require(config["source"] in sources, f"Set source=. {suggest(str(config['source']), sources)}")
    require(config["output"], "Set output= to a folder.")
    sources[config["source"]](config, Path(config["output"]).expanduser())


def _alfred(config: Config, output: Path) -> None:
    from lmrl.data.alfred import ALFRED_URL, prepare_alfred

    counts = prepare_alfred(output, config["input"] or ALFRED_URL)
    log.info("Wrote %s to %s.", ", ".join(f"{count:,} {split}" for split, count in counts.items()), output)


def _tokenizer(config: Config, output: Path) -> None:
    taken = sorted(output.glob("tokenizer*"))
    require(not taken, f"{output} already holds a tokenizer, which is never overwritten. Choose another output.")
    data = build("data", config["data"], path=config["input"])
    data.load()
    tokenizer = build("tokenizer", config["tokenizer"], texts=data.texts())
    tokenizer.save_pretrained(output)
    log.info("Wrote a tokenizer of %d tokens to %s.", len(tokenizer), output)


def main(words: Sequence[str]) -> None:
    run_command("prepare", __doc__, prepare, words)


if __name__ == "__main__":
    main(sys.argv[1:])
