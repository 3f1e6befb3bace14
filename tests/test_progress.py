import subprocess
import sys

import pytest

PROGRAM = """
import logging
import pandas as pd
from greentilt import Config, Study
{setup}
scores = pd.DataFrame({{"user_id": list("uuvv"), "item_id": list("abab"), "score": [2, 1, 2, 1]}})
Study(Config(rerank={{"k": 1}})).sweep(scores, pd.DataFrame({{"item_id": list("ab"), "kg_co2e": [2, 1]}}), scores[::2])
"""


@pytest.mark.parametrize(
    ("setup", "line"),
    [
        ("", "scores: done"),
        ("logging.getLogger('greentilt').setLevel(logging.ERROR)", ""),
        ("logging.basicConfig(level=logging.INFO)", "INFO:greentilt:scores: done"),
    ],
)
def test_progress_follows_the_programs_logging(setup, line):
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM.format(setup=setup)], capture_output=True, text=True, check=True
    )
    assert done.stdout == ""
    assert done.stderr.startswith(line)
    assert done.stderr.count("scores: done") == bool(line)
    assert line or not done.stderr
