import os

import pytest

from greentilt.jobs.placement.environment import environment


def test_the_environment_is_restored_after_an_error(monkeypatch):
    monkeypatch.setenv("GREENTILT_OLD", "old")
    before, seen = dict(os.environ), {}

    def fail():
        with environment({"GREENTILT_OLD": "changed", "GREENTILT_NEW": "new"}):
            seen.update(os.environ)
            raise KeyError

    with pytest.raises(KeyError):
        fail()
    assert seen == before | {"GREENTILT_OLD": "changed", "GREENTILT_NEW": "new"}
    assert dict(os.environ) == before
