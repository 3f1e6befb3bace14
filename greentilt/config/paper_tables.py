"""Which tables a run adds to its report, in the layouts of the two papers."""

from pydantic import PositiveInt

from greentilt.settings import Settings


class TableSettings(Settings):
    """The settings under `tables`."""

    estimators: tuple[str, ...] = ()  # scored on the reference, leave-one-out
    reduction: bool = False  # each method's saving within the budget, by catalog and backbone
    compare: tuple[str, ...] = ()  # methods and variants, set beside the baseline and ranked
    ablation: tuple[str, ...] = ()  # variants, a row each
    cutoffs: tuple[PositiveInt, ...] = ()  # the list lengths of `compare`; none: rerank.k
