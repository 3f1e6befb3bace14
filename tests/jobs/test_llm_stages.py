"""The LLM estimators through Ray, with a real small model."""

import pandas as pd
import pytest

from greentilt import Config, JobError, Study
from greentilt.jobs.placement.settings import ClusterSettings
from greentilt.jobs.stages.footprints import AskModel
from greentilt.pcf.llm.settings import LlmSettings
from greentilt.store.stage import hash_of_json

ITEMS = pd.DataFrame(
    {
        "item_id": ["007", "7", "NA", "own", "blank"],
        "title": ["Ceramic coffee mug", "Ceramic coffee mug", "Gaming laptop, 17 inch", "Oak table", ""],
        "kg_co2e": [None, None, None, 80, None],
    }
)
REFERENCE = pd.DataFrame({"title": ["Tea cup", "Notebook computer", "Chair", "Plate"], "kg_co2e": [1, 300, 40, 2]})


def study(folder, estimator="few-shot", use_llm=False, **llm):
    small = {"model": "HuggingFaceTB/SmolLM2-135M-Instruct", "answer": "short", "max_fallback_share": 1}
    return Study(Config(estimate={"estimator": estimator, "use_llm": use_llm, "llm": small | llm}), folder)


@pytest.mark.slow
def test_replies_are_asked_once_and_outlive_a_change_in_how_they_are_read(tmp_path):
    footprints = study(tmp_path, guard=False).estimate(ITEMS, REFERENCE)
    assert footprints["item_id"].tolist() == ITEMS["item_id"].tolist()
    assert footprints["source"].tolist() == ["few-shot"] * 3 + ["own", "catalog mean"]
    (shard,) = tmp_path.glob("stages/replies-*/shard-*")
    assert len(pd.read_parquet(shard)) == 2
    written = shard.stat().st_mtime_ns

    clamped = study(tmp_path, guard=False, min_kg=9998, max_kg=9999).estimate(ITEMS, REFERENCE)
    assert clamped["kg_co2e"][:3].between(9998, 9999).all()
    with pytest.raises(JobError, match="max_fallback_share"):
        study(tmp_path, min_kg=1e9, max_kg=2e9, max_fallback_share=0.1).estimate(ITEMS, REFERENCE)
    informed = study(tmp_path, "calibrated", use_llm=True, guard=False).estimate(ITEMS, REFERENCE)
    assert informed["kg_co2e"][2] > 20 * informed["kg_co2e"][0]
    assert [file.stat().st_mtime_ns for file in tmp_path.glob("stages/replies-*/shard-*")] == [written]


@pytest.mark.slow
def test_zero_shot_is_benchmarked_beside_the_baselines(tmp_path):
    scores = study(tmp_path, "zero-shot").benchmark(REFERENCE).scores
    assert scores.query("scope == 'all'")[["estimator", "n"]].to_numpy().tolist() == [
        ["zero-shot", 4],
        ["neighbour mean", 4],
        ["constant", 4],
    ]


def test_a_local_model_is_known_by_its_weights_and_not_by_its_path(tmp_path):
    def key(folder, weights):
        (tmp_path / folder).mkdir(exist_ok=True)
        (tmp_path / folder / "model.safetensors").write_bytes(weights)
        settings = LlmSettings(model=str(tmp_path / folder))
        return AskModel(pd.DataFrame({"prompt": ["Mug"]}), settings, ClusterSettings()).recipe()

    assert key("moved", b"old") == key("model", b"old") != key("model", b"new")


@pytest.mark.parametrize(
    ("settings", "key"),
    [({}, "71c062de3bd80dd9"), ({"base_url": "http://127.0.0.1/v1", "answer": "short"}, "ab276fd9ce9d3c1b")],
)
def test_replies_have_the_key_that_release_0_2_stored_them_under(settings, key):
    """Any other key makes users pay for their replies again."""
    stage = AskModel(pd.DataFrame({"prompt": ["a", "b"]}), LlmSettings(**settings), ClusterSettings())
    assert hash_of_json(stage.recipe()).startswith(key)
