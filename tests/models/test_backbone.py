"""Backbones by name, users' own, and the keys of their stage."""

import json
import runpy
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from greentilt.data.settings import DataSettings
from greentilt.data.stored_log import DataFacts, PrepareLog, load_log
from greentilt.errors import InputError
from greentilt.evaluation.metrics import ndcg_and_hit
from greentilt.jobs.placement.settings import ClusterSettings
from greentilt.jobs.stages.training import TrainModel
from greentilt.models import folder as models
from greentilt.models.backbone import Backbone
from greentilt.models.checkpointing import Worker
from greentilt.models.fit import fit, read_history
from greentilt.models.ranking import top_k
from greentilt.models.recbole.checkpoint import export_checkpoint
from greentilt.models.settings import TrainSettings
from greentilt.registry import register, registered_parts
from greentilt.store.cache import StageCache
from greentilt.store.locations import Location
from greentilt.store.stage import Artifact, hash_of_json

STORED = Path(__file__).parents[1] / "stored" / "format-2" / "stages"


def forget_users_backbones():
    sys.modules.pop("my_backbones", None)
    for key, part in list(registered_parts.items()):
        if part.kind == "backbone" and not part.is_built_in():
            del registered_parts[key]


@pytest.fixture
def users_file(tmp_path, monkeypatch):
    """A user's module outside the project, importable and not yet imported."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield Path(shutil.copy(Path(__file__).parent / "own" / "my_backbones.py", tmp_path))
    forget_users_backbones()


@pytest.fixture
def stored_log(planted, tmp_path):
    log = planted.ring_log()
    users = np.repeat(log.user_ids, np.diff(log.offsets))
    events = pd.DataFrame({"user_id": users, "item_id": log.item_ids[log.items]})
    return StageCache(Location.parse(tmp_path / "run")).get(PrepareLog(events, DataSettings()))


def described(backbone, stored_log, tmp_path):
    folder, log = Location.parse(tmp_path / "model"), load_log(stored_log.folder).log
    models.describe_model(folder, backbone, TrainSettings(epochs=15), 0, log, pd.DataFrame(index=range(log.n_items)))
    return folder, log


def test_names():
    found = [Backbone.named(name) for name in ("SASRec", "gru4rec", "neumf", "grape", "ngcf")]
    assert [each.name for each in found] == ["sasrec", "GRU4Rec", "neumf", "grape", "NGCF"]
    assert [each.label for each in found] == ["SASRec", "GRU4Rec", "NeuMF", "GRAPE", "NGCF"]
    assert [each.sequential for each in found] == [True, True, False, True, False]
    assert [each.dot_product for each in found] == [True, False, False, True, False]
    with pytest.raises(InputError, match="Did you mean 'sasrec'"):
        Backbone.named("sasrek")


@pytest.mark.parametrize(("path", "options"), [("my_backbones.MF", {"width": 24}), ("my_backbones.Bag", {})])
def test_a_users_backbone_learns_and_is_loaded_by_its_path(path, options, users_file, stored_log, tmp_path):
    folder, log = described(Backbone.named(path)(**options), stored_log, tmp_path)
    fit(folder, stored_log.folder, True, 10, True, Worker(folder / "work"))
    assert read_history(folder / "work").best_epoch > 0
    assert (folder / models.REFITTED).is_file()

    forget_users_backbones()
    model = models.trained_model(folder / models.VALIDATED, log, "cpu")
    assert model.backbone.model_dump() == options
    assert sum(map(torch.numel, model.weights().values())) == sum(map(torch.numel, model.parameters()))
    queries = log.heldout("test", model.sequential)
    assert ndcg_and_hit(top_k(model, log, queries, 5).items, queries.targets, 5)[1].mean() > 0.8  # chance is 0.06
    with pytest.raises(InputError, match=f"RecBole has no {model.backbone.label}"):
        export_checkpoint(model, log, {})

    forget_users_backbones()
    users_file.unlink()
    with pytest.raises(InputError, match=r"register '\w+' first"):
        models.read_description(folder)


def test_a_scripts_backbone_must_be_registered_again(users_file, stored_log, tmp_path):
    runpy.run_path(str(users_file), run_name="__main__")
    folder, _ = described(Backbone.named("mf")(), stored_log, tmp_path)
    assert models.read_description(folder)[0].name == "mf"
    forget_users_backbones()
    with pytest.raises(InputError, match="Register it first"):
        models.read_description(folder)


def test_a_users_mistakes_name_the_remedy(planted, users_file):
    @register
    class Ease(Backbone):
        name = "ease"
        catalog_columns = ("colour",)

    assert [Backbone.named(name).name for name in ("ease", "EASE")] == ["ease", "EASE"]
    log = planted.random_log()
    with pytest.raises(InputError, match="reads the column 'colour'"):
        Ease().features(planted.make_catalog(log))
    with pytest.raises(InputError, match=r"Set Ease\.recommender"):
        Ease().build(TrainSettings(), log, pd.DataFrame(), 0)


def stage_of(backbone, log, n_items):
    return TrainModel(
        backbone=backbone,
        log=log,
        features=backbone.features(pd.DataFrame(index=range(n_items))),
        train=TrainSettings(epochs=2, size=4, layers=1, window=6),
        seed=0,
        k=3,
        mask_seen=True,
        refit=True,
        cluster=ClusterSettings(),
    )


@pytest.mark.parametrize("name", ["bpr", "sasrec"])
def test_a_built_in_backbone_finds_the_model_that_an_earlier_release_stored(name):
    manifest = json.loads(next(STORED.glob("log-*/manifest.json")).read_text())
    log = Artifact(None, hash_of_json(manifest["files"]), DataFacts(**manifest["facts"]))
    key = hash_of_json(stage_of(Backbone.named(name)(), log, log.facts.items).recipe())
    assert (STORED / f"model-{name}-{key[:16]}").is_dir()


def test_the_key_of_a_users_backbone_follows_its_options_and_code(users_file, stored_log):
    stage = stage_of(Backbone.named("my_backbones.MF")(), stored_log, 90)
    recipe = stage.recipe()
    assert replace(stage, backbone=Backbone.named("mf")(width=8)).recipe() != recipe
    forget_users_backbones()
    assert replace(stage, backbone=Backbone.named("my_backbones.MF")()).recipe() == recipe
    forget_users_backbones()
    users_file.write_text(users_file.read_text().replace("backbone.width)", "backbone.width + 1)"))
    assert replace(stage, backbone=Backbone.named("my_backbones.MF")()).recipe() != recipe
