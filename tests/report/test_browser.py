"""The page in Chromium."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from urllib.parse import unquote

import pytest

from greentilt.report import terms
from greentilt.report.page import render
from tests.report.examples import HOSTILE, finetuned, two_catalogs


def browse(page, folder):
    """What report_probe.js saw."""
    if not shutil.which("chromium"):
        pytest.skip("chromium is not on PATH")
    probe = (Path(__file__).parent / "report_probe.js").read_text()
    (folder / "page.html").write_text(page.replace("</head>", f"<script>{probe}</script></head>", 1))
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    command = ["chromium", *(f"--{flag}" for flag in flags.split()), "--disable-sync", f"--user-data-dir={folder}"]
    command += ["--no-sandbox"] * (os.geteuid() == 0) + ["--host-resolver-rules=MAP * ~NOTFOUND", "--dump-dom"]
    command += ["--virtual-time-budget=60000", "--enable-logging=stderr", (folder / "page.html").as_uri()]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    seen = json.loads(unquote(re.search("<title>(.*?)</title>", done.stdout)[1]))
    assert ":CONSOLE" not in done.stderr
    assert (seen["problems"], seen["fetched"], seen["injected"]) == ([], [], 0)
    assert seen["drawn"] == seen["places"]
    assert all(seen["views"])
    saved = [(each["name"], each["tag"], each["width"]) for each in seen["saved"]]
    assert saved == [(f"{name}.svg", "svg", "720") for name in seen["places"]]
    return seen


@pytest.mark.slow
def test_in_a_browser_the_slider_moves_the_list_and_plots_are_saved(run, tmp_path):
    seen, example = browse(run.report().decode(), tmp_path), run.summary["example"]
    lists = {step["setting"]: [example["items"][at]["title"] for at in step["list"]] for step in example["steps"]}
    chosen = lists[run.summary["decision"]["setting"]]
    assert seen["lists"] == [chosen, lists[0], lists[max(lists)], chosen]
    assert lists[0] != chosen != lists[max(lists)]
    assert seen["places"] == ["frontier", "close-up", "sensitivity", "heat-map", "split"]
    assert "kg CO2e per item in the top 10" in seen["saved"][0]["text"]


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["search", "study"])
def test_in_a_browser_names_in_plots_stay_text(run, healthy, kind, tmp_path):
    parts = finetuned(run) if kind == "search" else (*two_catalogs(run, healthy, HOSTILE), None)
    seen = browse(render(*parts), tmp_path)
    assert terms.clipped(HOSTILE, 40) in seen["labels"]
    assert {"trials", "trials-2", "back-test"} <= set(seen["places"]) or kind == "study"
