"""What a command prints when its run is finished."""

from greentilt.api.result import Result
from greentilt.report.wording import results_table
from greentilt.store.summary import RunSummary


def show(result: Result) -> None:
    """Print the decision, the results, the cautions and where the outputs are."""
    summary = result.record
    print(summary.sentence, "", results_table(summary).to_string(index=False), "", sep="\n")
    for caution in summary.cautions:
        print(f"Note: {caution}")
    print(f"Report: {result.folder / 'report.html'}")
    if "tables.md" in summary.outputs:
        print(f"Tables: {result.folder / 'tables.md'}")
    labels = {"lists.parquet": "Lists: ", "best.yaml": "Winner:", "items.faiss": "Index: "}
    for run in result.catalogs.values() or [result]:
        for name in run.record.outputs:
            if label := labels.get(name.rpartition("/")[2]):
                print(label, run.folder / name)
    if isinstance(summary, RunSummary) and summary.tuning:
        print(f"Trials: tensorboard --logdir {result.folder / summary.tuning.tensorboard}")
