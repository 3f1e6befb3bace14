import re
from pathlib import Path

import pytest

from greentilt import Config

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def test_every_config_in_the_docs_loads(tmp_path):
    configs = [text for page in PAGES for text in blocks(page, "yaml") if not text.startswith("apiVersion")]
    for text in [*configs, *(file.read_text() for file in ROOT.glob("configs/*.yaml"))]:
        (tmp_path / "study.yaml").write_text(text)
        assert Config.load(tmp_path / "study.yaml") != Config()


@pytest.mark.slow
def test_the_python_example_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(blocks(ROOT / "docs" / "reference.md", "python")[0], {})
    assert capsys.readouterr().out.startswith("Re-rank BPR")
