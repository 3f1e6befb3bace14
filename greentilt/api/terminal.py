"""What a command prints when its run is finished."""

from collections.abc import Iterator

from greentilt.api.result import Result
from greentilt.report import changes, opening, risks
from greentilt.report.wording import results_table
from greentilt.store.ownership import LISTS, PAPER_TABLES, REPORT, WINNER
from greentilt.store.summary import RunSummary


def show(result: Result) -> None:
    """Print the decision, the results, the cautions and where the outputs are."""
    summary, said = result.record, []
    if isinstance(summary, RunSummary):
        said = risks.overturning(summary)
        print(*_first_screen(summary, str(result.folder)), *(f"Risk: {risk}" for risk in said), "", sep="\n")
    print(summary.sentence, "", sep="\n")
    if not isinstance(summary, RunSummary):
        for name, run in summary.catalogs.items():
            if changes.missed(run, run.decision):
                text, command = opening.advice(run, str(result.folder / name))
                print(f"{name}: {changes.missed_sentence(run)} {text}", f"  {command}".rstrip(), sep="\n")
    print(results_table(summary).to_string(index=False), "", sep="\n")
    for caution in summary.cautions:
        if caution not in said:
            print(f"Note: {caution}")
    print(*_outputs(result), sep="\n")


def _first_screen(run: RunSummary, folder: str) -> Iterator[str]:
    yield opening.headline(run)
    cards = opening.cards(run)
    width = max((len(card.name) for card in cards), default=0)
    for card in cards:
        yield f"  {card.name:{width}} {card.change:>7}  {card.certainty} (95% range: {card.interval})"
    text, command = opening.advice(run, folder)
    yield text
    if command:
        yield f"  {command}"
    if cards:
        yield opening.OFFLINE


def _outputs(result: Result) -> Iterator[str]:
    summary = result.record
    yield f"Report: {result.folder / REPORT}"
    if PAPER_TABLES in summary.outputs:
        yield f"Tables: {result.folder / PAPER_TABLES}"
    labels = {LISTS: "Lists: ", WINNER: "Winner:", "items.faiss": "Index: "}
    for run in result.catalogs.values() or [result]:
        for name in run.record.outputs:
            if label := labels.get(name.rpartition("/")[2]):
                yield f"{label} {run.folder / name}"
        if isinstance(run.record, RunSummary) and run.record.review:
            yield f"Review: {run.folder}/{run.record.review.file}"
    if isinstance(summary, RunSummary) and summary.tuning:
        yield f"Trials: tensorboard --logdir {result.folder / summary.tuning.tensorboard}"
