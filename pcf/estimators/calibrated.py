"""The default estimator. `pcf.prior` and `pcf.calibrated` have its mathematics."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from greentilt.errors import InputError
from greentilt.pcf.catalog import NO_FOLD
from greentilt.pcf.encoder import Encoder, model_revision
from greentilt.pcf.estimator import Estimates, Estimator, Runner
from greentilt.pcf.footprints import Neighbours, Texts, quote
from greentilt.pcf.library.load import load_library
from greentilt.pcf.settings import EstimateSettings
from greentilt.progress import logger
from greentilt.registry import register

UNCLEAR_SHARE = 0.2  # of the items without a type, above which the user is told


@register
class Calibrated(Estimator):
    """A learnt reader of catalogs, corrected by measured products and, with `estimate.use_llm`, by an LLM."""

    name = "calibrated"
    shrinks_errors = True
    obeys_corrections = True

    def load(self, measured: pd.DataFrame | None, settings: EstimateSettings) -> Callable[[pd.DataFrame], pd.DataFrame]:
        from greentilt.pcf.calibrated import CalibratedEstimator

        return CalibratedEstimator(Encoder(settings.encoder), measured, settings).estimate

    def data_version(self, settings: EstimateSettings) -> str:
        """The library and the weights need no place in it, since the products carry what they made of them."""
        return model_revision(settings.encoder)

    def hides_folds(self, settings: EstimateSettings) -> bool:
        return not settings.use_llm

    def run(self, runner: Runner, products: pd.DataFrame, measured: pd.DataFrame | None) -> Estimates:
        from greentilt.pcf.belief import Belief, belief_table, with_life_cycle

        products, measured = _with_beliefs(runner, products, measured)
        belief = Belief.from_frame(products)
        _refuse_unusable_mass(products, belief.product_type, runner.settings)
        if measured is None:
            estimates = with_life_cycle(belief_table(belief), belief)
        else:
            estimates = runner.estimates(products, measured)
        _warn_if_unclear(products, estimates)
        if not runner.settings.use_llm:
            return estimates, {}

        from greentilt.pcf.asking import llm_answers

        answers, fallbacks = llm_answers(runner, products, measured, estimates)
        return runner.estimates(products.assign(llm_kg_co2e=answers), measured), fallbacks

    def life_cycles(self, runner: Runner, products: pd.DataFrame) -> pd.DataFrame:
        from greentilt.pcf.prior import library_belief
        from greentilt.pcf.stated import stated_life_cycles

        belief = library_belief(products, runner.readings(products), runner.settings)
        return stated_life_cycles(products, belief, load_library(runner.settings))

    def held_out(
        self, runner: Runner, reference: pd.DataFrame, groups: np.ndarray, neighbours: Neighbours
    ) -> Estimates:
        from greentilt.pcf.calibrated import CalibratedEstimator

        if runner.settings.use_llm:
            raise InputError("benchmark scores calibrated and the LLM apart. Unset estimate.use_llm.")
        estimator = CalibratedEstimator(Encoder(runner.settings.encoder), settings=runner.settings)
        return estimator.estimate_held_out(reference, groups), {}


def _with_beliefs(
    runner: Runner, products: pd.DataFrame, measured: pd.DataFrame | None
) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """Both tables with the columns of `Belief.to_frame`.

    The catalog's measured items are pooled with its other items, so that measuring one does not change what is around
    the rest. An outside reference is a catalog of its own.
    """
    from greentilt.pcf.prior import library_belief

    def believed(items: pd.DataFrame) -> pd.DataFrame:
        return library_belief(items, runner.readings(items), runner.settings).to_frame().set_axis(items.index)

    if measured is None:
        return products.join(believed(products)), None
    is_own = measured["own"].to_numpy(bool)
    catalog = pd.concat([products, measured[is_own]], join="inner", ignore_index=True)
    # In a back-test, the hidden items are in both tables. They are pooled once, as measured ones.
    is_hidden = (catalog.index < len(products)) & (catalog.get("fold", NO_FOLD) != NO_FOLD)
    same = catalog.groupby(list(catalog), dropna=False, sort=False).ngroup()
    once = believed(catalog[~is_hidden]).set_axis(same[~is_hidden])
    catalog = once[~once.index.duplicated()].loc[same]
    beliefs = [catalog[len(products) :].set_axis(measured.index[is_own])]
    if not is_own.all():
        beliefs.append(believed(measured[~is_own]))
    return products.join(catalog[: len(products)].set_axis(products.index)), measured.join(pd.concat(beliefs))


def _refuse_unusable_mass(products: pd.DataFrame, type_names: Texts, settings: EstimateSettings) -> None:
    """A mass scales a type's footprint by its ratio to the type's own mass, which a user's type may lack."""
    if "weight_is_corrected" not in products:
        return
    types, typed = load_library(settings).types, products.assign(product_type=np.asarray(type_names))
    unusable = typed[typed["weight_is_corrected"] & typed["product_type"].isin(types["name"][types["is_mass_guessed"]])]
    if len(unusable):
        title, name = unusable.iloc[0][["title", "product_type"]]
        raise InputError(
            f"The mass of {quote(title)} is corrected, but your type {name!r} has no mass to compare it with. Give "
            "that type its mass_kg in the file of estimate.types, or correct the item's kg_co2e instead."
        )


def _warn_if_unclear(products: pd.DataFrame, estimates: pd.DataFrame) -> None:
    is_unclear = (estimates["product_type"] == "").to_numpy()
    if is_unclear.mean() > UNCLEAR_SHARE:
        logger.warning(
            f"{is_unclear.sum():,} of {len(products):,} items ({is_unclear.mean():.0%}) were not understood, such as "
            f"{quote(products['title'].iloc[is_unclear.argmax()])}. Their footprints are rough guesses. Give the items "
            "categories and prices, or set their types with --corrections."
        )
