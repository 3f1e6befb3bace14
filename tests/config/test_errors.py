"""A faulty config gets a short message in the file's own terms."""

import re

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from greentilt import Config, InputError
from greentilt.config.files import dotted, parse_override

INTERNALS = re.compile(
    r"\[key\]|constrained-|function-|literal\[|tuple|list\[|dict|instance of|Settings|pydantic|union"
)
LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12))


@pytest.mark.parametrize(
    "text",
    ["label: " + "[" * 5000 + "]" * 5000, "label: " + "{a: " * 200 + "}" * 200, "catalogs: &self {a: *self}", LAUGHS],
    ids=["lists", "groups", "endless", "enormous"],
)
def test_yaml_past_the_limits_is_refused(text, tmp_path):
    (tmp_path / "study.yaml").write_text(text)
    with pytest.raises(InputError, match=r"study\.yaml cannot be read: it nests over 20 levels"):
        Config.load(tmp_path / "study.yaml")


def test_so_is_a_flag():
    with pytest.raises(InputError, match="seed: it nests"):
        parse_override("seed=" + "[" * 5000)
    with pytest.raises(InputError, match="levels"):
        Config.load(overrides={"catalogs" + ".a" * 5000: 1})


@pytest.mark.parametrize(
    ("given_settings", "message"),
    [
        ({"rerank": {"lambdas": [0.5, 2]}}, "rerank.lambdas.1: Input should be less than or equal to 1"),
        ({"rerank": {"lambdas": "many"}}, "rerank.lambdas: Input should be a whole number, or 'paper', or a list"),
        ({"train": 3}, "train: Input should be a group of `name: value` settings"),
        ({"checkpoint": {"file": "a.pth"}}, "checkpoint.ids: It is missing"),
    ],
)
def test_the_message_names_the_setting_and_what_it_takes(given_settings, message):
    with pytest.raises(InputError) as refusal:
        Config(**given_settings)
    assert str(refusal.value) == message


@settings(max_examples=400)
@given(
    name=st.sampled_from([*dotted(Config().model_dump()), *Config.model_fields, "read.columns.item", "variants.a"]),
    value=st.sampled_from(["x", "-1", "0.5", "[x]", "[[1]]", "{a: 1}", "{1: {2: 3}}", "true", ".nan", "2026-01-01"]),
)
def test_no_value_of_any_setting_shows_a_traceback_or_a_librarys_terms(name, value):
    try:
        Config.load(overrides={name: yaml.safe_load(value)})
    except InputError as error:
        assert not INTERNALS.search(str(error))  # noqa: PT017
