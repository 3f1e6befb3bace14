"""What a run cannot do: a method on the wrong backbone, or a table of what it does not measure."""

from collections.abc import Sequence

from greentilt.config.tree import DEFAULT_METHODS, Config
from greentilt.errors import InputError
from greentilt.models.names import BACKBONES
from greentilt.progress import logger
from greentilt.store.row_names import OWN_SCORES, POPULAR

DEFAULT_BACKBONE = "bpr"
DOT_PRODUCT = tuple(name for name in BACKBONES if name not in ("neumf", POPULAR))
NEEDS = {"folded": f"a dot-product backbone ({', '.join(DOT_PRODUCT)})", "grace": "a trained backbone"}


def suits(method: str, backbone: str) -> bool:
    if method == "folded":
        return backbone in DOT_PRODUCT
    return method != "grace" or backbone not in (POPULAR, OWN_SCORES)


def refuse_unmeasured(config: Config) -> None:
    """Not a check of `Config` itself, since a variant's config has the run's tables and a rule of its own."""
    if config.choice.rule != "budget":
        raise InputError("choice.rule: ndcg keeps no budget, so it cannot make the decision. Set it in a variant.")
    tables = config.tables
    measured = [*config.methods, *config.variants, *(DEFAULT_METHODS if config.methods == ("grace",) else ())]
    if unknown := [name for name in (*tables.compare, *tables.ablation) if name not in measured]:
        raise InputError(f"tables: {unknown[0]!r} is not among the methods and variants: {', '.join(measured)}.")
    if (longest := max(tables.cutoffs, default=0)) > config.rerank.k:
        raise InputError(f"tables.cutoffs goes past rerank.k, {config.rerank.k}. Set rerank.k to {longest}.")


def refuse_unsuited(config: Config, backbones: Sequence[str]) -> None:
    """A method must suit some backbone. It is left out for the others."""
    for method in dict.fromkeys([*config.methods, *(each.methods[0] for each in config.variant_configs().values())]):
        unsuited = [name for name in backbones if not suits(method, name)]
        if len(unsuited) == len(backbones):
            given = "your own scores" if unsuited == [OWN_SCORES] else " or ".join(unsuited)
            raise InputError(f"The method {method} needs {NEEDS[method]}, not {given}. Try --method utility.")
        if unsuited:
            logger.info(f"The method {method} needs {NEEDS[method]}, so it is left out for {' and '.join(unsuited)}")
    running = {label for name in backbones for label in config.variants_of(name)}
    if idle := [label for label in config.variants if label not in running]:
        logger.info(f"Variants left out, since their backbones are not in this run: {', '.join(idle)}")
