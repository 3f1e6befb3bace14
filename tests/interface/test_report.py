import os
import re
import shutil
import subprocess

import pandas as pd
import pytest

from greentilt import Config, Study

HOSTILE = "<script>document.title = 'run'</script></script>"


@pytest.fixture(scope="module")
def report(shop, tmp_path_factory):
    """Popularity needs no training, and the page is the same for every backbone."""
    folder = tmp_path_factory.mktemp("report")
    log = shop[0][shop[0]["user_id"] < "shopper-3000"]
    items = shop[1].assign(title=HOSTILE).fillna({"kg_co2e": 5})
    result = Study(Config(backbones=["popular"], label=HOSTILE), folder).run(log, items)
    return folder / "report.html", result.summary


def test_the_page_opens_with_the_decision_and_keeps_text_as_text(report):
    page = report[0].read_text()
    assert re.search("<h1>(.*)</h1>", page)[1] == report[1]["sentence"]
    assert "&lt;script&gt;document.title" in page
    assert "<script>document.title" not in page
    assert len(page) < 10_000_000


def test_report_writes_the_same_page_again(report):
    page = report[0].read_bytes()
    report[0].unlink()
    Study(out=report[0].parent).report()
    assert report[0].read_bytes() == page


def test_the_report_says_when_a_backbone_does_not_beat_popularity(shop_run):
    from greentilt.report.wording import cautions

    summary = shop_run[1].summary
    weak = pd.DataFrame(summary["results"]).assign(ndcg=[0.01, 0.01, 0.02, 0.02]).to_dict("records")
    assert not any("popularity" in note for note in summary["cautions"])
    assert cautions(summary | {"results": weak})[0].startswith("BPR does not beat popularity")


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")
def test_a_browser_draws_the_plots_without_a_network(report, tmp_path):
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    command = ["chromium", *(f"--{flag}" for flag in flags.split()), "--disable-sync", f"--user-data-dir={tmp_path}"]
    command += ["--no-sandbox"] * (os.geteuid() == 0) + ["--host-resolver-rules=MAP * ~NOTFOUND", "--dump-dom"]
    page = subprocess.run([*command, report[0].as_uri()], capture_output=True, text=True, timeout=120).stdout
    assert len(re.findall('class="plot js-plotly-plot"', page)) == 2
    assert page.count('<path class="point') > 100
    assert "<title>&lt;script&gt;" in page
