"""The client against a server on this machine that injects faults."""

import json
import threading
import time
import traceback
from contextlib import suppress
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from greentilt.errors import InputError, JobError
from greentilt.pcf.llm.generators import build_generator
from greentilt.pcf.llm.parse import parse_reply
from greentilt.pcf.llm.settings import LlmSettings

KEY = "sk-test-0123456789"
AT_ONCE = {"Retry-After": "0.001"}


def says(text, finish="stop"):
    return 200, json.dumps({"choices": [{"message": {"content": text}, "finish_reason": finish}]}), {}


def prompt_of(request):
    return request["messages"][1]["content"]


def echo(request):
    return says(f"PCF: {prompt_of(request) if prompt_of(request).isdigit() else 1} kg CO2e")


def amounts(replies):
    return [parsed.cause or parsed.kg_co2e for parsed in (parse_reply(*reply) for reply in replies)]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.seen.append(request | {"path": self.path, "headers": self.headers})
        status, body, headers = self.server.respond(request)
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen = []
        threading.Thread(target=server.serve_forever, args=(0.005,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def ask(server, monkeypatch):
    monkeypatch.setenv("TEST_LLM_KEY", KEY + "\n")

    def ask(respond, prompts, **values):
        server.respond = respond
        url = f"http://127.0.0.1:{server.server_port}/v1/"
        values = {"base_url": url, "api_key_env": "TEST_LLM_KEY", "retries": 1, "concurrency": 2} | values
        return build_generator(LlmSettings(**values)).generate(prompts)

    return ask


def test_distinct_prompts_are_asked_once_and_answered_in_order(ask, server):
    assert amounts(ask(echo, ["3", "2", "3", "5"])) == [3, 2, 3, 5]
    assert len(server.seen) == 3
    assert {(seen["path"], seen["headers"]["Authorization"], seen["temperature"]) for seen in server.seen} == {
        ("/v1/chat/completions", f"Bearer {KEY}", 0)
    }


def test_concurrency_is_used_and_bounded(ask):
    together, room = threading.Barrier(3, timeout=10), threading.Semaphore(3)

    def respond(request):
        if not room.acquire(blocking=False):
            return 401, "", {}
        together.wait()
        time.sleep(0.02)
        room.release()
        return echo(request)

    assert amounts(ask(respond, list("123456789"), concurrency=3)) == list(range(1, 10))


@pytest.mark.parametrize(
    ("fault", "least_wait_s"),
    [
        (lambda: (429, "", {"Retry-After": "1.1"}), 1.1),
        (lambda: (503, "", {"Retry-After": formatdate(time.time() + 2.2, usegmt=True)}), 1.1),
        (lambda: (500, "", {"Retry-After": "soon"}), 0.375),  # the SDK waits 0.5 s, less up to a quarter
    ],
)
def test_a_passing_fault_is_waited_out(ask, server, fault, least_wait_s):
    times = []

    def respond(request):
        times.append(time.monotonic())
        return fault() if len(times) == 1 else echo(request)

    assert amounts(ask(respond, ["4"])) == [4]
    assert len(times) == 2
    assert times[1] - times[0] >= least_wait_s


@pytest.mark.parametrize(
    "fault",
    [
        (400, f"too long for {KEY}", {}),
        (403, "flagged", {}),
        (500, "", {}),
        (200, "<html>", {}),
        (200, '{"choices": [null]}', {}),
        (200, "<html>", {"Content-Type": "application/json"}),
        says("PCF: 2", "error"),
        says(["not text"]),
        says(None, "content_filter"),
    ],
)
def test_one_rows_fault_does_not_fail_the_batch(ask, fault):
    replies = ask(lambda request: fault if prompt_of(request) == "2" else echo(request), list("123"), retries=0)
    assert amounts(replies) == [1, "generator error", 3]
    assert KEY not in str(replies)


def test_a_slow_row_times_out_alone(ask):
    def respond(request):
        time.sleep(0.8 if prompt_of(request) == "2" else 0)
        return echo(request)

    assert amounts(ask(respond, list("12"), retries=0, timeout_s=0.4)) == [1, "generator error"]


@pytest.mark.parametrize(
    ("status", "error", "message"),
    [
        (401, InputError, "refused the key in TEST_LLM_KEY"),
        (400, InputError, "rejects every request"),
        (404, InputError, "estimate.llm.model"),
        (429, JobError, "HTTP 429"),
        (500, JobError, "not answering"),
    ],
)
def test_the_servers_own_fault_stops_the_batch_early(ask, server, status, error, message):
    with pytest.raises(error, match=message) as caught:
        ask(lambda _: (status, f"no, {KEY}", AT_ONCE), [str(number) for number in range(200)])
    assert KEY not in "".join(traceback.format_exception(caught.value))
    assert len(server.seen) < 40


def test_a_throttled_row_is_never_stored_as_an_error(ask):
    with pytest.raises(JobError, match="concurrency"):
        ask(lambda request: (429, "", AT_ONCE) if prompt_of(request) == "2" else echo(request), list("12"))


def test_a_server_that_is_gone(ask, server):
    server.shutdown()
    server.server_close()
    with pytest.raises(JobError, match="ConnectError"):
        ask(echo, ["1"], retries=0)


@pytest.mark.parametrize("key", ["", KEY])
def test_only_the_named_key_reaches_the_server(ask, server, monkeypatch, key):
    monkeypatch.setenv("TEST_LLM_KEY", key)
    for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, "another-account")
    assert amounts(ask(echo, ["4"])) == [4]
    headers = server.seen[0]["headers"]
    assert headers["Authorization"] == (f"Bearer {key}" if key else None)
    assert "another-account" not in str(headers)


def test_the_key_is_in_no_reply_and_no_log(ask, caplog):
    caplog.set_level("DEBUG")
    replies = ask(lambda request: (400, KEY, {}) if prompt_of(request) == "2" else says(f"{KEY}\nPCF: 1"), list("12"))
    assert amounts(replies) == [1, "generator error"]
    assert KEY not in str(replies) + caplog.text


def test_a_redirect_is_not_followed(ask, server):
    with pytest.raises(InputError, match="HTTP 307"):
        ask(lambda _: (307, "", {"Location": "/elsewhere"}), ["1"])
    assert {seen["path"] for seen in server.seen} == {"/v1/chat/completions"}


def test_a_missing_or_mangled_key(ask, monkeypatch):
    monkeypatch.setenv("TEST_LLM_KEY", "sk-one\nsk-two")
    with pytest.raises(InputError, match=r"^The key in TEST_LLM_KEY holds"):
        ask(echo, ["1"])
    monkeypatch.delenv("TEST_LLM_KEY")
    with pytest.raises(InputError, match="there is none in TEST_LLM_KEY"):
        ask(lambda _: (401, "", {}), ["1"])


@pytest.mark.parametrize(
    ("structured", "plain", "expected"),
    [
        (says('{"kg_co2e": 7.5}'), None, 7.5),
        (says('{"kg_co2e": null}'), None, "refused"),
        (says("PCF: 500 g"), None, 0.5),
        ((400, "unknown field response_format", {}), says("PCF: 6 kg CO2e"), 6),
        ((400, "unknown field response_format", {}), says("Let me think again."), "unreadable"),
        ((400, "unknown field response_format", {}), says("PCF: 6", "length"), "cut off"),
    ],
)
def test_reasoning_that_is_cut_off_gets_a_second_question(ask, structured, plain, expected):
    def respond(request):
        if len(request["messages"]) == 2:
            return says("The first example has PCF: 120 kg CO2e", "length")
        return structured if "response_format" in request else plain

    assert amounts(ask(respond, ["1"])) == [expected]


def test_a_refusal_is_not_pressed_for_a_number(ask, server):
    assert amounts(ask(lambda _: says("I cannot estimate the CO2e."), ["1"])) == ["refused"]
    assert len(server.seen) == 1


def test_parameters_that_a_model_refuses_are_given_up_once(ask, server):
    def respond(request):
        if "max_tokens" in request:
            return 400, "Unsupported parameter: use max_completion_tokens", {}
        return (400, "temperature is not supported", {}) if "temperature" in request else echo(request)

    assert amounts(ask(respond, list("123"), concurrency=1)) == [1, 2, 3]
    assert len(server.seen) == 5
