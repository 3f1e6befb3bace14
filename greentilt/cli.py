"""The command line. Libraries are imported inside the commands, so that help is instant."""

import json
import pkgutil
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import App, CycloptsError, Parameter

from greentilt.errors import InputError, JobError
from greentilt.jobs.placement.threads import collect_garbage_rarely
from greentilt.progress import logger, show_progress

if TYPE_CHECKING:
    import pandas as pd

    from greentilt.api.result import Result
    from greentilt.api.study import Study
    from greentilt.store.locations import Location

app = App(
    name="greentilt",
    result_action="return_value",
    help="How much carbon can your recommendations shed, for how much accuracy?",
    default_parameter=Parameter(negative=(), allow_leading_hyphen=False),
)

TABLE_ENDINGS = ".csv", ".parquet"
SETTING_OF_FLAG = {"estimator": "estimate.estimator", "k": "rerank.k", "trials": "tune.trials"}


def _choices(folder: str, *others: str) -> str:
    """The built-in parts in a folder of the package, for the help. The registry would be slow to import."""
    modules = pkgutil.iter_modules([str(Path(__file__).parent / folder)])
    names = [module.name.replace("_", "-") for module in modules]
    return f"{', '.join([*names, *others])}, or the dotted path of your own."


ConfigFile = Annotated[str | None, Parameter(name="--config", help="A YAML file of settings. Flags win over it.")]
Overrides = Annotated[
    list[str] | None,
    Parameter(name="--set", help="Any setting, as choice.budget=0.02. Also written --choice.budget 0.02."),
]
Folder = Annotated[str, Parameter(name="--out", help="The run's folder. Repeat the command to resume in it.")]
OutFile = Annotated[str, Parameter(name="--out", help="A file ending in .csv or .parquet.")]
Interactions = Annotated[str | None, Parameter(help="Order lines, or user_id, item_id and an optional timestamp.")]
Items = Annotated[str | None, Parameter(help="item_id; optional title, category, brand, price, weight_kg, kg_co2e.")]
Reference = Annotated[str | None, Parameter(help="Measured products to learn from: title, kg_co2e.")]
Corrections = Annotated[str | None, Parameter(help="item_id or category, with a product_type, mass_kg or kg_co2e.")]
Candidates = Annotated[str | None, Parameter(help="user_id, item_id, score.")]
Heldout = Annotated[str | None, Parameter(help="user_id, item_id; optional split.")]
RunFolder = Annotated[str, Parameter(help="A finished run's folder.")]
OtherBackbone = Annotated[str | None, Parameter(help="Another of the run's backbones.")]
OtherMethod = Annotated[str | None, Parameter(help="Another of the run's methods, or none.")]
EstimatorFlag = Annotated[str | None, Parameter(help=f"{_choices('pcf/estimators')} Default: calibrated.")]
Backbones = Annotated[
    list[str] | None,
    Parameter(
        help=f"{_choices('models/backbones', 'popular', 'most-bought', 'a RecBole model')} Repeatable. "
        "Default: hybrid, or bpr for grace and folded."
    ),
]
Methods = Annotated[
    list[str] | None,
    Parameter(help=f"{_choices('rerank/methods', 'grace')} Repeatable. Default: linear and utility."),
]
ListLength = Annotated[int | None, Parameter(name="--k", help="Items per list. Default: 10.")]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class StudyFlags:
    """The flags of every command that estimates footprints and writes a run folder."""

    out: Folder
    items: Items = None
    reference: Reference = None
    corrections: Corrections = None
    estimator: EstimatorFlag = None
    config: ConfigFile = None
    settings: Overrides = None


@app.command(sort_key=0)
def demo(*, out: Folder = "runs/demo", settings: Overrides = None) -> None:
    """Run the main job on a generated shop."""
    from greentilt.demo.shop import write_shop

    _show(_study(None, settings, out, label="Demo shop (generated data)", **write_shop(out)).run())


@app.command(sort_key=1)
def run(
    *, interactions: Interactions = None, flags: StudyFlags, backbone: Backbones = None, method: Methods = None
) -> None:
    """From orders to footprints, a frontier, greener lists and a report. Lines with titles need no --items."""
    _show(_study(**vars(flags), interactions=interactions, backbones=backbone, methods=method).run())


@app.command(sort_key=2)
def check(
    *files: str,
    interactions: Interactions = None,
    items: Items = None,
    reference: Reference = None,
    corrections: Corrections = None,
    candidates: Candidates = None,
    heldout: Heldout = None,
    config: ConfigFile = None,
    settings: Overrides = None,
) -> None:
    """Say how each file is understood, and what is wrong with it. A file's columns tell which table it is."""
    named = {"interactions": interactions, "items": items, "reference": reference, "corrections": corrections}
    checked = _study(config, settings, candidates=candidates, heldout=heldout, **named).check(*files)
    print(checked.text)
    if checked.problems:
        raise InputError(checked.problems[0])  # stdout lists them all


@app.command(sort_key=3)
def estimate(
    items: Items = None,
    *,
    out: OutFile,
    reference: Reference = None,
    corrections: Corrections = None,
    estimator: EstimatorFlag = None,
    config: ConfigFile = None,
    settings: Overrides = None,
) -> None:
    """Give every item a footprint. Finished shards are kept in .greentilt beside the output."""
    from greentilt.api.edits import refuse_replacing_edits, write_footprints
    from greentilt.data.service import life_cycle_shares
    from greentilt.report.life_cycle import catalog_sentence
    from greentilt.store.locations import Location
    from greentilt.store.ownership import is_footprints, output_file
    from greentilt.store.summary import LifeCycleSplit

    stages = str(Location.parse(out).parent / ".greentilt")
    tables = {"items": items, "reference": reference, "corrections": corrections}
    study = _study(config, settings, stages, estimator=estimator, **tables)
    file = output_file(out, TABLE_ENDINGS, is_footprints, study.config.files)
    refuse_replacing_edits(file, study.folder)
    footprints = study.estimate()
    write_footprints(footprints, file, study.folder)
    print(f"Wrote {len(footprints):,} footprints to {out}")
    if shares := life_cycle_shares(footprints):
        print(catalog_sentence(LifeCycleSplit(**shares)))


@app.command(sort_key=4)
def benchmark(
    reference: Annotated[
        str | None, Parameter(help="Measured products: title, kg_co2e; optional category, brand.")
    ] = None,
    *,
    estimator: EstimatorFlag = None,
    protocol: Literal["leave-one-out", "company-out"] = "leave-one-out",
    as_json: Annotated[bool, Parameter(name="--json", help="One object, for the products up to 10,000 kg.")] = False,
    out: Annotated[str | None, Parameter(help="A folder for the plots, the predictions and an LLM's replies.")] = None,
    config: ConfigFile = None,
    settings: Overrides = None,
) -> None:
    """Score an estimator on measured products that are hidden from it."""
    from greentilt.report import benchmark as page
    from greentilt.report.terms import CAP_NOTE
    from greentilt.store.ownership import is_page, is_predictions, output_file

    study = _study(config, settings, out, estimator=estimator, reference=reference)
    if out:
        predictions = output_file(
            f"{study.folder}/predictions.parquet", TABLE_ENDINGS, is_predictions, study.config.files
        )
        plots = output_file(f"{study.folder}/benchmark.html", (".html",), is_page)
    result = study.benchmark(protocol=protocol)
    print(json.dumps(result.headline) if as_json else page.scores_table(result.scores).to_string(index=False))
    logger.info(CAP_NOTE)
    if out:
        predictions.write_frame(result.predictions)
        plots.write_bytes(page.render(result.scores, result.predictions, protocol).encode())
    logger.info(f"Plots: {plots}" if out else "For plots and each prediction, add --out FOLDER.")


@app.command(sort_key=5)
def train(
    *,
    out: Folder,
    interactions: Interactions = None,
    items: Items = None,
    corrections: Corrections = None,
    backbone: Backbones = None,
    config: ConfigFile = None,
    settings: Overrides = None,
) -> None:
    """Train backbones and measure them beside popularity, without re-ranking."""
    tables = {"interactions": interactions, "items": items, "corrections": corrections}
    _show(_study(config, settings, out, backbones=backbone, **tables).train())


@app.command(sort_key=6)
def finetune(*, interactions: Interactions = None, flags: StudyFlags, backbone: Backbones = None) -> None:
    """Fine-tune with GRACE, and keep the greenest checkpoint within the NDCG budget."""
    _show(_study(**vars(flags), interactions=interactions, backbones=backbone).finetune())


@app.command(sort_key=7)
def tune(
    *,
    interactions: Interactions = None,
    flags: StudyFlags,
    backbone: Annotated[str | None, Parameter(help="Default: bpr.")] = None,
    trials: Annotated[int | None, Parameter(help="Default: 16.")] = None,
) -> None:
    """Search GRACE's tau, alpha and N with Ray Tune, and fine-tune with the winner."""
    _show(_study(**vars(flags), interactions=interactions, backbones=backbone, trials=trials).tune())


@app.command(sort_key=8)
def sweep(*, candidates: Candidates = None, heldout: Heldout = None, flags: StudyFlags, method: Methods = None) -> None:
    """Find the trade-off for your own recommender's scores."""
    _show(_study(**vars(flags), candidates=candidates, heldout=heldout, methods=method).sweep())


@app.command(sort_key=9)
def rerank(
    candidates: Candidates = None,
    *,
    out: OutFile,
    lam: Annotated[float, Parameter(name="--lambda", help="From 0 (accuracy alone) to 1 (carbon alone).")],
    items: Annotated[str | None, Parameter(help="item_id, kg_co2e; or what `estimate` wrote.")] = None,
    corrections: Corrections = None,
    k: ListLength = None,
    config: ConfigFile = None,
    settings: Overrides = None,
) -> None:
    """Re-rank your own scores at one lambda."""
    from greentilt.store.ownership import is_lists, output_file

    study = _study(config, settings, candidates=candidates, items=items, corrections=corrections, k=k)
    file = output_file(out, TABLE_ENDINGS, is_lists, study.config.files)
    _write(study.rerank(lam=lam), file, out)


@app.command(sort_key=10)
def recommend(
    folder: RunFolder,
    *,
    out: OutFile,
    users: Annotated[str | None, Parameter(help="A table with user_id. Default: every user of the run.")] = None,
    allowed: Annotated[str | None, Parameter(help="A table with item_id: only these are recommended.")] = None,
    interactions: Annotated[str | None, Parameter(help="Today's events: lists for their users.")] = None,
    candidates: Annotated[str | None, Parameter(help="Today's scores, to re-rank as the run decided.")] = None,
    backbone: OtherBackbone = None,
    method: OtherMethod = None,
    setting: Annotated[float | None, Parameter(help="A re-ranker's strength, in place of the chosen one.")] = None,
    lam: Annotated[float | None, Parameter(name="--lambda", help="Use the method linear, at this lambda.")] = None,
    k: ListLength = None,
    config: ConfigFile = None,
    settings: Overrides = None,
) -> None:
    """Write lists from a finished run."""
    from greentilt.store.ownership import is_lists, output_file

    for name in (each.partition("=")[0] for each in settings or []):
        if not name.startswith(("read.", "cluster.", "rerank.k")):
            raise InputError(f"{name} belongs to the run. Repeat `run` or `sweep` with it; finished stages are kept.")
    study = _study(config, settings, folder)
    inputs = users, allowed, interactions, candidates, *study.config.files, *study.result().record.inputs
    file = output_file(out, TABLE_ENDINGS, is_lists, filter(None, inputs))
    recommend = partial(study.recommend, users, allowed, interactions=interactions, candidates=candidates)
    _write(recommend(backbone=backbone, method=method, setting=setting, lam=lam, k=k), file, out)


@app.command(sort_key=11)
def alternatives(folder: RunFolder, *, out: OutFile) -> None:
    """Write each item's greener substitutes, for its product page."""
    from greentilt.store.ownership import is_alternatives, output_file

    study = _study(None, None, folder)
    file = output_file(out, TABLE_ENDINGS, is_alternatives, study.result().record.inputs)
    _write(study.alternatives(), file, out)


@app.command(sort_key=12)
def export(
    folder: RunFolder,
    *,
    ids: Annotated[str, Parameter(help="JSON: the field2id_token of the RecBole dataset that will load it.")],
    out: Annotated[str, Parameter(help="A .pth file.")],
    original: Annotated[str | None, Parameter(help="A checkpoint of that dataset to write the weights into.")] = None,
    backbone: OtherBackbone = None,
    method: OtherMethod = None,
) -> None:
    """Write a run's model as weights that stock RecBole loads."""
    from greentilt.store.ownership import is_export, marked_as_export, output_file

    study = _study(None, None, folder)
    file = output_file(out, (".pth",), is_export, filter(None, [ids, original, *study.result().record.inputs]))
    file.write_bytes(marked_as_export(study.export(ids, original, backbone=backbone, method=method)))
    print(f"Wrote {out}")


@app.command(sort_key=13)
def report(
    folder: str,
    /,
    *more: str,
    out: Annotated[str | None, Parameter(help="An .html file: one report of all the runs, side by side.")] = None,
) -> None:
    """Write each run folder's report.html again."""
    from greentilt.store.ownership import is_page, output_file

    if out:
        output_file(out, (".html",), is_page).write_bytes(_study(None, None).joint_report([folder, *more]))
        print(out)
    else:
        for each in (folder, *more):
            print(_study(None, None, each).report())


def _study(config: str | None, settings: list[str] | None, out: str | None = None, **flags: Any) -> Study:
    """A study of the config file, under the flags that were given and then under each `--set`."""
    from greentilt.api.study import Study
    from greentilt.config.files import parse_override
    from greentilt.config.tree import Config

    given = {SETTING_OF_FLAG.get(name, name): value for name, value in flags.items() if value is not None}
    return Study(Config.load(config, given | dict(map(parse_override, settings or []))), out)


def _show(result: Result) -> None:
    from greentilt.api.terminal import show

    show(result)


def _write(table: pd.DataFrame, file: Location, out: str) -> None:
    from greentilt.data.tables.write import write_table

    write_table(table, file)
    print(f"Wrote {len(table):,} rows to {out}")


def _dotted_flags_as_set(arguments: Sequence[str]) -> list[str]:
    """`--choice.budget 0.02` becomes `--set=choice.budget=0.02`."""
    rewritten, rest = [], iter(arguments)
    for argument in rest:
        if re.match(r"--(\w+\.|(seed|refit|label|backtest|indicators|data_dir)\b)", argument):
            argument = f"--set={argument[2:]}" + ("" if "=" in argument else f"={next(rest, '')}")
        rewritten.append(argument)
    return rewritten


def main(arguments: Sequence[str] | None = None) -> None:
    """Run one command. Bad input exits with 2, and failed work with 1."""
    try:
        show_progress(always=True)
        collect_garbage_rarely()
        app(_dotted_flags_as_set(sys.argv[1:] if arguments is None else arguments), exit_on_error=False)
    except CycloptsError:  # already printed
        sys.exit(2)
    except (InputError, JobError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
