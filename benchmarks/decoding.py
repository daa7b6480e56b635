"""The decoding rows, for any library that can load a model and answer a call."""

from collections.abc import Callable
from dataclasses import dataclass

from benchmarks import inputs
from benchmarks.harness import Bench, Cases, repeated
from benchmarks.inputs import Call

Writer = Callable[[Call], list[list[int]]]
"""From text to each prompt's new tokens, with the end token where one was written."""


@dataclass(frozen=True)
class Library:
    load: Callable[[Bench, str], Writer]

    def sampling(self, bench: Bench) -> Cases:
        write = self.load(bench, inputs.model(bench, inputs.GPT2))
        return {batch: repeated(write, calls) for batch, calls in inputs.sampling(bench).items()}

    def plans(self, bench: Bench) -> Cases:
        write = self.load(bench, inputs.warm_model(bench))
        return {"": repeated(lambda calls: [write(call)[0] for call in calls], inputs.plans(bench))}

    def beams(self, bench: Bench) -> Cases:
        return {"": repeated(self.load(bench, inputs.model(bench, inputs.T5)), inputs.beams(bench))}
