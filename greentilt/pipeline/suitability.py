"""What a run cannot do: a method on the wrong backbone, or a table of what it does not measure."""

from collections.abc import Mapping, Sequence

from greentilt.config.tree import Config
from greentilt.errors import InputError, did_you_mean
from greentilt.models.backbone import Backbone
from greentilt.pcf.estimator import Estimator
from greentilt.progress import logger
from greentilt.rerank.reranker import Reranker, check_grids
from greentilt.store.row_names import GRACE, MOST_BOUGHT, OWN_SCORES

DEFAULT_BACKBONE, DEFAULT_NEURAL_BACKBONE = "hybrid", "bpr"


def unmet_need(method: str, backbone: Backbone | None) -> str | None:
    """What a method needs and the backbone is not, if anything. Popularity and a user's scores have no backbone."""
    if method == GRACE:
        return None if backbone and backbone.has_gradients else "a backbone with gradients, such as bpr or sasrec"
    if Reranker.named(method).whole_catalog and not (backbone and backbone.dot_product):
        return "a dot-product backbone, such as bpr or sasrec"
    return None


def default_backbone(config: Config) -> str:
    """The most accurate backbone, unless a method needs gradients or vectors, or a variant is for the neural one."""
    hybrid, configs = Backbone.named(DEFAULT_BACKBONE)(), (config, *config.variant_configs().values())
    needs_neural = any(unmet_need(method, hybrid) for each in configs for method in each.method_names)
    is_named = any(DEFAULT_NEURAL_BACKBONE in each.backbones for each in configs)
    return DEFAULT_NEURAL_BACKBONE if needs_neural or is_named else DEFAULT_BACKBONE


def check_methods(config: Config, backbones: Mapping[str, Backbone | None]) -> None:
    """Refuse a method that suits none of the run's backbones, and say where else one is left out."""
    configs = config, *config.variant_configs().values()
    for method in dict.fromkeys(name for each in configs for name in each.method_names):
        needs = {name: need for name, backbone in backbones.items() if (need := unmet_need(method, backbone))}
        if needs:
            sentence = f"The method {method} needs {next(iter(needs.values()))}"
            if len(needs) == len(backbones):
                given = "your own scores" if OWN_SCORES in needs else " or ".join(needs)
                raise InputError(f"{sentence}, not {given}. Try --method purchase.")
            logger.warning(f"{sentence}, so it is left out for {' and '.join(needs)}")
    running = {label for name in backbones for label in config.variant_configs(name)}
    if idle := [label for label in config.variants if label not in running]:
        logger.warning(f"Variants left out, since their backbones are not in this run: {', '.join(idle)}")


def check_backbones(config: Config, names: Sequence[str], backbones: Mapping[str, Backbone]) -> None:
    """Refuse a baseline that the log rules out, and say so if nothing reads the `train` settings."""
    if MOST_BOUGHT in names and config.data.mask_seen:
        raise InputError(f"{MOST_BOUGHT} lists what a shopper has bought before. Set data.mask_seen to false.")
    if config.train.model_fields_set and not any(each.has_gradients for each in backbones.values()):
        logger.warning(f"The train.* settings are not used by {' or '.join(names)}. For them, add --backbone bpr.")


def check_config(config: Config) -> None:
    """Refuse settings that make no whole run. `Config` does not, since that of a variant need not make one."""
    if config.choice.rule != "budget":
        raise InputError("choice.rule: ndcg keeps no budget, so it cannot make the decision. Set it in a variant.")
    tables = config.tables
    measured = [*config.method_names, *config.variants, *config.methods_beside]
    if unknown := [name for name in (*tables.compare, *tables.ablation) if name not in measured]:
        raise InputError(f"tables: {unknown[0]!r} is not among the methods and variants: {', '.join(measured)}.")
    if (longest := max(tables.cutoffs, default=0)) > config.rerank.k:
        raise InputError(f"tables.cutoffs goes past rerank.k, {config.rerank.k}. Set rerank.k to {longest}.")
    for each in (config, *config.variant_configs().values()):
        check_grids(each.rerank)
        for method in set(each.methods) - {GRACE}:
            each.part(Reranker, method)
        check_options(each)


def check_options(config: Config) -> None:
    """Refuse options under a name that no part has, which would otherwise go unread."""
    for name in config.options:
        if name not in (known := [*Reranker.names(), *Backbone.names(), *Estimator.names()]):
            suggestion = did_you_mean(name, known)
            raise InputError(f"options: no re-ranker, backbone or estimator is named {name!r}. {suggestion}")
