"""Replies from an OpenAI-compatible endpoint. The `openai` SDK does the retries and the timeouts."""

import json
import os
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import openai

from greentilt.errors import InputError, JobError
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


class RequestFailed(Exception):
    """Stands in for the SDK's errors, which may quote the key. `status` is 0 if there was no HTTP error."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.is_throttled = status == 429
        self.is_rejected = 0 < status < 500 and status not in (408, 409, 429)


class EndpointGenerator(Generator):
    """Asks `concurrency` prompts at a time. Neither its replies nor its errors ever hold the key."""

    def __init__(self, settings: LlmSettings) -> None:
        self._settings = settings
        self._key = os.environ.get(settings.api_key_env, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError(f"The key in {settings.api_key_env} holds characters that no key has.")
        self._client = openai.OpenAI(
            base_url=settings.base_url,
            api_key="unused",  # Each request sets its own header, so the SDK must not look for OPENAI_API_KEY.
            timeout=settings.timeout_s,
            max_retries=settings.retries,
            http_client=openai.DefaultHttpxClient(follow_redirects=False),
        )
        self._limit_parameter = "max_tokens"
        self._accepts_temperature = True
        self._accepts_schema = True

    def _ask(self, prompts: list[str]) -> list[Reply]:
        with ThreadPoolExecutor(self._settings.concurrency) as pool:
            return list(pool.map(self._ask_one, prompts))  # An error cancels the rows not yet sent.

    def _ask_one(self, prompt: str) -> Reply:
        """A failure counts as this row's only if it happens again after the server has answered a harmless prompt."""
        with suppress(RequestFailed):
            return self._converse(prompt)
        url = self._settings.base_url
        try:
            self._complete([HARMLESS_PROMPT], ANSWER_TOKENS)
        except RequestFailed as error:
            if error.is_rejected:
                raise InputError(
                    f"{url} rejects every request ({error}). Check estimate.llm.base_url and estimate.llm.model."
                ) from None
            raise JobError(f"{url} is not answering ({error}). Run again when it is back.") from None
        try:
            return self._converse(prompt)
        except RequestFailed as error:
            if error.is_throttled:
                raise JobError(f"{url} keeps limiting requests ({error}). Lower estimate.llm.concurrency.") from None
            return Reply(str(error), "error")

    def _converse(self, prompt: str) -> Reply:
        """A chat server cannot continue its own turn, so a reply without an answer gets a second question."""
        first = self._complete([prompt], self._settings.reasoning_budget + ANSWER_TOKENS)
        if parse_reply(first.text, first.finish).cause not in ("cut off", "no answer", "unreadable"):
            return first
        final = self._follow_up([prompt, first.text or "..."])
        if final.finish == "error":
            return final
        # The label always comes last, so that a figure quoted in the first reply is never read as the answer.
        return Reply(f"{first.text}{LABEL_LINE} {_json_amount(final.text)}", final.finish)

    def _follow_up(self, turns: list[str]) -> Reply:
        """Ask for the number alone, as JSON if the server accepts a schema."""
        if self._accepts_schema:
            with suppress(RequestFailed):
                return self._complete([*turns, FOLLOW_UP_JSON], ANSWER_TOKENS, response_format=NUMBER_FORMAT)
        reply = self._complete([*turns, FOLLOW_UP], ANSWER_TOKENS)
        self._accepts_schema = False
        return reply

    def _complete(self, turns: list[str], max_tokens: int, **options: Any) -> Reply:
        """Continue a chat whose turns alternate between user and model. Drop parameters that the model refuses."""
        roles = ["system", "user", "assistant", "user"]
        texts = [system_text(self._settings), *turns]
        messages = [{"role": role, "content": text} for role, text in zip(roles, texts, strict=False)]
        request = {"model": self._settings.model, "messages": messages, self._limit_parameter: max_tokens, **options}
        if self._accepts_temperature:
            request["temperature"] = 0
        try:
            return self._send(request)
        except RequestFailed as error:
            if not (error.is_rejected and re.search("unsupported|not support", str(error), re.IGNORECASE)):
                raise
            if "max_tokens" in request and "max_completion_tokens" in str(error):
                self._limit_parameter = "max_completion_tokens"
            elif "temperature" in request and "temperature" in str(error):
                self._accepts_temperature = False
            else:
                raise
        return self._complete(turns, max_tokens, **options)

    def _send(self, request: dict[str, Any]) -> Reply:
        # The server may not be OpenAI's, so it is not told the OpenAI account that the environment names.
        headers: dict[str, Any] = {"OpenAI-Organization": openai.omit, "OpenAI-Project": openai.omit}
        headers["Authorization"] = f"Bearer {self._key}" if self._key else openai.omit
        try:
            choice = self._client.chat.completions.create(**request, extra_headers=headers).choices[0]
            if choice.finish_reason == "content_filter":
                return Reply("withheld by the endpoint's content filter", "error")
            text = choice.message.content or choice.message.refusal or ""
            text = self._redact(text.encode(errors="replace").decode())
        except openai.AuthenticationError:  # Its body often quotes a part of the key.
            settings = self._settings
            state = "refused the key in" if self._key else "needs a key, and there is none in"
            message = f"{settings.base_url} {state} {settings.api_key_env} (HTTP 401). Set that variable."
            raise InputError(message) from None
        except openai.APIStatusError as error:
            body = " ".join(self._redact(error.response.text).split())
            raise RequestFailed(f"HTTP {error.status_code}: {body[:300]}", error.status_code) from None
        except openai.APIConnectionError as error:
            raise RequestFailed(self._redact(repr(error.__cause__ or error))[:300]) from None
        except openai.APIError, ValueError, LookupError, TypeError, AttributeError:
            raise RequestFailed("the response is not a chat completion") from None
        if choice.finish_reason == "error":
            raise RequestFailed("the server failed while writing the reply")
        return Reply(text, "length" if choice.finish_reason == "length" else "stop")

    def _redact(self, text: str) -> str:
        # Local servers take placeholders such as "x" or "1", and replacing those would corrupt replies.
        return text.replace(self._key, "[key]") if len(self._key) >= 8 else text


def _json_amount(text: str) -> str:
    """The amount in a JSON answer, as text for the parser. Any other answer is left as it is."""
    try:
        kg_co2e = json.loads(text.strip().strip("`").removeprefix("json"))["kg_co2e"]
    except ValueError, LookupError, TypeError:
        return text
    return "unknown" if kg_co2e is None else str(kg_co2e)
