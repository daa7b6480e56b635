"""Fine-tune language models by cross-entropy or by reward.

The names here load on first use, so that `import lmrl`, `--help` and `lmrl.score` do not wait for torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from lmrl.imports import quick_imports

if TYPE_CHECKING:
    from lmrl.decoding.fudge import FudgeProcessor
    from lmrl.decoding.rows import Completion
    from lmrl.errors import UserError
    from lmrl.language_model import LanguageModel, load_model
    from lmrl.loader import load
    from lmrl.punctuator import Punctuator
    from lmrl.train import fit

_HOMES = {
    "Completion": "decoding.rows",
    "FudgeProcessor": "decoding.fudge",
    "LanguageModel": "language_model",
    "Punctuator": "punctuator",
    "UserError": "errors",
    "fit": "train",
    "load": "loader",
    "load_model": "language_model",
}
__all__ = ["Completion", "FudgeProcessor", "LanguageModel", "Punctuator", "UserError", "fit", "load", "load_model"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'lmrl' has no attribute '{name}'")
    with quick_imports():
        return getattr(import_module(f"lmrl.{_HOMES[name]}"), name)
