"""Commands that make a run's lists under another budget, ready to paste into a POSIX shell."""

import os
import shlex

from greentilt.report import terms
from greentilt.store.ownership import FINETUNE, LISTS
from greentilt.store.privacy import EMAIL
from greentilt.store.row_names import GRACE
from greentilt.store.summary import BudgetRow, Findings

HERE = "."


def printable(folder: str) -> str:
    """A run's folder as a report may name it. One whose path holds an email address is `HERE`."""
    home = os.path.expanduser("~") + "/"
    folder = "~/" + folder.removeprefix(home) if folder.startswith(home) else folder
    return HERE if EMAIL.search(folder) else folder


def lists_at(run: Findings, row: BudgetRow, folder: str, name: str) -> tuple[str, str]:
    """The command that makes the lists of a row, and the file that it writes, with `name` in its path.

    A fine-tune keeps only its chosen checkpoint, so GRACE has to run again.
    """
    if run.decision.method != GRACE:
        file = f"lists-{name}.parquet"
        return f"greentilt recommend {_quoted(folder)} --setting {terms.exact(row.setting)} --out {file}", file
    budgets = f"--choice.budget {terms.exact(row.budget)}"
    if row.revenue_budget != run.revenue_budget:
        budgets += f" --choice.revenue_budget {terms.exact(row.revenue_budget) or 'null'}"
    config = _quoted(f"{folder}/{FINETUNE}")
    return f"greentilt finetune --config {config} {budgets} --out grace-{name}", f"grace-{name}/{LISTS}"


def _quoted(path: str) -> str:
    """A shell expands only a tilde that stands outside the quotes."""
    return "~/" + shlex.quote(path[2:]) if path.startswith("~/") else shlex.quote(path)
