"""The manual's examples, on a generated shop. tests/jobs/placement runs the README's `ray` commands."""

import json
import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

from greentilt import Config
from greentilt.cli import main
from greentilt.data.settings import DataSettings
from greentilt.data.splits import split_log
from greentilt.demo.shop import generate

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BRIEFLY = "--train.epochs 2 --grace.checkpoints 1 --grace.steps 2 --tune.trials 2"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def commands(page):
    """But for those that need a paper's data."""
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    return [
        shlex.split(line, comments=True)[1:] for line in lines if line.startswith("greentilt ") and "DIR" not in line
    ]


def anchors(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in re.findall(r"(?m)^#+ (.*)", prose)}


@pytest.fixture(scope="module")
def folder(tmp_path_factory, planted, order_shop):
    """The files that the examples name. One folder serves all pages, so that they share stages."""
    folder = tmp_path_factory.mktemp("examples")
    interactions, items = generate(shoppers=400)
    bought = interactions.drop_duplicates("user_id", keep="last")
    scores = bought[["user_id"]].merge(items[["item_id"]][::5].assign(score=range(120)), how="cross")
    tables = {"log": interactions, "scores": scores, "today": scores[:600], "bought": bought}
    tables["orders"] = order_shop[0].merge(order_shop[1])
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    items.fillna({"kg_co2e": 5.0}).to_csv(folder / "items.csv", index=False)
    items.dropna()[::10].to_csv(folder / "measured.csv", index=False)
    corrections = items[["item_id"]][:2].assign(product_type=["mug", ""], kg_co2e=[None, 3])
    corrections.to_csv(folder / "corrections.csv", index=False)
    atomic = interactions[["user_id", "item_id"]].assign(timestamp=range(len(interactions)))
    atomic.to_csv(
        folder / "log.inter", sep="\t", index=False, header=["user_id:token", "item_id:token", "timestamp:float"]
    )
    log = split_log(interactions, DataSettings()).log
    (folder / "saved").mkdir()
    (folder / "saved" / "SASRec.pth").write_bytes(planted.checkpoint_of(planted.make_model("sasrec", log)))
    (folder / "ids.json").write_text(json.dumps(planted.ids_of(log)))
    (folder / "configs").symlink_to(ROOT / "configs")
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.name)
def test_the_commands_run(page, folder, monkeypatch, capsys):
    monkeypatch.chdir(folder)
    for command in commands(page):
        main(command + (BRIEFLY.split() if command[0] in ("run", "finetune", "tune") else []))
        if "--out" in command:
            out = Path(command[command.index("--out") + 1])
            assert (out / "report.html" if out.is_dir() else out).stat().st_size, command
    if page.name == "shipping.md":
        capsys.readouterr()
        exec(blocks(page, "python")[0], {})
        main(["recommend", "runs/shop", "--method", "folded", "--out", "folded.csv"])
        assert capsys.readouterr().out.startswith(str(pd.read_csv("folded.csv")["item_id"][:10].tolist()))


@pytest.mark.slow
def test_the_python_example_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(blocks(ROOT / "docs" / "reference.md", "python")[0], {})
    assert capsys.readouterr().out.startswith("Re-rank Hybrid")


def test_every_config_in_the_docs_loads(tmp_path):
    pages = [page for page in PAGES if page.name != "extending.md"]  # tests/api/test_extending.py runs that one
    for text in [text for page in pages for text in blocks(page, "yaml") if not text.startswith("apiVersion")]:
        (tmp_path / "study.yaml").write_text(text)
        assert Config.load(tmp_path / "study.yaml") != Config()
    assert all(Config.load(file) != Config() for file in ROOT.glob("configs/*.yaml"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"
