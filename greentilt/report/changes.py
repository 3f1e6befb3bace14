"""The changes that a decision is judged by, in words: carbon, revenue and accuracy."""

from greentilt.data.indicators import KG
from greentilt.evaluation.budgets import missed_budgets
from greentilt.report import terms
from greentilt.store.row_names import REVENUE
from greentilt.store.summary import Figures, Findings

NO_CHANGE = 0.0005  # which would be written as 0.0%


def objective_name(run: Findings) -> str:
    """What the run lowers."""
    return "carbon" if run.objective == KG else terms.clipped(run.objective, 40)


def saving_name(run: Findings) -> str:
    """The headline's measure, as in "30% less ..."."""
    return objective_name(run) + (" per purchase" if run.counted_on == "purchases" else "")


def leading(run: Findings) -> dict[str, str]:
    """The measures that lead every account of a run, with their names. Revenue is among them where it is known."""
    saving = saving_name(run) + (" shown" if run.counted_on == "shown" else "")
    return {run.saving_measure: saving} | ({REVENUE: revenue_name(run)} if run.money else {}) | {"ndcg": "accuracy"}


def revenue_name(run: Findings) -> str:
    """What the run's `revenue` sums."""
    return "margin" if run.money and run.money.is_margin else "revenue"


def listed(run: Findings, row: Figures) -> str:
    """A row's leading changes, as in "carbon per purchase -20.0%, accuracy -2.0%"."""
    return ", ".join(f"{name} {terms.signed(row.change(measure))}" for measure, name in leading(run).items())


def missed(run: Findings, row: Figures) -> dict[str, float]:
    """The run's budgets that a row exceeds on test, by their measure. A target takes the place of the budgets."""
    return {} if run.target is not None else missed_budgets(row, run.budget, run.revenue_budget)


def missed_sentence(run: Findings) -> str:
    """Says which budgets the decision missed on test. It is empty if all held."""
    names, row = {"ndcg": "accuracy", REVENUE: revenue_name(run)}, run.decision
    parts = [
        f"{terms.percent(most)} {names[measure]} budget ({terms.signed(row.change(measure))})"
        for measure, most in missed(run, row).items()
    ]
    return f"The {' and the '.join(parts)} {'were' if parts[1:] else 'was'} missed on test." if parts else ""


def rough(change: float) -> str:
    """The size of a change, without a decimal where that would claim too much."""
    return f"{abs(change):.0%}" if 0.0995 <= abs(change) < 0.99 else f"{abs(change):.1%}"


def moves(change: float | None) -> str:
    """A change as a verb."""
    if change is None:
        return "has no measurable change"
    if abs(change) < NO_CHANGE:
        return "stays the same"
    return f"{'falls' if change < 0 else 'rises'} by {abs(change):.1%}"


def capital(text: str) -> str:
    """With a capital first letter, and the rest as it is."""
    return text[:1].upper() + text[1:]
