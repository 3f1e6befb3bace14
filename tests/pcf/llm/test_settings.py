import subprocess
import sys

import pytest
from pydantic import ValidationError

from greentilt.pcf.llm import generators
from greentilt.pcf.llm.settings import LlmSettings

URL = "http://127.0.0.1/v1"


@pytest.mark.parametrize(
    "values",
    [
        {"base_url": "https://me:s3cret@127.0.0.1/v1"},
        {"base_url": "https://127.0.0.1/v1?key=s3cret"},
        {"base_url": "https://127.0.0.1:s3cret/v1"},
        {"base_url": "s3cret"},
        {"api_key_env": "sk-s3cret"},
        {"api_key": "s3cret"},
        {"vllm": {"hf_token": "s3cret"}},
        {"generator": "openai"},
        {"min_kg": 5, "max_kg": 5},
    ],
)
def test_bad_settings_are_refused_without_quoting_a_key(values):
    with pytest.raises(ValidationError) as caught:
        LlmSettings(**values)
    assert "s3cret" not in str(caught.value)


@pytest.mark.parametrize(
    ("values", "changes"),
    [
        ({"model": "other"}, True),
        ({"revision": "v2"}, True),
        ({"answer": "short"}, True),
        ({"reasoning_tokens": 9}, True),
        ({"base_url": URL}, True),
        ({"vllm": {"dtype": "float16"}}, True),
        ({"vllm": {"gpu_memory_utilization": 0.5}}, False),
        ({"min_kg": 1, "guard": False, "max_fallback_share": 1, "concurrency": 1, "batch_size": 1}, False),
    ],
)
def test_reply_settings_hold_only_what_changes_replies(values, changes):
    assert (LlmSettings(**values).reply_settings() != LlmSettings().reply_settings()) == changes


@pytest.mark.parametrize(
    ("values", "has_gpu", "has_vllm", "name"),
    [
        ({"base_url": URL}, True, True, "openai"),
        ({}, True, True, "vllm"),
        ({}, False, True, "transformers"),
        ({}, True, False, "transformers"),
        ({"generator": "vllm", "base_url": URL}, False, True, "vllm"),
    ],
)
def test_the_choice_of_generator(monkeypatch, values, has_gpu, has_vllm, name):
    monkeypatch.setattr(generators, "find_spec", lambda _: has_vllm)
    assert generators.resolve_generator(LlmSettings(**values), has_gpu) == name


def test_only_local_engines_import_torch():
    code = "import sys; from greentilt.pcf.llm import generators, answers, endpoint; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
