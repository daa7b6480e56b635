"""The `key=value` words of a command: which values are text, and how each is read.

Hydra's own grammar breaks on commas, quotes, `${` and other scripts, and prompts and paths are full of them.
"""

import re
from collections.abc import Sequence
from typing import Any

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from lmrl.errors import UserError, require

_PATHS = {"run_dir", "input", "output", "predictions", "references", "data.path", "reward.function"}
_PATHS |= {"model.name", "model.tokenizer", "model.params", "resume", "reward.model"}
_PATHS |= {"processor.predictor", "processor.analysis_file", "steering.language_model", "steering.predictor"}
_NAMES = {"source", "metric", "language", "data.source_lang", "data.target_lang", "reward.language", "data.subset"}
_NAMES |= {"column", "reference_column", "data.prompt_column", "data.completion_column", "data.group_column"}
_NAMES |= {"reward.label", "processor.label", "steering.label", "data.text_column", "data.label_column"}
_NAMES |= {"logger.project", "logger.entity", "logger.name", "logger.group"}
_LISTS = {"decoding.stop", "rollout.stop", "processor.predictor", "processor.label"}
_LISTS |= {"steering.predictor", "steering.label"}
_ESCAPED = {"data.template", "data.prefix", "decoding.stop", "rollout.stop"}


def parse(overrides: Sequence[str]) -> dict[str, str]:
    """Each key with its value as typed."""
    for word in overrides:
        if flag := re.match(r"--?([A-Za-z][\w.-]*)", word):
            raise UserError(f"Write {flag[1].replace('-', '_')}=VALUE, with no dashes. --help lists the keys.")
        require(
            re.match(r"\+*\w[\w.]*=", word),
            f"'{word}' is not of the form key=value. Put a value that has spaces in quotes. --help shows examples.",
        )
        require(not re.search("[\udc80-\udcff]", word), f"{word!a} holds bytes that are not UTF-8 text.")
    return dict(word.split("=", 1) for word in overrides)


def value_of(key: str, text: str) -> Any:
    if re.fullmatch(r"\d+(:\d+)+", text):  # A duration, which YAML would take for a number in base 60.
        return text
    try:
        return OmegaConf.to_container(OmegaConf.from_dotlist([f"value={text}"]))["value"]  # type: ignore[index, call-overload]
    except (yaml.YAMLError, OmegaConfBaseException) as error:
        raise UserError(f"{key}={text} is not a value that can be read. Write a list as [a,b].") from error


def is_text(key: str) -> bool:
    return key == "prompt" or _general(key) in _PATHS | _NAMES | _ESCAPED


def is_path(key: str) -> bool:
    return _general(key) in _PATHS


def _general(key: str) -> str:
    """A key of one part of a summed reward, as that of a lone reward."""
    return re.sub(r"^reward\.\w+\.", "reward.", key)


def text_of(key: str, text: str) -> Any:
    """A prompt stays exactly as typed. Other text may be quoted, and in templates and stops `\\n` is a newline."""
    if key == "prompt":
        return text
    require(text or not is_path(key), f"{key}= is empty. Give a path, or leave the key out.")
    if text == "null":
        require(key != "model.name", "model.name=null names no model. Give a hub name, a folder or a run.")
        return None
    if key in _LISTS and re.fullmatch(r"\[.*\]", text, re.DOTALL):
        items = re.findall(r"""\s*("[^"]*"|'[^']*'|[^,]+)""", text[1:-1])
        return [_unescaped(_unquoted(item)) if key in _ESCAPED else _unquoted(item) for item in items]
    return _unescaped(_unquoted(text)) if key in _ESCAPED else _unquoted(text)


def _unquoted(text: str) -> str:
    return text[1:-1] if re.fullmatch(r"""("[^"]*"|'[^']*')""", text) else text


def _unescaped(text: str) -> str:
    return re.sub(r"\\([nt\\])", lambda match: {"n": "\n", "t": "\t", "\\": "\\"}[match[1]], text)
