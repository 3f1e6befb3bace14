"""Import and export. Set GREENTILT_RECBOLE_PYTHON to run the round trips through stock RecBole too."""

import io
import os
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from benchmarks.peers.recbole_client import ask_recbole, write_atomic_files
from greentilt.errors import InputError
from greentilt.models.recbole.checkpoint import export_checkpoint, import_checkpoint, read_ids


class MakesAFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def loaded(imported, log):
    model = imported.backbone.build(imported.settings, log, pd.DataFrame(index=range(log.n_items)), 1)
    model.load_weights(imported.weights)
    return model


def scores(model, log):
    return model.scores(log, log.heldout("test", True)).detach().numpy()


@pytest.mark.parametrize("name", ["bpr", "lightgcn", "neumf", "sasrec", "fearec", "GRU4Rec"])
def test_rows_follow_their_ids(planted, name):
    theirs = planted.random_log()
    original = planted.scramble(planted.make_model(name, theirs))
    order = np.random.default_rng(0).permutation(theirs.n_items)
    ours = replace(theirs, item_ids=theirs.item_ids[order], items=np.argsort(order)[theirs.items].astype(np.int32))
    model = loaded(import_checkpoint(planted.checkpoint_of(original), planted.ids_of(theirs), ours), ours)
    np.testing.assert_allclose(scores(model, ours), scores(original, theirs)[:, order], atol=1e-4)

    planted.scramble(model)
    for base in (None, planted.checkpoint_of(original)):
        exported = export_checkpoint(model, ours, planted.ids_of(theirs), base)
        original.net.load_state_dict(torch.load(io.BytesIO(exported), weights_only=base is None)["state_dict"])
        np.testing.assert_allclose(scores(model, ours), scores(original, theirs)[:, order], atol=1e-4)
        planted.scramble(original)


def test_ids_on_one_side_only(planted):
    theirs = planted.random_log()
    original = planted.make_model("bpr", theirs)
    ours = replace(theirs, item_ids=np.array(["new", *theirs.item_ids[1:]], object))
    imported = import_checkpoint(planted.checkpoint_of(original), planted.ids_of(theirs), ours)
    assert imported.known_users.all()
    assert np.flatnonzero(~imported.known_items).tolist() == [0]
    table = original.net.item_embedding.weight
    torch.testing.assert_close(imported.weights["item_embedding.weight"][1], table[1:].mean(0))
    exported = export_checkpoint(
        planted.scramble(loaded(imported, ours)), ours, planted.ids_of(theirs), planted.checkpoint_of(original)
    )
    after = import_checkpoint(exported, planted.ids_of(theirs), theirs).weights["item_embedding.weight"]
    assert torch.equal(after[1], table[1])
    assert not torch.equal(after[2], table[2])


def test_no_code_from_the_file_runs(planted, tmp_path):
    log = planted.random_log()
    data = planted.checkpoint_of(planted.make_model("bpr", log), optimizer=MakesAFolder(tmp_path / "made"))
    export_checkpoint(loaded(import_checkpoint(data, planted.ids_of(log), log), log), log, planted.ids_of(log), data)
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize("name", ["grape", "popular", "greentilt.models.backbones.bpr:BPRBackbone"])
def test_a_checkpoint_can_name_only_recboles_models(planted, name):
    log = planted.random_log()
    model = planted.make_model("bpr", log)
    values = model.hyperparameters | {"model": name}
    data = planted.checkpoint_of(model, config=planted.RecBoleConfig(values))
    with pytest.raises(InputError, match="none of RecBole's"):
        import_checkpoint(data, planted.ids_of(log), log)


def test_bad_input_names_the_remedy(planted):
    log = planted.random_log()
    model, ids = planted.make_model("bpr", log), planted.ids_of(log)
    data = planted.checkpoint_of(model)
    for file, mapping, message in [
        (b"", ids, "damaged"),
        (data[: len(data) // 2], ids, "damaged"),
        (planted.saved(model.weights()), ids, "lacks RecBole's config"),
        (planted.checkpoint_of(model, state_dict={"item_embedding.weight": 3}), ids, "cannot be read"),
        (planted.checkpoint_of(model, state_dict={}), ids, "has no user_embedding"),
        (data, {"user_id": ids["user_id"]}, "no list named 'item_id'"),
        (data, ids | {"item_id": ids["item_id"][1:]}, "start with"),
        (data, ids | {"item_id": ids["item_id"][:-1]}, "same filters"),
        (data, ids | {"item_id": ["[PAD]", "x"]}, "No item_id"),
    ]:
        with pytest.raises(InputError, match=message):
            import_checkpoint(file, mapping, log)
    with pytest.raises(InputError, match="field2id_token"):
        read_ids(b"[1, 2]")
    with pytest.raises(InputError, match="another model"):
        export_checkpoint(planted.make_model("bpr", log, size=4), log, ids, data)
    with pytest.raises(InputError, match="model is BPR, not lightgcn"):
        export_checkpoint(planted.make_model("lightgcn", log), log, ids, data)
    with pytest.raises(InputError, match="no GRAPE"):
        export_checkpoint(planted.make_model("grape", log), log, ids)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["bpr", "lightgcn", "neumf", "sasrec", "fdsa", "fearec", "GRU4Rec"])
def test_round_trips_through_stock_recbole(planted, name, tmp_path):
    python = os.environ.get("GREENTILT_RECBOLE_PYTHON") or pytest.skip("GREENTILT_RECBOLE_PYTHON is not set")
    log = planted.random_log()
    write_atomic_files(tmp_path, log, planted.make_catalog(log))
    config = {"MAX_ITEM_LIST_LENGTH": 8, "train_batch_size": 64, "selected_features": ["category", "brand"]}

    def assert_stock_agrees(model, task, data):
        (tmp_path / "ours.pth").write_bytes(data)
        answer = ask_recbole(python, tmp_path, task, name, config, file="ours.pth")
        ours = scores(model, log)[np.ix_(np.array(answer["users"], int), np.array(answer["items"], int))]
        ours = torch.tensor(ours).sigmoid().numpy() if name == "neumf" else ours
        np.testing.assert_allclose(ours, answer["scores"], atol=1e-4, rtol=1e-4)

    ask_recbole(python, tmp_path, "train", name, config, epochs=2, evaluate=True)
    data, ids = (tmp_path / "stock.pth").read_bytes(), read_ids((tmp_path / "ids.json").read_bytes())
    model = loaded(import_checkpoint(data, ids, log), log)
    assert_stock_agrees(model, "reload", data)
    assert_stock_agrees(planted.scramble(model, 0.1), "reload", export_checkpoint(model, log, ids, data))
    stock_shapes = {"n_layers": 2, "mlp_hidden_size": [128, 64]}
    native = planted.scramble(planted.make_model(name, log, size=None, recbole=stock_shapes), 0.1)
    assert_stock_agrees(native, "load_weights", export_checkpoint(native, log, ids))
