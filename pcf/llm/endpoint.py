"""Replies from an OpenAI-compatible endpoint."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from greentilt.errors import InputError, JobError
from greentilt.pcf.llm.endpoint_client import EndpointClient, Rejected, Throttled, Unavailable
from greentilt.pcf.llm.parse import parse_reply
from greentilt.pcf.llm.prompts import FOLLOW_UP, FOLLOW_UP_JSON, system_text
from greentilt.pcf.llm.replies import ANSWER_TOKENS, LABEL_LINE, Generator, Reply
from greentilt.pcf.llm.settings import LlmSettings

HARMLESS_PROMPT = 'Product: "ceramic mug"'
NUMBER_FORMAT = {
    "type": "json_schema",
    "json_schema": {
        "name": "footprint",
        "strict": True,
        "schema": {
            "type": "object",
            "properties": {"kg_co2e": {"type": ["number", "null"]}},
            "required": ["kg_co2e"],
            "additionalProperties": False,
        },
    },
}

Turns = list[tuple[str, str]]


class EndpointGenerator(Generator):
    """A chat server cannot continue a turn, so a reply without an answer gets a second question."""

    def __init__(self, settings: LlmSettings) -> None:
        self._settings = settings
        self._client = EndpointClient(settings)
        self._budget_name = "max_tokens"
        self._takes_temperature = True
        self._takes_schema = True

    def _ask(self, prompts: list[str]) -> list[Reply]:
        with ThreadPoolExecutor(self._settings.concurrency) as pool:
            return list(pool.map(self._ask_one, prompts))  # an error cancels the rows not yet sent

    def _ask_one(self, prompt: str) -> Reply:
        """A failure is the row's own only if it recurs after the server has answered a harmless prompt."""
        with suppress(Rejected, Unavailable):
            return self._converse(prompt)
        url = self._settings.base_url
        try:
            self._complete([("user", HARMLESS_PROMPT)], ANSWER_TOKENS)
        except Rejected as error:
            raise InputError(
                f"{url} rejects every request ({error}). Check estimate.llm.base_url and estimate.llm.model."
            ) from None
        except Unavailable as error:
            raise JobError(f"{url} is not answering ({error}). Run again when it is back.") from None
        try:
            return self._converse(prompt)
        except Throttled as error:
            raise JobError(f"{url} keeps limiting requests ({error}). Lower estimate.llm.concurrency.") from None
        except (Rejected, Unavailable) as error:
            return Reply(str(error), "error")

    def _converse(self, prompt: str) -> Reply:
        settings = self._settings
        reasoning_tokens = settings.reasoning_tokens if settings.answer == "reasoning" else 0
        first = self._complete([("user", prompt)], reasoning_tokens + ANSWER_TOKENS)
        if parse_reply(*first).cause not in ("cut off", "no answer", "unreadable"):
            return first
        final = self._follow_up([("user", prompt), ("assistant", first.text or "...")])
        if final.finish == "error":
            return final
        # The label comes last in any case, so that a figure quoted in the first reply is never the answer.
        return Reply(f"{first.text}{LABEL_LINE} {_json_amount(final.text)}", final.finish)

    def _follow_up(self, turns: Turns) -> Reply:
        if self._takes_schema:
            with suppress(Rejected, Unavailable):
                request = [*turns, ("user", FOLLOW_UP_JSON)]
                return self._complete(request, ANSWER_TOKENS, response_format=NUMBER_FORMAT)
        reply = self._complete([*turns, ("user", FOLLOW_UP)], ANSWER_TOKENS)
        self._takes_schema = False
        return reply

    def _complete(self, turns: Turns, tokens: int, **options: Any) -> Reply:
        """Ask, and give way on the parameters that some models refuse by name."""
        messages = [("system", system_text(self._settings)), *turns]
        request = {
            "model": self._settings.model,
            "messages": [{"role": role, "content": content} for role, content in messages],
            self._budget_name: tokens,
            **({"temperature": 0} if self._takes_temperature else {}),
            **options,
        }
        try:
            return self._client.complete(request)
        except Rejected as error:
            if not re.search("unsupported|not support", str(error), re.IGNORECASE):
                raise
            if "max_tokens" in request and "max_completion_tokens" in str(error):
                self._budget_name = "max_completion_tokens"
            elif "temperature" in request and "temperature" in str(error):
                self._takes_temperature = False
            else:
                raise
        return self._complete(turns, tokens, **options)


def _json_amount(text: str) -> str:
    """The amount in a JSON answer, as text for the parser. Any other answer is left as it is."""
    try:
        kg_co2e = json.loads(text.strip().strip("`").removeprefix("json"))["kg_co2e"]
    except (ValueError, LookupError, TypeError):
        return text
    return "unknown" if kg_co2e is None else str(kg_co2e)
