"""A backbone: the name, needs and defaults of a recommender. Looking one up imports no torch."""

import pkgutil
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar

from greentilt.errors import InputError
from greentilt.models.recbole_names import recbole_names, recbole_sources
from greentilt.models.settings import Schedule, TrainSettings
from greentilt.registry import Part, registered_parts
from greentilt.store.row_names import YARDSTICKS
from greentilt.user_code import code_hash

if TYPE_CHECKING:
    import pandas as pd

    from greentilt.data.log import Log
    from greentilt.models.base import Recommender

_FEWEST_STEPS_PER_EPOCH, _SMALLEST_BATCH = 16, 16
_BATCH_GROWS_FROM_EVENTS, _LARGEST_BATCH = 200_000, 1 << 18


class Backbone(Part):
    """The recommender whose lists are made greener. Its fields are its own settings, under `options.NAME`.

    Attributes:
        name: What `--backbone` calls it.
        label: How the report spells it. By default, the name.
        recommender: The `Recommender` class that holds the weights, or its dotted path. With a path, looking
            the backbone up imports no torch.
        has_gradients: Whether it is a PyTorch model, which GRACE can fine-tune. Only `hybrid` is not.
        sequential: Whether it reads a user's history. It is then measured on each held-out event, and not refitted.
        serves_new_users: Whether it reads nothing but the history, and so can rank for users who came after training.
        dot_product: Whether a score is the dot product of the two factors, as the method `folded` requires.
        catalog_columns: The columns of the catalog that it reads. `indicator` is the item's combined score.
        defaults: The values of the `train` settings that are left unset.
        batch_grows_with_log: Whether the default batch grows on a large log. Where each step updates every
            user's vector, an epoch would otherwise take quadratic time.
    """

    kind = "backbone"
    package = "greentilt.models.backbones"
    other_names = YARDSTICKS

    label: ClassVar[str]
    recommender: ClassVar[type | str] = object
    has_gradients: ClassVar[bool] = True
    sequential: ClassVar[bool] = False
    serves_new_users: ClassVar[bool] = False
    dot_product: ClassVar[bool] = True
    catalog_columns: ClassVar[tuple[str, ...]] = ()
    defaults: ClassVar[Schedule] = Schedule()
    batch_grows_with_log: ClassVar[bool] = False

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "name" in vars(cls) and "label" not in vars(cls):
            cls.label = cls.name

    @classmethod
    def names(cls) -> list[str]:
        """The names of all known backbones in lower case, RecBole's included."""
        return sorted({*super().names(), *recbole_names()})

    @classmethod
    def named(cls, name: str) -> type[Backbone]:
        """As `Part.named`, but also any of RecBole's other general and sequential models.

        A user's backbone may have the name of one of those. RecBole's own spelling then still means RecBole's.
        """
        theirs = None if name.lower() in cls.built_in_names() else recbole_names().get(name.lower())
        if theirs is not None and (name == theirs or (cls.kind, name.lower()) not in registered_parts):
            return _recbole_backbone(theirs)
        return super().named(name)

    @classmethod
    def code_version(cls) -> str | None:
        """A user's backbone also changes with its recommender's code, even if that is given by path."""
        own = super().code_version()
        return own if cls.is_built_in() else f"{own}-{code_hash(cls.recommender_class())}"

    def features(self, items: pd.DataFrame) -> pd.DataFrame:
        """Only what this backbone reads, so that it is not trained again when the rest of the catalog changes.

        Args:
            items: One row per item of the log, with the catalog's columns and `indicator`.
        """
        if missing := [column for column in self.catalog_columns if column not in items]:
            raise InputError(f"{self.name} reads the column {missing[0]!r}. The catalog has: {', '.join(items)}.")
        return items[list(self.catalog_columns)].fillna({"title": "", "category": "", "brand": ""})

    def schedule(self, settings: TrainSettings, n_events: int) -> Schedule:
        """`settings` with every default filled in, for a log with `n_events` training events.

        The default batch shrinks on a small log, which would otherwise get too few steps to learn from.
        """
        batch_size = min(self.defaults.batch_size, max(n_events // _FEWEST_STEPS_PER_EPOCH, _SMALLEST_BATCH))
        if self.batch_grows_with_log and n_events > _BATCH_GROWS_FROM_EVENTS:
            batch_size = min(batch_size * n_events // _BATCH_GROWS_FROM_EVENTS, _LARGEST_BATCH)
        given = {key: value for key, value in settings if value is not None}
        given["recbole"] = self.defaults.recbole | settings.recbole
        return self.defaults.model_copy(update={"batch_size": batch_size} | given)

    def build(self, settings: TrainSettings, log: Log, features: pd.DataFrame, seed: int) -> Recommender:
        """An untrained model on the CPU, in evaluation mode.

        Args:
            settings: Its shape and how it is to be trained.
            log: Its users, items and training events.
            features: What `features` returned.
            seed: Decides the initial weights.
        """
        from greentilt.models.base import ModelSpec
        from greentilt.models.seeding import seeded

        lengths = log.train_end - log.offsets[:-1]
        fewest, need = (2, "a user with two training events") if self.sequential else (1, "a training event")
        if lengths.max(initial=0) < fewest:
            raise InputError(f"{self.name} needs at least {need}. Give it more interactions, or use 'popular'.")
        spec = ModelSpec(self, self.schedule(settings, int(lengths.sum())), log, features)
        with seeded(seed):
            return self.recommender_class()(spec).eval()

    @classmethod
    def recommender_class(cls) -> type[Recommender]:
        """The class that `recommender` holds or names. This imports torch."""
        from greentilt.models.base import Recommender

        found = pkgutil.resolve_name(cls.recommender) if isinstance(cls.recommender, str) else cls.recommender
        if not (isinstance(found, type) and issubclass(found, Recommender)):
            raise InputError(f"Set {cls.__name__}.recommender to a class derived from Recommender.")
        return found


@cache
def _recbole_backbone(recbole_name: str) -> type[Backbone]:
    class RecBoleBackbone(Backbone):
        name = recbole_name
        recommender = "greentilt.models.recbole.adapter:Adapter"
        sequential = recbole_sources()[recbole_name].parent.name == "sequential_recommender"
        dot_product = False

    return RecBoleBackbone
