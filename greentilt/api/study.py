"""The Python interface. Every command is one method of `Study`."""

import os
import tempfile
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import pandas as pd

from greentilt.api.check import check
from greentilt.api.checked import Checked
from greentilt.api.edits import refuse_edits_in_run
from greentilt.api.reading import Given, open_run, read_tables, with_counts_logged
from greentilt.api.result import Result
from greentilt.config.files import TABLES
from greentilt.config.tree import Config
from greentilt.data.as_written import with_as_written
from greentilt.data.catalog import Catalog
from greentilt.data.corrections import awaits_estimate
from greentilt.data.footprints import own_footprints
from greentilt.data.indicators import KG
from greentilt.data.stored_log import load_log
from greentilt.data.tables import schemas
from greentilt.data.tables.formats import Source
from greentilt.data.tables.orders.derived_catalog import derived_catalog
from greentilt.data.tables.read import read_id_list
from greentilt.errors import InputError
from greentilt.grace.tuning.space import checked_space
from greentilt.jobs.placement.threads import share_the_machine
from greentilt.jobs.stages.lists import MakeLists
from greentilt.models.folder import read_description
from greentilt.models.imported import exported
from greentilt.pipeline.paper_figures import estimator_rows
from greentilt.pipeline.prepare import Inputs, estimated_catalog
from greentilt.pipeline.publish import joined_points
from greentilt.pipeline.runs import run_catalog, run_catalogs, run_search
from greentilt.pipeline.suitability import check_options
from greentilt.progress import logger, show_progress
from greentilt.rerank.methods.linear import LambdaRule
from greentilt.serving.finished_run import FinishedRun
from greentilt.serving.policy import rerank_table
from greentilt.serving.shop_rules import ShopRules
from greentilt.serving.substitutes.pairs import has_titles, substitute_pairs
from greentilt.store.cache import StageCache
from greentilt.store.locations import Location
from greentilt.store.outputs import check_outputs, replace_outputs
from greentilt.store.ownership import REPORT, TRIALS, WINNER
from greentilt.store.row_names import GRACE, OWN_SCORES
from greentilt.store.summary import EstimatorRow, StudySummary, read_summary

if TYPE_CHECKING:
    from greentilt.pcf.benchmark import BenchmarkResult

Ids = Source | Collection[str]


class Study:
    """Settings and a folder.

    Each table that a method takes is a DataFrame or a path, and one that is left out is the config's. docs/data.md
    lists their columns. Bad input raises `InputError`, and work that fails raises `JobError`.

    Args:
        config: The settings. By default, `Config()`.
        out: The run's folder, local or `s3://`. By default it is a temporary one that lasts as long as the study.
    """

    def __init__(self, config: Config | None = None, out: str | os.PathLike[str] | None = None) -> None:
        self.config = config or Config()
        self._out = out
        share_the_machine()
        show_progress()

    @cached_property
    def folder(self) -> Location:
        """Where the stages and the outputs are."""
        if self._out is not None:
            return Location.parse(self._out)
        self._temporary = tempfile.TemporaryDirectory(prefix="greentilt-")
        return Location.parse(self._temporary.name)

    def run(
        self,
        interactions: Source | None = None,
        items: Source | None = None,
        reference: Source | None = None,
        *,
        corrections: Source | None = None,
    ) -> Result:
        """Estimate footprints, train, apply each method, choose on validation, and write the lists and the report.

        Args:
            interactions: The log: user_id and item_id, with an optional timestamp, order id and more.
            items: The catalog: item_id, with a title or a footprint. Order lines with titles need none.
            reference: Measured products for the estimator to learn from: title and kg_co2e.
            corrections: An item_id or a category, with the product_type, mass_kg or kg_co2e that it should have.

        Returns:
            The finished run. Stages that the folder already holds were not repeated.
        """
        given = {"interactions": interactions, "items": items, "reference": reference, "corrections": corrections}
        return self._run(self.config, given, with_baselines=True)

    def train(
        self, interactions: Source | None = None, items: Source | None = None, *, corrections: Source | None = None
    ) -> Result:
        """`run` without any method: the backbones, their accuracy and their own lists."""
        config = self.config.with_overrides({"methods": (), "variants": {}, "tables": {}})
        return self._run(
            config, {"interactions": interactions, "items": items, "reference": None, "corrections": corrections}
        )

    def finetune(
        self,
        interactions: Source | None = None,
        items: Source | None = None,
        reference: Source | None = None,
        *,
        corrections: Source | None = None,
    ) -> Result:
        """`run` with GRACE as the one method, at the config's settings. Variants still run."""
        config = self.config.with_overrides({"methods": [GRACE], "tables": {}})
        return self._run(
            config, {"interactions": interactions, "items": items, "reference": reference, "corrections": corrections}
        )

    def tune(
        self,
        interactions: Source | None = None,
        items: Source | None = None,
        reference: Source | None = None,
        *,
        corrections: Source | None = None,
    ) -> Result:
        """Search `tune.space` on validation, then `finetune` with the winner, which is written as `best.yaml`."""
        config = self.config.with_overrides({"methods": [GRACE], "tables": {}})
        if len(config.backbones) > (0 if config.checkpoint else 1):
            raise InputError("tune searches for one backbone at a time. Name only one, or none beside a checkpoint.")
        checked_space(config.tune, config.grace, config.train, config.choice, imported=bool(config.checkpoint))
        given = {"interactions": interactions, "items": items, "reference": reference, "corrections": corrections}
        inputs = open_run(config, self.folder, given, more_outputs=(TRIALS, WINNER))
        return Result(self.folder, run_search(inputs), tuple(inputs.cache.computed), self)

    def sweep(
        self,
        candidates: Source | None = None,
        items: Source | None = None,
        heldout: Source | None = None,
        reference: Source | None = None,
        *,
        corrections: Source | None = None,
    ) -> Result:
        """`run` on the scores of your own recommender.

        Args:
            candidates: Its past scores: user_id, item_id and score.
            items: The catalog.
            heldout: What the users chose after those scores: user_id and item_id, with an optional split.
            reference: Measured products for the estimator to learn from.
            corrections: As for `run`.
        """
        given = {"candidates": candidates, "items": items, "heldout": heldout, "reference": reference}
        return self._run_one(self.config, given | {"corrections": corrections}, with_baselines=False)

    def check(self, *tables: Source, **named: Source) -> Checked:
        """How each table is understood, and what is wrong with it.

        Args:
            *tables: Tables whose columns tell their role.
            **named: Tables by their role, as in `items=...`.
        """
        catalogs = [] if tables or named else list(self.config.catalog_configs().values())
        checked = Checked()
        for config in catalogs or [self.config]:
            configured = {name: path for name in TABLES if (path := getattr(config, name))}
            checked += check(tables, configured | named, config)
        return checked

    def estimate(
        self, items: Source | None = None, reference: Source | None = None, *, corrections: Source | None = None
    ) -> pd.DataFrame:
        """A footprint for every one of `items`, in the table's order. The other tables are as for `run`."""
        given = {"items": items, "reference": reference, "corrections": corrections}
        catalog, fallbacks = estimated_catalog(self._inputs(self.config, given))
        for cause, count in fallbacks.items():
            logger.warning(f"LLM replies not used ({cause}): {count:,}")
        return with_as_written(catalog.footprints)

    def benchmark(
        self, reference: Source | None = None, protocol: Literal["leave-one-out", "company-out"] = "leave-one-out"
    ) -> BenchmarkResult:
        """Score the config's estimator on measured products that are hidden from it.

        Args:
            reference: The products: title and kg_co2e.
            protocol: Whether one product is hidden at a time, or all of a company's.

        Returns:
            The errors as `.scores`, and each product's estimate as `.predictions`.
        """
        if protocol not in ("leave-one-out", "company-out"):
            raise InputError(f"Unknown protocol {protocol!r}. Choose leave-one-out or company-out.")
        return self._with_reference(self.config, reference).benchmark(protocol)

    def rerank(
        self,
        candidates: Source | None = None,
        items: Source | None = None,
        *,
        lam: float,
        corrections: Source | None = None,
    ) -> pd.DataFrame:
        """Each user's top k by the lambda rule. Nothing is estimated: an unknown footprint is a mean.

        Args:
            candidates: user_id, item_id and score.
            items: item_id and kg_co2e, or what `estimate` returned.
            lam: From 0, accuracy alone, to 1, carbon alone.
            corrections: An item_id or a category, with the kg_co2e that it should have.
        """
        config, reranker = self.config, LambdaRule.configured(self.config.rerank, {})
        reranker.check_setting(lam, "lambda")
        given = {"candidates": candidates, "items": items, "corrections": corrections}
        tables = read_tables(config, given, with_rules=True)
        if awaits_estimate(tables["items"].frame).any():
            raise InputError(
                f"{tables['corrections'].source} sets a type or a mass, and rerank estimates nothing. Pass it to "
                "`greentilt estimate`, and the file that this writes to rerank."
            )
        catalog = Catalog.of(tables["items"], own_footprints(tables["items"].frame), config.indicators)
        if catalog.footprints is None and KG in config.indicators:
            raise InputError(
                f"{catalog.source} has no footprints. Give it a kg_co2e column, or pass the file that "
                "`greentilt estimate` makes from it."
            )
        rules = ShopRules.of(config.rules, tables)
        pairs = substitute_pairs(catalog, None) if reranker.like_for_like and has_titles(catalog) else None
        pool, k = config.rerank.pool, config.rerank.k
        return rerank_table(tables["candidates"], catalog, reranker, lam, pool, k, rules, pairs)

    def recommend(
        self,
        users: Ids | None = None,
        allowed: Ids | None = None,
        *,
        interactions: Source | None = None,
        candidates: Source | None = None,
        backbone: str | None = None,
        method: str | None = None,
        setting: float | None = None,
        lam: float | None = None,
        k: int | None = None,
    ) -> pd.DataFrame:
        """Lists from the run in this study's folder. Whatever is left out is as the run decided.

        Args:
            users: Their ids, as a list or a table. By default, all users of the run or of today's table.
            allowed: The ids of the only items to recommend. If the table has stock, that replaces the run's.
            interactions: Today's events, which are added to the run's histories.
            candidates: Today's scores, to re-rank on the run's scales.
            backbone: Another of the run's backbones.
            method: Another of its methods, or "none".
            setting: Another strength for the re-ranker.
            lam: Use the lambda rule, at this lambda.
            k: The length of a list.

        Returns:
            A row for each user and rank, with the columns of `lists.parquet`.
        """
        run, config = _finished_run(self.folder), self.config
        if k is None:
            k = config.rerank.k if "k" in config.rerank.model_fields_set else run.summary.k
        if k < 1:
            raise InputError(f"k is {k}. A list has at least one item.")
        if lam is not None:
            if setting is not None or method not in (None, LambdaRule.name):
                raise InputError("lambda is the setting of the method linear. For another method, give a setting.")
            method, setting = LambdaRule.name, lam
        if interactions is not None and candidates is not None:
            raise InputError("Give today's interactions or today's candidates, not both.")
        if "rules" in config.model_fields_set and config.rules != run.rules.settings:
            raise InputError("The business rules belong to the run. Repeat `run` or `sweep` with the new ones.")
        policy = run.policy(backbone, method, setting, k)
        as_run = run.summary.config.section("read")  # today's files are laid out as the run's were
        is_given = "read" in config.model_fields_set
        config = config.with_overrides({"read.precedent": as_run.get("precedent")} if is_given else {"read": as_run})
        user_ids, rules = None, run.rules
        if users is not None:
            user_ids = read_id_list(users, schemas.USERS, config.read).frame["user_id"].to_numpy(object)
        if allowed is not None:
            rules = rules.among(with_counts_logged(read_id_list(allowed, schemas.ALLOWED, config.read)).frame)
        if candidates is not None:
            scores = read_tables(config, {"candidates": candidates})["candidates"]
            return run.rerank(scores, policy, k, user_ids, rules)
        if interactions is not None:
            today = read_tables(config, {"interactions": interactions})["interactions"]
            policy = run.with_histories(today, today.product_cells and derived_catalog(today).frame, policy)
            if user_ids is None:
                user_ids = today.frame["user_id"][today.frame["user_id"] != ""].drop_duplicates().to_numpy(object)
                if not len(user_ids):
                    raise InputError(f"No line of {today.source} names its customer. Say whom to serve with --users.")
        policy = run.with_rules(policy, rules, user_ids)
        return MakeLists(policy, run.impacts(policy.scorer), k, config.cluster).table(user_ids)

    def alternatives(self) -> pd.DataFrame:
        """Each item's greener substitutes, from the run in this study's folder. An item without any has no row."""
        from greentilt.serving.substitutes.alternatives import alternatives_table  # SciPy is slow to import

        run = _finished_run(self.folder)
        log = None if OWN_SCORES in run.summary.policies else load_log(run.data.folder).log
        items = run.catalog.items
        allowed = run.rules.allowed(items, items["item_id"].to_numpy(object))
        on_offer = items.assign(in_stock=True if allowed is None else allowed)  # what any rule excludes is not offered
        return alternatives_table(replace(run.catalog, items=on_offer), log)

    def export(
        self, ids: str, original: str | None = None, *, backbone: str | None = None, method: str | None = None
    ) -> bytes:
        """A model of the run in this study's folder, as the bytes of a RecBole checkpoint.

        Args:
            ids: A JSON file with the `field2id_token` of the RecBole dataset that will load it.
            original: A checkpoint of that dataset to write the weights into.
            backbone: Another of the run's backbones.
            method: Another of its methods. "none" gives the model from before a fine-tune.
        """
        scorer = _finished_run(self.folder).policy(backbone, method).scorer
        if scorer.model is None or not read_description(scorer.model.folder)[0].has_gradients:
            raise InputError(
                f"{scorer.name!r} has no weights that RecBole could load. Name another of the run's backbones with "
                "--backbone, or repeat the run with --backbone bpr."
            )
        return exported(scorer.model.folder, scorer.data.folder, ids, original)

    def result(self) -> Result:
        """The last finished run in this study's folder."""
        return Result(self.folder, read_summary(self.folder), owner=self)

    def report(self) -> Location:
        """Write `report.html` again from the folder's summary and points, and return its place."""
        result = self.result()
        refuse_edits_in_run(self.folder, result.record.inputs)
        check_outputs(self.folder, [REPORT], result.record.inputs)
        replace_outputs(self.folder, {REPORT: result.report()})
        return self.folder / REPORT

    def joint_report(self, folders: Sequence[str | os.PathLike[str]]) -> bytes:
        """The HTML of one report of the finished runs in `folders`, each as a catalog named by its folder."""
        from greentilt.report import page, wording

        places = [Location.parse(folder) for folder in folders]
        distinct = len({place.name for place in places}) == len(places)
        named = {place.name if distinct else str(place): place for place in places}
        runs = {name: _finished_run(place).summary for name, place in named.items()}
        summary = wording.with_wording(StudySummary.of(runs, self.config.label))
        return page.render(summary, joined_points(named), None).encode()

    def _run(self, config: Config, given: Given, with_baselines: bool = False) -> Result:
        if not config.catalogs:
            return self._run_one(config, given, with_baselines)
        catalogs = {}
        for name, each in config.catalog_configs().items():  # all are read before any long work starts
            own = {table: None if table in config.catalogs[name] else source for table, source in given.items()}
            catalogs[name] = open_run(each, self.folder / name, own, with_baselines, study_folder=self.folder)
        summary = run_catalogs(catalogs, config, self.folder, self._estimator_rows(config, given["reference"]))
        computed = tuple(name for inputs in catalogs.values() for name in inputs.cache.computed)
        return Result(self.folder, summary, computed, self)

    def _run_one(self, config: Config, given: Given, with_baselines: bool) -> Result:
        inputs = open_run(config, self.folder, given, with_baselines)
        summary = run_catalog(inputs, self._estimator_rows(config, given["reference"]))
        return Result(self.folder, summary, tuple(inputs.cache.computed), self)

    def _estimator_rows(self, config: Config, reference: Source | None) -> list[EstimatorRow]:
        return list(estimator_rows(self._with_reference(config, reference))) if config.tables.estimators else []

    def _with_reference(self, config: Config, reference: Source | None) -> Inputs:
        inputs = self._inputs(config, {"reference": reference})
        if not inputs.tables:
            raise InputError("No reference table was given to score estimators on. Name one with title and kg_co2e.")
        return inputs

    def _inputs(self, config: Config, given: Given) -> Inputs:
        check_options(config)
        return Inputs(config, StageCache(self.folder), read_tables(config, given))


def _finished_run(folder: Location) -> FinishedRun:
    run = FinishedRun(folder, read_summary(folder))
    refuse_edits_in_run(folder, run.summary.inputs)
    return run
