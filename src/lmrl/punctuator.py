"""A classifier ready to punctuate: what `lmrl.load` returns for one, and what `lmrl.punctuate` runs."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from io import StringIO
from itertools import islice, tee
from os import PathLike, fspath

import torch

from lmrl.errors import require
from lmrl.models.linear import pack_for_life
from lmrl.models.pieces import Window
from lmrl.models.placing import usable_device
from lmrl.models.punctuation import MarkClassifier
from lmrl.models.punctuation_spec import EncoderSpec
from lmrl.text.marks import ends_sentence
from lmrl.text.prose import split_words
from lmrl.text.restoring import Marked, restore, takes_mark

_POOL = 512
"""Windows that are sorted by length together. It bounds how far reading runs ahead of writing."""


@dataclass
class Punctuated:
    """A text with its marks. A word that already had one keeps its label, with a probability of None."""

    text: str
    words: list[str] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    probabilities: list[float | None] = field(default_factory=list)


class Punctuator:
    """Adds marks and capitals, and changes nothing else. On a CPU it holds a second, packed copy of its weights."""

    def __init__(self, classifier: MarkClassifier) -> None:
        self.classifier = classifier
        self._any = range(len(classifier.labels))
        self._final = [number for number, label in enumerate(classifier.labels) if ends_sentence(label)]
        pack_for_life(classifier.model.eval(), self)

    def punctuate(self, texts: str | Iterable[str], *, capitalize: bool = True) -> list[str]:
        """One text out for each text in. Each line of a text is read on its own, and ends with a sentence mark."""
        return [result.text for result in self.stream(texts, capitalize=capitalize)]

    def stream(
        self, texts: str | Iterable[str], *, capitalize: bool = True, details: bool = False
    ) -> Iterator[Punctuated]:
        """The same, as the texts are ready, and in flat memory. `details` adds each word's label and probability."""
        to_read, to_write = tee(map(_lines, [texts] if isinstance(texts, str) else texts))
        chances = self._chances(line for lines in to_read for line in lines)
        for lines in to_write:
            result, text = Punctuated(""), StringIO(newline="")
            for number, line in enumerate(lines):
                start = text.write("\n" if number else "") and text.tell()
                text.writelines(restore(self._marked(line, chances, result if details else None), capitalize))
                if text.tell() == start:  # It has no words.
                    text.write(line)
            result.text = text.getvalue()
            yield result

    def _marked(self, line: str, chances: Iterator[list[float]], details: Punctuated | None) -> Iterator[Marked]:
        for word, own in zip(split_words(line), chances, strict=False):
            if takes_mark(word):
                best = max(self._any if word.following else self._final, key=own.__getitem__)
                label, probability = self.classifier.labels[best], own[best]
            else:
                label, probability = word.label, None
            if details:
                details.words.append(word.text)
                details.labels.append(label)
                details.probabilities.append(probability)
            yield Marked(word, label)

    def _chances(self, lines: Iterable[str]) -> Iterator[list[float]]:
        """For each word of each line, the probability of each label."""
        windows = (window for line in lines for window in self._windows(line))
        while pool := list(islice(windows, _POOL)):
            with torch.inference_mode():
                rows = self.classifier.sorted_logits(pool).softmax(1).tolist()
            yield from rows

    def _windows(self, line: str) -> Iterator[Window]:
        return self.classifier.windowing.overlapping(self.classifier.pieces(word.text for word in split_words(line)))


def load_punctuator(
    name: str | PathLike[str], device: str | None = None, *, window: int | None = None, context: int | None = None
) -> Punctuator:
    """A run of punctuation, its model or a checkpoint, on a GPU if there is one."""
    spec = EncoderSpec(fspath(name), window=window, context=context)
    place = usable_device(device)
    classifier = spec.load(spec.require_trained())
    classifier.model.to(place)
    return Punctuator(classifier)


def _lines(text: str) -> list[str]:
    require(isinstance(text, str), f"A text to punctuate must be a string, not {text!r:.60}.")
    return text.split("\n")
