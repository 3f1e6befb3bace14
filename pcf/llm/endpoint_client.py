"""One chat completion from an OpenAI-compatible server: the key, the retries, the kinds of failure."""

import os
import time
import weakref
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

import httpx
from tenacity import (
    RetryCallState,
    Retrying,
    retry_if_exception_type,
    stop_after_attempt,
    wait_exponential,
    wait_random,
)

from greentilt.errors import InputError
from greentilt.pcf.llm.replies import Reply
from greentilt.pcf.llm.settings import LlmSettings

LONGEST_WAIT_S = 120.0


class Rejected(Exception):
    """The server will not take this request."""


class Unavailable(Exception):
    """The server did not answer this request, but might later."""

    def __init__(self, message: str, retry_after_s: float | None = None) -> None:
        super().__init__(message)
        self.retry_after_s = retry_after_s


class Throttled(Unavailable):
    """The server asks for fewer requests, which is never one row's fault."""


class EndpointClient:
    """Safe to call from several threads. Its errors never hold the key."""

    def __init__(self, settings: LlmSettings) -> None:
        self._settings = settings
        self._key = os.environ.get(settings.api_key_env, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError(f"The key in {settings.api_key_env} holds characters that no key has.")
        self._http = httpx.Client(
            headers={"Authorization": f"Bearer {self._key}"} if self._key else {},
            timeout=settings.timeout_s,
            limits=httpx.Limits(max_connections=settings.concurrency),
        )
        weakref.finalize(self, self._http.close)

    def complete(self, request: dict[str, Any]) -> Reply:
        retrying = Retrying(
            retry=retry_if_exception_type(Unavailable),
            stop=stop_after_attempt(self._settings.retries + 1),
            wait=_wait_s,
            reraise=True,
        )
        return retrying(self._post, request)

    def _post(self, request: dict[str, Any]) -> Reply:
        settings = self._settings
        try:
            response = self._http.post(f"{settings.base_url}/chat/completions", json=request)
        except httpx.RequestError as error:
            raise Unavailable(self._redact(f"{type(error).__name__}: {error}")[:300]) from None
        if response.is_success:
            return self._read(response)
        status = response.status_code
        if status == 401:  # the body often quotes part of the key
            state = "refused the key in" if self._key else "needs a key, and there is none in"
            raise InputError(f"{settings.base_url} {state} {settings.api_key_env} (HTTP 401). Set that variable.")
        message = f"HTTP {status}: {' '.join(self._redact(response.text).split())[:300]}"
        if status == 429:
            raise Throttled(message, _retry_after_s(response))
        if status in (408, 409) or response.is_server_error:
            raise Unavailable(message, _retry_after_s(response))
        raise Rejected(message)

    def _read(self, response: httpx.Response) -> Reply:
        try:
            choice = response.json()["choices"][0]
            finish = choice.get("finish_reason")
            if finish == "content_filter":
                return Reply("withheld by the endpoint's content filter", "error")
            text = choice["message"].get("content") or choice["message"].get("refusal") or ""
            text = self._redact(text.encode(errors="replace").decode())
        except (ValueError, LookupError, TypeError, AttributeError):
            raise Unavailable("the response is not a chat completion") from None
        if finish == "error":
            raise Unavailable("the server failed while writing the reply")
        return Reply(text, "length" if finish == "length" else "stop")

    def _redact(self, text: str) -> str:
        # Local servers take placeholders such as "x" or "1", and replacing those would corrupt replies.
        return text.replace(self._key, "[key]") if len(self._key) >= 8 else text


def _wait_s(state: RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    if isinstance(error, Unavailable) and error.retry_after_s is not None:
        return min(error.retry_after_s, LONGEST_WAIT_S)
    return (wait_exponential(multiplier=0.5, max=LONGEST_WAIT_S) + wait_random(0, 0.5))(state)


def _retry_after_s(response: httpx.Response) -> float | None:
    """The header is a number of seconds or a date."""
    header = response.headers.get("Retry-After", "")
    with suppress(ValueError):
        return max(0.0, float(header))
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(header).timestamp() - time.time())
    return None
