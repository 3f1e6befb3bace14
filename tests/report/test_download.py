"""The review list's button, in Chromium and without a network."""

import shutil
import time
from pathlib import Path

import pytest

from tests.report.chromium import Chromium

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")]


def test_the_button_saves_the_file_that_the_folder_holds(run, tmp_path):
    browser, saved = Chromium(tmp_path), tmp_path / "review.csv"
    try:
        browser.send("Page.setDownloadBehavior", behavior="allow", downloadPath=str(tmp_path))
        browser.open(run.report().decode())
        browser.evaluate("document.getElementById('review-save').click()")
        deadline = time.monotonic() + 60
        while not (saved.exists() and saved.stat().st_size) and time.monotonic() < deadline:
            time.sleep(0.1)
        assert browser.complaints() == []
    finally:
        browser.close()
    assert saved.read_bytes() == Path(str(run.folder), "review.csv").read_bytes()
