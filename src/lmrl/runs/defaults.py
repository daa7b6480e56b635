"""What the user left open, the model, its run or the data settles."""

import logging
from collections.abc import Collection
from typing import Any

from lmrl.models.loading import ModelSpec
from lmrl.models.usage import TaskName, task_prefixes, task_settings
from lmrl.runs.config import Config

log = logging.getLogger(__name__)


def with_model_defaults(settings: Config, spec: ModelSpec) -> tuple[Config, dict[str, Any], TaskName | None]:
    """The data's settings, the model's own decoding options, and the task."""
    usage, settings = spec.store.usage, dict(settings)
    if usage:
        for key in ("source_lang", "target_lang", "max_prompt_tokens"):
            settings[key] = settings[key] or getattr(usage, key)
    languages = settings["source_lang"], settings["target_lang"]
    task = _task(spec.task, *languages)
    config = spec.store.config
    prefix, decoding = task_settings(config, task, *languages, spec.generation_config) if task else ("", {})
    prefixes = task_prefixes(config) if task else []
    if usage and prefixes and task == "translation" and languages != (usage.source_lang, usage.target_lang):
        usage = None  # The run's prompt asks for another task.
    if settings["template"] != "auto":  # The user's template is the whole prompt.
        prefix = ""
    elif usage and settings["prefix"] is None:
        settings["template"], prefix = usage.template, ""
    else:
        settings["template"] = None
        if prefixes and not prefix and settings["prefix"] is None:
            log.warning("The model has no prefix for this task, only %s. Write one with data.prefix=.", prefixes)
    if settings["prefix"] is None:
        settings["prefix"] = prefix
    return settings, usage.decoding if usage else decoding, task


def without_supervision(config: Config, given: Collection[str]) -> None:
    """For prompts alone, switch off the parts of a reward recipe that need completions, unless the user set them."""
    unused = [
        key for key in ("warm_start_steps", "ce_weight") if config["loss"].get(key) and f"loss.{key}" not in given
    ]
    config["loss"] |= dict.fromkeys(unused, 0)
    settings = [f"loss.{key}=0" for key in unused]
    if config["tokenizer"] and "tokenizer" not in given:  # No completions would teach the model its new vocabulary.
        config["tokenizer"] = {}
        settings.append("tokenizer=pretrained")
    if settings:
        log.info("The data holds prompts alone, so the run uses %s.", " ".join(settings))


def _task(named: TaskName | None, source: str | None, target: str | None) -> TaskName | None:
    """Data in two languages is for translation, unless `model.task` says otherwise."""
    if not (source and target) or source == target:
        return named
    if named == "summarization":
        log.warning("Summarising from %s into %s. To translate, set model.task=translation.", source, target)
    else:
        log.info(
            "Translating from %s to %s. For other data, set data.source_lang and data.target_lang.", source, target
        )
    return named or "translation"
