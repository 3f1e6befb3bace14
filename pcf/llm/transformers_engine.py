"""Greedy decoding with transformers. A finished sequence hands its slot to the next prompt at once."""

from collections.abc import Generator as Coroutine
from typing import Any

import torch
from torch import Tensor
from transformers import AutoModelForCausalLM, AutoTokenizer
from transformers.utils import logging

from greentilt.errors import InputError, JobError
from greentilt.pcf.llm.chat import ChatTokens
from greentilt.pcf.llm.replies import (
    ANSWER_ENDINGS,
    ANSWER_OPENINGS,
    ANSWER_TOKENS,
    PROMPT_TOO_LONG,
    Generator,
    Reply,
)
from greentilt.pcf.llm.settings import LlmSettings
from greentilt.pcf.llm.slots import build_slots

# Is sent the logits of the next token, yields the token to add, and returns the reply.
Writer = Coroutine[int, Tensor, Reply]


class TransformersGenerator(Generator):
    """Decodes `batch_size` prompts at a time in this process."""

    def __init__(self, settings: LlmSettings) -> None:
        tokenizer, model = load_model(settings)
        self._settings = settings
        self._chat = ChatTokens(tokenizer, settings)
        self._openings = OpeningTokens(self._chat)
        self._context_tokens = getattr(model.config, "max_position_embeddings", tokenizer.model_max_length)
        ends = model.generation_config.eos_token_id
        self._ends = {tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])}
        with torch.inference_mode():
            self._slots = build_slots(model, self._chat.prefix)

    @torch.inference_mode()
    def _ask(self, prompts: list[str]) -> list[Reply]:
        rests = enumerate(map(self._chat.rest, prompts))
        fitting = {row: rest for row, rest in rests if self._chat.fits(rest, self._context_tokens)}
        try:
            replies = self._decode(fitting) if fitting else {}
        except torch.OutOfMemoryError as error:
            raise JobError("The GPU ran out of memory. Lower estimate.llm.batch_size.") from error
        finally:
            self._slots.reserve(0, 0)
        return [replies.get(row, PROMPT_TOO_LONG) for row in range(len(prompts))]

    def _decode(self, rests: dict[int, list[int]]) -> dict[int, Reply]:
        count = min(self._settings.batch_size, len(rests))
        self._slots.reserve(count, max(map(len, rests.values())) + self._chat.reply_tokens)
        waiting = iter(rests)
        writers: dict[int, tuple[int, Writer]] = {}
        tokens: dict[int, int] = {}
        replies: dict[int, Reply] = {}
        while len(replies) < len(rests):
            free = [slot for slot in range(count) if slot not in writers]
            for slot, row in zip(free, waiting, strict=False):
                writer = self._write(self._slots.start(slot, rests[row]))
                writers[slot], tokens[slot] = (row, writer), next(writer)
            stepped = self._slots.step(list(tokens), list(tokens.values()))
            for slot, logits in zip(list(tokens), stepped, strict=True):
                row, writer = writers[slot]
                try:
                    tokens[slot] = writer.send(logits)
                except StopIteration as finished:
                    replies[row] = finished.value
                    del writers[slot], tokens[slot]
        return replies

    def _write(self, logits: Tensor) -> Writer:
        """Free reasoning within the budget, the label, then an answer that must open as a number."""
        chat = self._chat
        reasoning: list[int] = []
        if chat.reasoning_tokens:
            while len(reasoning) < chat.reasoning_tokens and chat.missing_label(reasoning):
                token = int(logits.argmax())
                if token in self._ends:
                    break
                reasoning.append(token)
                logits = yield token
            for token in chat.missing_label(reasoning):
                reasoning.append(token)
                logits = yield token
        answer = [self._openings.choose("", logits)]
        while len(answer) < ANSWER_TOKENS:
            logits = yield answer[-1]
            answer.append(self._openings.choose(chat.decode_answer(answer), logits))
            if answer[-1] in self._ends or any(end in chat.decode_answer(answer) for end in ANSWER_ENDINGS):
                return chat.reply(reasoning, answer, cut_off=False)
        return chat.reply(reasoning, answer, cut_off=True)


class OpeningTokens:
    """Keeps an answer on the way to one of `ANSWER_OPENINGS`."""

    def __init__(self, chat: ChatTokens) -> None:
        self._texts = [chat.decode_answer([token]) for token in range(len(chat.tokenizer))]
        self._begun = {opening[:end] for opening in ANSWER_OPENINGS for end in range(len(opening))}
        self._allowed: dict[str, list[int]] = {}

    def choose(self, answer: str, logits: Tensor) -> int:
        """The likeliest token that may follow the answer so far."""
        if answer not in self._begun:
            return int(logits.argmax())
        if answer not in self._allowed:
            self._allowed[answer] = [
                token
                for token, text in enumerate(self._texts)
                if text and (answer + text in self._begun or (answer + text).startswith(ANSWER_OPENINGS))
            ]
        allowed = self._allowed[answer]
        return allowed[int(logits[allowed].argmax())]


def load_model(settings: LlmSettings) -> tuple[Any, Any]:
    """The tokenizer and the model: on the GPU if there is one, else in float32, which suits every CPU."""
    logging.disable_progress_bar()
    on_gpu = torch.cuda.is_available()
    try:
        tokenizer = AutoTokenizer.from_pretrained(settings.model, revision=settings.revision)
        model: Any = AutoModelForCausalLM.from_pretrained(
            settings.model,
            revision=settings.revision,
            dtype="auto" if on_gpu else torch.float32,
            use_safetensors=True,
        )
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot load the language model {settings.model!r}: {str(error).partition(chr(10))[0]} "
            "Set estimate.llm.model to a Hugging Face name or a folder with safetensors weights."
        ) from error
    return tokenizer, model.to("cuda" if on_gpu else "cpu").eval()
