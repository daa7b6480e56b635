"""FUDGE's predictor: an LSTM that says, after each token, which class the finished text will have."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from transformers import PreTrainedTokenizerBase

from lmrl.errors import UserError, require, suggest
from lmrl.models.stores import CheckpointStore, Store, open_store
from lmrl.models.usage import FORMAT_VERSION, check_format
from lmrl.schema import checked

SETTINGS_FILE, WEIGHTS_FILE = "predictor.json", "predictor.safetensors"
WEIGHT, SEQ2SEQ_WEIGHT = 18.0, 4.0
"""The usual λ. A seq2seq model must keep to its source, and so bears less steering than open-ended text does."""


@dataclass(frozen=True)
class PredictorSettings:
    generator: str
    """The model that it was made for. It serves any other with the same vocabulary."""
    vocabulary: int
    """The width of that model's logits, which may be more than its tokenizer has tokens."""
    classes: tuple[str, ...]
    embedding_size: int
    hidden_size: int
    layers: int
    frozen: bool = False
    """Whether the embeddings stay as they are in training."""
    temperature: float = 1.0
    """Softens it when it steers. Sure of a class after one word, it would leave the rest unsteered."""
    reads_repeats: bool = True
    """If not, a token counts only the first time, so that steering gains nothing by saying a word again and again."""
    weight: float = WEIGHT
    """The λ that it steers with, unless the processor is given one."""


class Predictor(nn.Module):
    """It carries the generator's tokenizer, by which a model with another vocabulary is told apart."""

    def __init__(self, settings: PredictorSettings, tokenizer: PreTrainedTokenizerBase, dropout: float = 0.0) -> None:
        super().__init__()
        self.settings, self.tokenizer = settings, tokenizer
        self.embedding = nn.Embedding(settings.vocabulary, settings.embedding_size)
        self.embedding.requires_grad_(not settings.frozen)
        self.dropout = nn.Dropout(dropout)
        self.lstm = nn.LSTM(settings.embedding_size, settings.hidden_size, settings.layers, batch_first=True)
        self.head = nn.Linear(settings.hidden_size, len(settings.classes))
        self.special = nn.Buffer(torch.tensor(tokenizer.all_special_ids, dtype=torch.long), persistent=False)

    def forward(self, tokens: Tensor) -> Tensor:
        """The classes' log-probabilities after each token, as they steer. Shape: (texts, length, classes)."""
        return self.soften(self.logits(tokens))

    def logits(self, tokens: Tensor) -> Tensor:
        """What training fits. A token that is not read leaves them as they were."""
        read = self.reads(tokens)
        first_the_read = (~read).int().argsort(dim=1, stable=True)
        states = nn.functional.pad(self.lstm(self.embed(tokens.gather(1, first_the_read)))[0], (0, 0, 1, 0))
        return self.head(states).float().take_along_dim(read.cumsum(1)[..., None], dim=1)

    def soften(self, logits: Tensor) -> Tensor:
        """T·log softmax(logits / T). Where the class is in doubt, a token then weighs the same at any temperature."""
        return self.settings.temperature * (logits / self.settings.temperature).log_softmax(-1)

    def embed(self, tokens: Tensor) -> Tensor:
        return self.dropout(self.embedding(tokens.clamp_max(self.settings.vocabulary - 1)))

    def reads(self, tokens: Tensor) -> Tensor:
        """Which of each text's tokens it reads. Shape: (texts, length)."""
        read = self.knows(tokens)
        if self.settings.reads_repeats:
            return read
        ranked, places = tokens.sort(dim=1, stable=True)
        return read & read.scatter(1, places, ranked.diff(prepend=ranked[:, :1] - 1) != 0)

    def knows(self, tokens: Tensor) -> Tensor:
        """Padding, start and end tokens are no part of a text. Nor are tokens that the generator gained later."""
        return ~torch.isin(tokens, self.special) & (tokens < self.settings.vocabulary)

    def class_number(self, label: int | str | None) -> int:
        """A label is a class's name, or else its place among the classes."""
        classes = self.settings.classes
        require(label is not None, f"Set processor.label to the class to steer towards: {', '.join(classes)}.")
        named = not all(name.lstrip("-").isdecimal() for name in classes)  # Among numbers, a place would mislead.
        numbers = {str(place): place for place in range(len(classes)) if named}
        numbers |= {name: place for place, name in enumerate(classes)}
        name = json.dumps(label) if isinstance(label, bool) and str(label) not in classes else str(label)
        require(name in numbers, f"The predictor has no class '{label}'. {suggest(name, classes)}")
        return numbers[name]

    def require_vocabulary(self, tokenizer: PreTrainedTokenizerBase) -> None:
        """Refuse a tokenizer that numbers any of the predictor's tokens differently. It may have more."""
        require(
            self.tokenizer.get_vocab().items() <= tokenizer.get_vocab().items(),
            f"The predictor was made for the vocabulary of {self.settings.generator}, and this model has another. "
            "Train one for it, with experiment=fudge_predictor model.name=THIS_MODEL.",
        )

    def save(self, folder: Path, weights: bool = True) -> None:
        self.tokenizer.save_pretrained(folder)
        content = {"format_version": FORMAT_VERSION, **asdict(self.settings)}
        (folder / SETTINGS_FILE).write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")
        if weights:
            save_file({name: weight.cpu() for name, weight in self.state_dict().items()}, folder / WEIGHTS_FILE)


def holds_predictor(store: Store) -> bool:
    return Path(store.location, SETTINGS_FILE).is_file()


def load_predictor(name: str, dropout: float = 0.0) -> Predictor:
    """From a run, its `model` folder or one of its checkpoints, in eval mode."""
    require(Path(name).expanduser().exists(), f"There is no predictor at {name}: no such file or folder.")
    store = open_store(name)
    require(holds_predictor(store), f"{name} is no FUDGE predictor. Train one with experiment=fudge_predictor.")
    try:
        content = json.loads(Path(store.location, SETTINGS_FILE).read_bytes())
        check_format(content.pop("format_version"), Path(name))
        predictor = Predictor(PredictorSettings(**checked(PredictorSettings, content)), store.tokenizer(), dropout)
        if isinstance(store, CheckpointStore):
            predictor.load_state_dict(store.weights())
        else:
            predictor.load_state_dict(load_file(Path(store.location, WEIGHTS_FILE)))
    except (OSError, ValueError, LookupError, TypeError, RuntimeError, SafetensorError) as error:
        raise UserError(f"Cannot load the predictor {name}: {error}") from error
    return predictor.eval()
