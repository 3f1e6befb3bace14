"""Prompts as tokens, for the engines that run in this process."""

from collections.abc import Sequence
from typing import Any

from jinja2 import TemplateError

from greentilt.errors import InputError
from greentilt.pcf.llm.prompts import system_text
from greentilt.pcf.llm.replies import ANSWER_TOKENS, LABEL, LABEL_LINE, REASONING_OPENING, Reply
from greentilt.pcf.llm.settings import LlmSettings

_PLACEHOLDER = "\x00prompt\x00"


class ChatTokens:
    """The model's chat template, cut into a `prefix` that every prompt shares and each prompt's own rest."""

    def __init__(self, tokenizer: Any, settings: LlmSettings) -> None:
        if not tokenizer.chat_template:
            raise InputError(f"{settings.model} has no chat template. Set estimate.llm.model to an instruct model.")
        self.tokenizer = tokenizer
        head, tail = _render(tokenizer, system_text(settings)).split(_PLACEHOLDER)
        self.prefix = self._encode(head)
        self.first_words = REASONING_OPENING if settings.answer == "reasoning" else LABEL
        self._tail = self._encode(tail + self.first_words)
        self._label_line = self._encode(LABEL_LINE)
        self.reasoning_tokens = settings.reasoning_budget
        self.reply_tokens = self.reasoning_tokens + len(self._label_line) + ANSWER_TOKENS

    def rest(self, prompt: str) -> list[int]:
        """What follows the prefix, up to where the model starts to write."""
        return self._encode(prompt, split_special_tokens=True) + self._tail

    def fits(self, rest: list[int], context_tokens: int) -> bool:
        return len(self.prefix) + len(rest) + self.reply_tokens <= context_tokens

    def missing_label(self, reasoning: Sequence[int]) -> list[int]:
        """The tokens that make the reasoning end in the answer's label."""
        return [] if self.decode(reasoning).endswith(LABEL_LINE) else self._label_line

    def decode_answer(self, answer: Sequence[int]) -> str:
        """Decoded after the label, as some tokenizers drop a text's leading space."""
        return self.decode([*self._label_line, *answer]).partition(LABEL)[2]

    def reply(self, reasoning: Sequence[int], answer: Sequence[int], cut_off: bool) -> Reply:
        text = self.first_words + self.decode(reasoning) + self.decode_answer(answer)
        return Reply(text.strip(), "length" if cut_off else "stop")

    def decode(self, tokens: Sequence[int]) -> str:
        return self.tokenizer.decode(list(tokens), skip_special_tokens=True)

    def _encode(self, text: str, **options: bool) -> list[int]:
        return self.tokenizer.encode(text, add_special_tokens=False, verbose=False, **options)


def _render(tokenizer: Any, system: str) -> str:
    options = {"tokenize": False, "add_generation_prompt": True, "enable_thinking": False}
    try:
        turns = [{"role": "system", "content": system}, {"role": "user", "content": _PLACEHOLDER}]
        return tokenizer.apply_chat_template(turns, **options)
    except TemplateError:  # some templates have no system role
        turns = [{"role": "user", "content": f"{system}\n\n{_PLACEHOLDER}"}]
        return tokenizer.apply_chat_template(turns, **options)
