"""The keys of `decoding.*` and `rollout.*`."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from lmrl.errors import require
from lmrl.schema import checked

MOST_BEAMS = 1024
"""A prompt's beams share one batch, so no token budget can bound their memory."""


@dataclass(frozen=True)
class Decoding:
    """How tokens are chosen. The defaults draw from the model's own distribution, untouched."""

    temperature: float = 1.0
    """0 is greedy."""
    top_k: int | None = None
    top_p: float | None = None
    num_samples: int = 1
    """Completions for each prompt. Under beam search, the best so many."""
    num_beams: int = 1
    length_penalty: float = 1.0
    early_stopping: bool | Literal["never"] = False
    max_new_tokens: int = 200
    min_new_tokens: int = 0
    no_repeat_ngram_size: int = 0
    repetition_penalty: float = 1.0
    stop: str | tuple[str, ...] = ()
    """A completion ends before the first of these strings."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "stop", (self.stop,) if isinstance(self.stop, str) else tuple(self.stop))
        for name in ("num_samples", "num_beams", "max_new_tokens", "repetition_penalty"):
            require(getattr(self, name) > 0, f"{name} must be above 0, not {getattr(self, name)}.")
        for name in ("temperature", "top_k", "min_new_tokens", "no_repeat_ngram_size"):
            require((getattr(self, name) or 0) >= 0, f"{name} must be 0 or more, not {getattr(self, name)}.")
        require(self.top_p is None or 0 < self.top_p <= 1, f"top_p must be above 0 and at most 1, not {self.top_p}.")
        require(self.num_beams <= MOST_BEAMS, f"num_beams must be at most {MOST_BEAMS}, not {self.num_beams}.")
        require(abs(self.length_penalty) <= 10, f"length_penalty must be from -10 to 10, not {self.length_penalty}.")
        require(all(self.stop), "stop must not hold an empty string.")
        require(self.min_new_tokens <= self.max_new_tokens, "min_new_tokens must not be above max_new_tokens.")
        if self.num_beams > 1:
            require(self.greedy, "Beam search does not sample: set temperature=0 or num_beams=1.")
            require(self.num_samples <= self.num_beams, "num_samples must not be above num_beams.")

    @property
    def greedy(self) -> bool:
        return self.temperature == 0

    @property
    def nucleus(self) -> float | None:
        """top_p, where it cuts anything."""
        return self.top_p if self.top_p != 1 else None

    def updated(self, **options: Any) -> "Decoding":
        """These settings as defaults, under the caller's own. None leaves a setting as it is.

        A default gives way where it would defeat what the caller asked for: beams switch sampling off, and a key
        that only sampling reads switches it on.
        """
        given = checked(Decoding, {name: value for name, value in options.items() if value is not None})
        implied: dict[str, Any] = {}
        several = given.get("num_samples", 1) > given.get("num_beams", self.num_beams)
        if given.get("num_beams", 1) > 1:
            implied |= {"temperature": 0.0, "num_samples": min(self.num_samples, given["num_beams"])}
        elif given.get("temperature", several or given.keys() & {"top_k", "top_p"}):
            implied |= {"num_beams": 1, "temperature": self.temperature or 1.0}
        if "max_new_tokens" in given:
            implied["min_new_tokens"] = min(self.min_new_tokens, given["max_new_tokens"])
        if "min_new_tokens" in given:
            implied["max_new_tokens"] = max(self.max_new_tokens, given["min_new_tokens"])
        return replace(self, **implied | given)
