"""The review list's button and the commands, in Chromium and without a network."""

import shlex
import shutil
import time
from pathlib import Path

import pytest

from tests.report.chromium import Chromium

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")]


def test_the_button_saves_the_review_list_and_a_command_knows_its_folder(run, tmp_path):
    folder = tmp_path / "it's a $(run) 100%"
    folder.mkdir()
    browser, saved = Chromium(folder), tmp_path / "review.csv"
    try:
        browser.send("Page.setDownloadBehavior", behavior="allow", downloadPath=str(tmp_path))
        browser.open(run.report().decode())
        command = browser.evaluate("document.querySelector('.command').textContent")
        browser.evaluate("document.getElementById('review-save').click()")
        deadline = time.monotonic() + 60
        while not (saved.exists() and saved.stat().st_size) and time.monotonic() < deadline:
            time.sleep(0.1)
        assert browser.complaints() == []
    finally:
        browser.close()
    assert shlex.split(command)[:6] == ["cd", f"{folder}/", "&&", "greentilt", "recommend", "."]
    assert saved.read_bytes() == Path(str(run.folder), "review.csv").read_bytes()
