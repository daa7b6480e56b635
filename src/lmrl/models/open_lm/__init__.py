"""Load what OpenLM's trainer wrote as a transformers model, with neither `open_lm` nor `xformers`."""

import pickle
import re
from pathlib import Path

import torch
from torch import Tensor
from transformers import PreTrainedModel

from lmrl.errors import UserError, require
from lmrl.models.open_lm.convert import convert
from lmrl.models.open_lm.params import read_architecture

TOKENIZER = "EleutherAI/pythia-70m"  # GPT-NeoX's


def is_open_lm(path: Path) -> bool:
    """Whether this is an OpenLM run folder or a `.pt` file. Reads no weights."""
    is_run = (path / "params.txt").is_file() and (path / "checkpoints").is_dir()
    return is_run or (path.suffix == ".pt" and path.is_file())


def load_open_lm(path: Path, params: Path | None = None) -> PreTrainedModel:
    """A run folder's last epoch, or one checkpoint, in fp32 and eval mode. `params` stands in for its `params.txt`."""
    require(path.exists(), f"There is no OpenLM run folder or checkpoint at {path}.")
    checkpoint = _last_epoch(path) if path.is_dir() else path
    params = params or _find_params(checkpoint)
    weights = _read_weights(checkpoint)
    return convert(weights, read_architecture(params, checkpoint, weights))


def _last_epoch(run: Path) -> Path:
    folder = run / "checkpoints"
    epochs = {
        int(match[1]): file for file in folder.glob("*") if (match := re.fullmatch(r"epoch_(\d+)\.pt", file.name))
    }
    require(epochs, f"There is no epoch_N.pt in {folder}. Name the run folder, or the checkpoint file itself.")
    return epochs[max(epochs)]


def _find_params(checkpoint: Path) -> Path:
    folder = checkpoint.absolute().parent
    params = (folder.parent if folder.name == "checkpoints" else folder) / "params.txt"
    require(
        params.is_file(),
        f"A .pt file is read as an OpenLM checkpoint, so {checkpoint} needs its run's params.txt. "
        f"Put it at {params}, or name it with model.params=.",
    )
    return params


def _read_weights(checkpoint: Path) -> dict[str, Tensor]:
    """The state dict in fp32, without the prefixes that DDP and `torch.compile` add."""
    try:
        content = torch.load(checkpoint, map_location="cpu", weights_only=True, mmap=True)
    except pickle.UnpicklingError as error:
        raise UserError(
            f"{checkpoint} holds more than tensors and plain values. It was not loaded, since that could run code."
        ) from error
    except (RuntimeError, OSError, EOFError, ValueError) as error:
        raise UserError(f"{checkpoint} is cut short, unreadable or not a PyTorch checkpoint.") from error

    state = content.get("state_dict", content) if isinstance(content, dict) else None
    if not isinstance(state, dict) or not all(isinstance(k, str) and isinstance(v, Tensor) for k, v in state.items()):
        raise UserError(f"{checkpoint} holds no model weights. OpenLM saves those in checkpoints/epoch_N.pt.")
    # A copy, so that the model does not depend on a mapped file that its trainer may overwrite.
    return {
        re.sub(r"^(module\.|_orig_mod\.)+", "", name): weight.to(torch.float32, copy=True)
        for name, weight in state.items()
    }
