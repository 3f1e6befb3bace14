import json
import subprocess
import sys

import pandas as pd
import pytest

from greentilt import Config, InputError
from greentilt.cli import main

SPY = """
import sys
from greentilt.cli import main
try:
    main()
finally:
    print(*sorted({"torch", "ray", "numba", "pandas"} & set(sys.modules)), file=sys.stderr)
"""


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "scores.csv").write_text("user_id,item_id,score\nnull,007,2\nnull,7,1\n")
    (tmp_path / "items.csv").write_text("item_id,kg_co2e\n007,9\n7,1\n")
    return tmp_path


def refusal(capsys, command):
    with pytest.raises(SystemExit) as stop:
        main(command.split())
    assert stop.value.code == 2
    return capsys.readouterr().err


@pytest.mark.parametrize(
    ("command", "loaded"),
    [
        ("--help", ""),
        ("run --help", ""),
        ("check scores.csv items.csv", "pandas"),
        ("rerank scores.csv --items items.csv --lambda 1 --out a.csv", "pandas"),
    ],
)
def test_quick_commands_import_neither_torch_nor_ray(files, command, loaded):
    done = subprocess.run([sys.executable, "-c", SPY, *command.split()], capture_output=True, text=True, check=True)
    assert done.stderr.strip() == loaded


def test_rerank_writes_the_format_that_the_name_asks_for(files):
    main(["rerank", "scores.csv", "--items", "items.csv", "--lambda", "0.75", "--k", "1", "--out", "lists.csv"])
    assert (files / "lists.csv").read_text() == "user_id,rank,item_id,score,kg_co2e\nnull,1,7,0.0,1.0\n"
    main(
        [
            "rerank",
            "scores.csv",
            "--items",
            "items.csv",
            "--lambda",
            "0",
            "--rerank.k",
            "1",
            "--out",
            "new/lists.parquet",
        ]
    )
    assert pd.read_parquet(files / "new" / "lists.parquet")["item_id"].tolist() == ["007"]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("rerank scores.csv --items items.csv --lambda 2 --out a.csv", "from 0"),
        ("rerank scores.csv --items items.csv --lambda nan --out a.csv", "from 0"),
        ("rerank scores.csv --items items.csv --lambda 1 --out a.txt", ".csv or .parquet"),
        ("rerank scores.csv --items items.csv --lambda 1 --out scores.csv", "one of the inputs"),
        ("rerank scores.csv --items gone.csv --lambda 1 --out a.csv", "gone.csv: no such file"),
        ("run --items items.csv --out run", "Pass --interactions"),
        ("run --interactions scores.csv --items items.csv --out items.csv", "is a file"),
        ("run --out run --backbone sasrek", "Did you mean 'sasrec'"),
        ("run --out run --choice.buget 0.1", "Did you mean 'budget'"),
        ("run --out run --set choice.budget=5", "choice.budget: Input should be less than or equal to 1"),
        ("run --out run --config gone.yaml", "gone.yaml"),
        ("recommend . --out a.csv", "has no summary.json"),
        ("alternatives . --out a.csv", "has no summary.json"),
        ("run --outt run", "--outt"),
    ],
)
def test_bad_input_exits_2_with_the_remedy(files, capsys, command, message):
    assert message in refusal(capsys, command)
    assert sorted(path.name for path in files.iterdir()) == ["items.csv", "scores.csv"]


def test_flags_win_over_the_config_file(files):
    (files / "study.yaml").write_text("backbones: LightGCN\nchoice: {budget: 0.1, margin: 2}\ntrain:\n")
    config = Config.load("study.yaml", {"choice.budget": 0.02, "train.learning_rate": "1e-3"})
    assert config == Config(
        backbones=["lightgcn"], choice={"budget": 0.02, "margin": 2}, train={"learning_rate": 0.001}
    )
    with pytest.raises(InputError, match="Did you mean 'backbones'"):
        Config(backbone="bpr")


def test_estimate_needs_no_model_where_every_item_has_a_footprint(files):
    main(["estimate", "items.csv", "--estimate.encoder", "nobody/no-such-model", "--out", "footprints.csv"])
    footprints = pd.read_csv("footprints.csv", dtype={"item_id": str})
    assert footprints[["item_id", "kg_expected", "source"]].to_numpy().tolist() == [["007", 9, "own"], ["7", 1, "own"]]


def test_benchmark_prints_one_object_and_draws_its_plots(files, capsys, shop):
    reference = shop[1].dropna()[::6]
    reference.assign(category="<b>" + reference["category"]).to_csv("reference.csv", index=False)
    main(
        [
            "benchmark",
            "reference.csv",
            "--estimator",
            "neighbours",
            "--protocol",
            "company-out",
            "--json",
            "--out",
            "plots",
        ]
    )
    scores, predictions = json.loads(capsys.readouterr().out), pd.read_parquet("plots/predictions.parquet")
    assert scores.keys() >= {"n", "rmse", "mae", "median_ae", "spearman", "median_factor"}
    assert scores["mae"] == pytest.approx((predictions["kg_co2e"] - reference["kg_co2e"].to_numpy()).abs().mean())
    assert "\\u0026lt;b\\u0026gt;Kitchen" in (files / "plots" / "benchmark.html").read_text()
