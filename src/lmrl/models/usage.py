"""How a model is meant to be prompted and decoded: by the run that trained it, or by its own config."""

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from transformers import GenerationConfig, PreTrainedConfig

from lmrl.errors import require
from lmrl.schema import checked

FORMAT_VERSION = 1
"""Of everything that a run stores: its folder, its checkpoints and its model."""
USAGE_FILE = "lmrl.json"

TaskName = Literal["summarization", "translation"]
_SEARCH_KEYS = ("num_beams", "length_penalty", "early_stopping", "no_repeat_ngram_size", "repetition_penalty")


@dataclass(frozen=True)
class Usage:
    """Saved beside a trained model's weights, so that it is used as it was trained."""

    template: str = "{prompt}"
    decoding: dict[str, Any] = field(default_factory=dict)
    max_prompt_tokens: int | None = None
    source_lang: str | None = None
    target_lang: str | None = None

    def __post_init__(self) -> None:
        limit = self.max_prompt_tokens
        require(limit is None or limit > 0, f"max_prompt_tokens must be above 0, not {limit}.")

    def updated(self, **settings: Any) -> "Usage":
        return replace(self, **checked(Usage, settings))

    def save(self, folder: Path) -> None:
        content = {"format_version": FORMAT_VERSION, **asdict(self)}
        (folder / USAGE_FILE).write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")

    @classmethod
    def read(cls, folder: Path) -> "Usage | None":
        """None for a model that lmrl did not train."""
        if not (folder / USAGE_FILE).is_file():
            return None
        content = json.loads((folder / USAGE_FILE).read_bytes())
        check_format(content.pop("format_version"), folder)
        return cls(**content)


def check_format(version: int, path: Path) -> None:
    require(version <= FORMAT_VERSION, f"{path} has format version {version}, from a later lmrl. Upgrade to open it.")


def task_settings(
    config: PreTrainedConfig,
    task: TaskName | None,
    source_lang: str | None,
    target_lang: str | None,
    generation: GenerationConfig | None = None,
) -> tuple[str, dict[str, Any]]:
    """The prefix and the decoding options for a task: the model's `task_specific_params`, over its `generation`."""
    tasks = getattr(config, "task_specific_params", None) or {}
    source, target = (str(code).partition("_")[0] for code in (source_lang, target_lang))
    name = f"translation_{source}_to_{target}" if task == "translation" else task
    given = (generation.to_diff_dict() if generation else {}) | tasks.get(name, {})
    options = {key: given[key] for key in _SEARCH_KEYS if key in given}
    # Those lengths count the decoder's start token.
    options |= {f"{end}_new_tokens": given[f"{end}_length"] - 1 for end in ("min", "max") if given.get(f"{end}_length")}
    return given.get("prefix", ""), options


def task_prefixes(config: PreTrainedConfig) -> list[str]:
    """The prefixes by which the model tells its tasks apart."""
    tasks = getattr(config, "task_specific_params", None) or {}
    return [settings["prefix"] for settings in tasks.values() if settings.get("prefix", "").strip()]
