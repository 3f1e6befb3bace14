"""Greedy decoding with vLLM: one call for the reasoning and one for the answer, over a cached prefix."""

import os
from multiprocessing.util import Finalize
from typing import Any

from greentilt.errors import JobError
from greentilt.pcf.llm.chat import ChatTokens
from greentilt.pcf.llm.replies import (
    ANSWER_ENDINGS,
    ANSWER_OPENINGS,
    ANSWER_TOKENS,
    LABEL_LINE,
    PROMPT_TOO_LONG,
    Generator,
    Reply,
)
from greentilt.pcf.llm.settings import LlmSettings

ANSWER_PATTERN = rf"({'|'.join(ANSWER_OPENINGS)})(.|\n)*"
PROMPT_TOKENS = 1536  # several times a usual prompt; the model's whole context would waste memory


class VllmGenerator(Generator):
    """Hands whole shards of prompts to one vLLM engine."""

    def __init__(self, settings: LlmSettings) -> None:
        os.environ.setdefault("VLLM_NO_USAGE_STATS", "1")
        from vllm import LLM

        arguments: dict[str, Any] = {
            "enable_prefix_caching": True,
            "max_model_len": PROMPT_TOKENS + settings.reasoning_tokens,
            "generation_config": "vllm",
        }
        try:
            self._engine = LLM(settings.model, revision=settings.revision, **arguments | settings.vllm)
        except Exception as error:
            raise JobError(
                f"vLLM could not start {settings.model!r}: {error}. Check estimate.llm.model and estimate.llm.vllm."
            ) from error
        # At exit, multiprocessing waits for the engine's process, possibly before vLLM tells it to stop.
        Finalize(self, self._engine.llm_engine.engine_core.shutdown, exitpriority=0)
        self._chat = ChatTokens(self._engine.get_tokenizer(), settings)
        self._context_tokens = self._engine.llm_engine.model_config.max_model_len

    def _ask(self, prompts: list[str]) -> list[Reply]:
        chat = self._chat
        rests = enumerate(map(chat.rest, prompts))
        fitting = {row: chat.prefix + rest for row, rest in rests if chat.fits(rest, self._context_tokens)}
        replies = dict(zip(fitting, self._reason_and_answer(list(fitting.values())), strict=True))
        return [replies.get(row, PROMPT_TOO_LONG) for row in range(len(prompts))]

    def _reason_and_answer(self, prompts: list[list[int]]) -> list[Reply]:
        from vllm.sampling_params import StructuredOutputsParams

        chat = self._chat
        reasonings: list[list[int]] = [[] for _ in prompts]
        if chat.reasoning_tokens:
            drafts = self._complete(prompts, max_tokens=chat.reasoning_tokens, stop=[LABEL_LINE])
            reasonings = [tokens + chat.missing_label(tokens) for tokens in map(_written_tokens, drafts)]
        answers = self._complete(
            [prompt + reasoning for prompt, reasoning in zip(prompts, reasonings, strict=True)],
            max_tokens=ANSWER_TOKENS,
            stop=list(ANSWER_ENDINGS),
            structured_outputs=StructuredOutputsParams(regex=ANSWER_PATTERN),
        )
        return [
            chat.reply(reasoning, answer.token_ids, cut_off=answer.finish_reason == "length")
            for reasoning, answer in zip(reasonings, answers, strict=True)
        ]

    def _complete(self, prompts: list[list[int]], **options: Any) -> list[Any]:
        from vllm import SamplingParams

        requests = [{"prompt_token_ids": tokens} for tokens in prompts]
        try:
            results = self._engine.generate(requests, SamplingParams(temperature=0, **options), use_tqdm=False)
        except Exception as error:
            raise JobError(f"The vLLM engine failed: {error}") from error
        completions = [result.outputs[0] for result in results]
        if any(completion.finish_reason not in ("stop", "length") for completion in completions):
            raise JobError("The vLLM engine gave up on a request. Its log says why.")
        return completions


def _written_tokens(completion: Any) -> list[int]:
    """The completion without the token that ends the turn, so that the turn can go on."""
    ended_turn = completion.finish_reason == "stop" and not isinstance(completion.stop_reason, str)
    return list(completion.token_ids[:-1] if ended_turn else completion.token_ids)
