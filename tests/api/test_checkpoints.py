"""A RecBole checkpoint through the commands."""

import io
import json

import pandas as pd
import pytest
import torch

from greentilt.cli import main
from greentilt.data.settings import DataSettings
from greentilt.data.splits import split_log


def test_an_imported_model_ranks_what_it_knows_and_exports_again(shop, tmp_path, monkeypatch, planted):
    monkeypatch.chdir(tmp_path)
    interactions = shop[0][shop[0]["user_id"] < "shopper-0040"]
    log = split_log(interactions[::-1], DataSettings()).log  # numbered otherwise than our own log
    model = planted.make_model("bpr", log)
    (tmp_path / "bpr.pth").write_bytes(planted.checkpoint_of(model))
    (tmp_path / "ids.json").write_text(json.dumps(planted.ids_of(log)))
    newcomer = pd.DataFrame({"user_id": "newcomer", "item_id": ["novelty"], "timestamp": pd.Timestamp("2026-01-01")})
    pd.concat([interactions, newcomer]).to_csv("log.csv", index=False)
    shop[1].to_csv("items.csv", index=False)

    tables = ["--interactions", "log.csv", "--items", "items.csv"]
    main(["train", *tables, "--checkpoint.file", "bpr.pth", "--checkpoint.ids", "ids.json", "--out", "run"])
    lists = pd.read_parquet("run/lists.parquet")
    assert set(lists["user_id"][lists["fallback"]]) == {"newcomer"}
    assert "novelty" not in set(lists["item_id"])
    scores = model.net.item_embedding.weight[1:] @ model.net.user_embedding.weight[1]
    scores[log.items[: log.offsets[1]]] = -torch.inf
    assert lists["item_id"][lists["user_id"] == log.user_ids[0]].tolist() == list(log.item_ids[scores.topk(10).indices])

    main(["export", "run", "--ids", "ids.json", "--out", "back.pth"])
    exported = torch.load(io.BytesIO((tmp_path / "back.pth").read_bytes()))["state_dict"]
    torch.testing.assert_close(exported, dict(model.net.state_dict()))

    main(["export", "run", "--ids", "ids.json", "--out", "back.pth"])
    (tmp_path / "other.pth").write_bytes(planted.checkpoint_of(model))
    for users_own in ("bpr.pth", "other.pth"):
        with pytest.raises(SystemExit, match="2"):
            main(["export", "run", "--ids", "ids.json", "--out", users_own])
        assert (tmp_path / users_own).read_bytes() == planted.checkpoint_of(model)
