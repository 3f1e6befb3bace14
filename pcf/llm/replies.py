"""What a reply looks like, whichever engine writes it."""

from abc import ABC, abstractmethod
from typing import Literal, NamedTuple

# Written for a local model: left to itself, a small one answers first and reasons afterwards.
REASONING_OPENING = "The product is"
LABEL = "PCF:"
LABEL_LINE = "\n" + LABEL

# A local engine must open the answer in one of these ways, and is free from there to the line's end.
# Forcing digits throughout would turn a refusal, "-5", "10-20" or "500 g" into a plausible wrong number.
ANSWER_OPENINGS = (
    *(f" {sign}{digit}" for sign in ("", "~", "-") for digit in range(10)),
    *(" unknown", " Unknown", " N/A", " Sorry", " Unable", " I can", " I do", " I'm"),
)
ANSWER_ENDINGS = ("\n", ". ", ", ", ")")
ANSWER_TOKENS = 24


class Reply(NamedTuple):
    """`finish` is `length` if the answer was cut off. After an `error`, `text` says what went wrong."""

    text: str
    finish: Literal["stop", "length", "error"]


PROMPT_TOO_LONG = Reply("the prompt and its token budget exceed the model's context", "error")


class Generator(ABC):
    """A long-lived engine. A row's fault is an `error` reply; the engine's own fault raises."""

    def generate(self, prompts: list[str]) -> list[Reply]:
        """One greedy reply per prompt, in order. Each distinct prompt is asked once."""
        distinct = list(dict.fromkeys(prompts))
        replies = dict(zip(distinct, self._ask(distinct) if distinct else [], strict=True))
        return [replies[prompt] for prompt in prompts]

    @abstractmethod
    def _ask(self, prompts: list[str]) -> list[Reply]: ...
