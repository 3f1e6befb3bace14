"""Commands that make a run's lists under another budget, ready to paste into a POSIX shell."""

import shlex

from greentilt.report import terms
from greentilt.store.ownership import FINETUNE, LISTS
from greentilt.store.row_names import GRACE
from greentilt.store.summary import BudgetRow, Findings

HERE = "."  # a page holds no path, which could name somebody and would go stale when the folder is moved


def lists_at(run: Findings, row: BudgetRow, folder: str, name: str) -> tuple[str, str]:
    """The command that makes the lists of a row, and the file that it writes, with `name` in its path.

    A fine-tune keeps only its chosen checkpoint, so GRACE has to run again.
    """
    if run.decision.method != GRACE:
        file = f"lists-{name}.parquet"
        return f"greentilt recommend {shlex.quote(folder)} --setting {terms.exact(row.setting)} --out {file}", file
    budgets = f"--choice.budget {terms.exact(row.budget)}"
    if row.revenue_budget != run.revenue_budget:
        budgets += f" --choice.revenue_budget {terms.exact(row.revenue_budget) or 'null'}"
    config = shlex.quote(f"{folder}/{FINETUNE}")
    return f"greentilt finetune --config {config} {budgets} --out grace-{name}", f"grace-{name}/{LISTS}"
