"""Summaries round-trip, older formats migrate, and a damaged one is refused in one line."""

import copy
import json
from functools import reduce
from operator import getitem
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from greentilt.errors import InputError
from greentilt.report import page, wording
from greentilt.store.locations import Location, json_bytes
from greentilt.store.summary import SUMMARY, RecordedConfig, RunSummary, StudySummary, read_summary

STORED = Path(__file__).parents[1] / "stored"
KINDS = st.sampled_from(["format-1", "format-2", "run", "study"])
SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()
JSON = st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=8)


@pytest.fixture(scope="module")
def runs():
    return {name: read_summary(Location.parse(STORED / name)) for name in ("format-1", "format-2")}


@pytest.fixture(scope="module")
def contents(runs):
    """The JSON of each older format, and of a run and a study in today's."""
    older = {name: json.loads((STORED / name / SUMMARY).read_bytes()) for name in runs}
    study = wording.with_wording(StudySummary.of(runs, "both"))
    return older | {"run": runs["format-2"].to_json(), "study": study.to_json()}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    """Reads bytes, or content for JSON, as a folder's summary."""
    folder = tmp_path_factory.mktemp("summary")

    def read(content):
        (folder / SUMMARY).write_bytes(content if isinstance(content, bytes) else json_bytes(content))
        return read_summary(Location.parse(folder))

    return read


def assert_refused(read, content):
    with pytest.raises(InputError, match=rf"\A.*{SUMMARY} is damaged.*Move it away.*\Z"):
        read(content)


def places(value, path=()):
    """The path to every value inside some JSON. The first member of a list stands for the rest."""
    members = value.items() if isinstance(value, dict) else enumerate(value[:1]) if isinstance(value, list) else ()
    for key, member in members:
        yield (*path, key)
        yield from places(member, (*path, key))


def changed(content, path, *replacement):
    """A copy with the value at `path` replaced, or removed if no replacement is given."""
    content = copy.deepcopy(content)
    parent = reduce(getitem, path[:-1], content)
    if replacement:
        (parent[path[-1]],) = replacement
    else:
        del parent[path[-1]]
    return content


@pytest.mark.parametrize("kind", ["format-1", "format-2"])
def test_an_older_format_keeps_every_value_and_the_order_of_columns(runs, contents, kind):
    old, new = contents[kind], runs[kind].to_json()
    for path in places(old):
        value = reduce(getitem, path, old)
        assert isinstance(value, dict | list) or path == ("format",) or reduce(getitem, path, new) == value
    assert list(new["decision"])[: len(old["decision"])] == list(old["decision"])
    assert list(new["config"])[: len(old["config"])] == list(old["config"])
    assert (new["format"], new["backbones"]) == (6, {"bpr": "BPR", "sasrec": "SASRec"})
    assert set(new["methods"]) == {row["method"] for row in old["results"]} - {"none", "grace", "control"}


@pytest.mark.parametrize("kind", ["format-3", "format-4", "format-5"])
def test_a_later_format_keeps_every_value_and_stays_on_what_is_shown(kind):
    old, run = json.loads((STORED / kind / SUMMARY).read_bytes()), read_summary(Location.parse(STORED / kind))
    new = run.to_json()
    for path in places(old):
        value = reduce(getitem, path, old)
        assert isinstance(value, dict | list) or path == ("format",) or reduce(getitem, path, new) == value
    assert (run.counted_on, run.saving_measure, run.decision.change("bought_kg")) == ("shown", run.objective, None)
    assert (run.review.items if run.review else []) == run.footprints.heaviest


def test_format_2_gains_its_inputs_its_estimators_trait_and_the_words_of_its_variants(read, contents):
    old = copy.deepcopy(contents["format-2"])
    old["config"] |= {"items": "items.csv", "checkpoint": {"file": "a.pth", "ids": "a.json"}}
    old["config"]["variants"] = {"mine": {"method": "cfars", "choice": {"target": None}, "choice.budget": "1e-2"}}
    old["results"] = [row for row in old["results"] if row["method"] != "cfars"]
    old["footprints"]["sources"]["few-shot"] = 3
    run = read(old)
    assert run.inputs == ["items.csv", "a.pth", "a.json"]
    assert run.methods["cfars"].label == "CFARS"
    assert run.config.variants["mine"].budget == 0.01
    assert not run.footprints.shrinks_errors
    assert read(contents["format-2"]).footprints.shrinks_errors


def test_a_study_of_format_2_gains_the_words_of_each_catalog(read, contents):
    old = copy.deepcopy(contents["study"]) | {"format": 2}
    del old["inputs"]
    for run in old["catalogs"].values():
        del run["methods"], run["backbones"]
    catalogs = {name: run | {"mix": None} for name, run in contents["study"]["catalogs"].items()}
    assert read(old).to_json() == contents["study"] | {"catalogs": catalogs}


@pytest.mark.parametrize("kind", ["format-1", "format-2", "run", "study"])
def test_every_format_round_trips(read, contents, kind):
    summary = read(contents[kind])
    assert read(summary.to_json()) == summary
    assert json_bytes(read(summary.to_json()).to_json()) == json_bytes(summary.to_json())


@given(options=st.dictionaries(st.text(), JSON), figure=st.none() | st.floats(allow_nan=False, allow_infinity=False))
def test_any_settings_and_figures_round_trip(read, contents, options, figure):
    content = changed(changed(contents["run"], ("config", "options"), options), ("decision", "water_change"), figure)
    run = read(content)
    assert run.to_json() == content
    assert (run.config.section("options"), run.decision.change("water")) == (options, figure)
    assert RecordedConfig(**content["config"]) == run.config


def test_a_row_reads_its_columns_by_measure(runs, contents):
    row, columns = runs["format-2"].decision, contents["format-2"]["decision"]
    assert (row.level("water"), row.change("kg_co2e")) == (columns["water"], columns["kg_change"])
    assert row.interval("kg_co2e") == (columns["kg_change_low"], columns["kg_change_high"])
    assert list(contents["study"]["results"][-1]) == ["catalog", *columns]


def test_a_missing_or_newer_summary_names_the_remedy(read, tmp_path):
    with pytest.raises(InputError, match="Give the --out folder of a finished run"):
        read_summary(Location.parse(tmp_path))
    with pytest.raises(InputError, match=rf"{SUMMARY} has format 7; this release reads 6\. Upgrade greentilt"):
        read({"format": 7})


@pytest.mark.parametrize(
    ("sound", "damaged"),
    [
        (b'"label": ""', b'"label": "\xff"'),
        (b'"label": ""', b'"label": "\\ud800"'),
        (b'"budget": 0.05', b'"budget": NaN'),
        (b'"budget": 0.05', b'"budget": 1e999'),
        (b'"k": 3', b'"k": "3"'),
        (b'"k": 3', b'"k": true'),
        (b'"format": 6', b'"format": 0'),
        (b'"seed": 0', b'"seed": ' + b"[" * 100_000 + b"]" * 100_000),
    ],
    ids=["not UTF-8", "surrogate", "NaN", "infinite", "text", "boolean", "format 0", "deep"],
)
def test_damaged_text_is_refused(read, contents, sound, damaged):
    assert_refused(read, json_bytes(contents["run"]).replace(sound, damaged, 1))


@given(kind=KINDS, share=st.floats(0, 0.999), other=JSON | st.binary())
def test_a_truncated_or_foreign_file_is_refused(read, contents, kind, share, other):
    whole = json_bytes(contents[kind])
    assert_refused(read, whole[: int(share * len(whole))])
    assert_refused(read, other)


@pytest.mark.parametrize("kind", ["run", "study"])
def test_a_missing_key_or_column_is_refused(read, contents, kind):
    content = contents[kind]
    for path in [*((key,) for key in content), *(("results", -1, key) for key in content["results"][-1])]:
        assert_refused(read, changed(content, path))


@settings(max_examples=300)
@given(kind=KINDS, data=st.data(), replacement=st.lists(JSON, max_size=1))
def test_any_damage_is_refused_or_leaves_a_summary_that_can_be_worded(read, contents, kind, data, replacement):
    path = data.draw(st.sampled_from(list(places(contents[kind]))))
    try:
        summary = read(changed(contents[kind], path, *replacement))
    except InputError:
        return
    assert wording.with_wording(summary).sentence
    assert len(wording.results_table(summary))


@settings(max_examples=30)
@given(data=st.data())
def test_a_run_that_opens_without_one_of_its_keys_can_be_drawn(read, contents, data):
    path = data.draw(st.sampled_from([path for path in places(contents["run"]) if len(path) <= 2]))
    try:
        run = read(changed(contents["run"], path))
    except InputError:
        return
    assert isinstance(run, RunSummary)
    assert page.render(run, pd.read_parquet(STORED / "format-2" / "points.parquet"), None)
