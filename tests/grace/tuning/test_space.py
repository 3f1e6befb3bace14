import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from greentilt import Config, InputError
from greentilt.config.files import parse_override
from greentilt.grace.tuning.settings import Range
from greentilt.grace.tuning.space import checked_space


def space_of(config):
    return checked_space(config.tune, config.grace, config.train, config.choice, imported=bool(config.checkpoint))


def test_a_space_reads_the_same_from_yaml_and_from_flags():
    text = """
    grace: {alpha: 0..1, top_n: 5..50}
    grace.learning_rate: 1e-5..1e-3 log
    train.l2: [1e-2, 1, 1.0]
    train.recbole.mlp_hidden_size: [[32], [32, 16]]
    """
    space = space_of(Config(tune={"space": yaml.safe_load(text)}))
    assert space == {
        "grace.alpha": Range(0, 1, False),
        "grace.top_n": Range(5, 50, False),
        "grace.learning_rate": Range(1e-5, 1e-3, True),
        "train.l2": [0.01, 1.0],
        "train.recbole.mlp_hidden_size": [[32], [32, 16]],
    }
    assert space["grace.top_n"].is_whole
    assert not space["grace.alpha"].is_whole
    flags = dict(map(parse_override, ["tune.space.grace.top_n=5..50", "tune.space.train.l2=[0.01, 1]"]))
    assert space_of(Config.load(None, flags)) == {name: space[name] for name in ("grace.top_n", "train.l2")}
    assert list(space_of(Config())) == ["grace.alpha", "grace.tau", "grace.top_n"]


@pytest.mark.parametrize(
    ("space", "message"),
    [
        ({}, "at least one setting"),
        ({"grace.alpha": 0.5}, "Write a range"),
        ({"grace.alpha": []}, "Write a range"),
        ({"grace.alpha": {"low": 0, "high": 1}}, "grace.alpha is .* Write a range"),
        ({"grace.alpha": "0.9..0.1"}, "lower end"),
        ({"grace.alpha": "0..1 log"}, "above 0"),
        ({"grace.alpha": "-1..1"}, "cannot be -1"),
        ({"grace.tau": "1..1e999"}, "cannot be inf"),
        ({"grace.top_n": "1.5..4"}, "cannot be 1.5"),
        ({"train.precision": ["float32", "half"]}, "cannot be 'half'"),
        ({"grace.alhpa": "0..1"}, "Did you mean 'alpha'"),
        ({"alpha": "0..1"}, "Did you mean 'grace.alpha'"),
        ({"grace": [{"tau": 1}]}, "group of settings"),
        ({"grace.tau.x": [1]}, "cannot be 1"),
        ({"grace.preset": ["paper"]}, "fills in"),
        ({"options.mine.width": [1]}, "search of its own"),
        ({"seed": [1, 2]}, "luck"),
        ({"rerank.pool": [50, 100]}, "no effect"),
        *(({name: [1, 2]}, "measured by") for name in ("data.mask_seen", "choice.budget", "rerank.k", "items")),
    ],
)
def test_a_bad_space_is_refused_with_the_reason(space, message):
    with pytest.raises(InputError, match=message):
        space_of(Config(tune={"space": space}))


def test_an_imported_model_cannot_be_trained_again():
    with pytest.raises(InputError, match="not trained here"):
        space_of(Config(checkpoint={"file": "a.pth", "ids": "a.json"}, tune={"space": {"train.size": [8, 16]}}))


def test_a_target_rules_out_other_backbones():
    with pytest.raises(InputError, match="one backbone's footprint"):
        space_of(Config(choice={"target": 0.2}, tune={"space": {"train.size": [8, 16]}}))


@given(st.floats(1e-9, 1e3), st.floats(1.0001, 1e4), st.floats(0, 1))
def test_rounded_numbers_stay_in_their_range_and_close_to_where_they_were(low, ratio, share):
    allowed = Range(low, low * ratio, False)
    number = low + share * (allowed.high - low)
    assert allowed.rounded(number) in allowed
    assert abs(allowed.rounded(number) - number) <= 0.0051 * min(number, allowed.high - low)
