"""A model that keeps its weights in one of RecBole's classes, and so can exchange checkpoints with RecBole."""

from typing import Any

from torch import Tensor, nn

from greentilt.data.log import Log
from greentilt.models.base import Recommender, Weights
from greentilt.models.recbole.archive import TorchArchive
from greentilt.models.recbole.nets import ITEM, USER, hyperparameters


class RecBoleRecommender(Recommender):
    """The methods are the points at which one model's checkpoints may differ from another's.

    Attributes:
        recbole_name: The name of `net`'s class.
        import_overrides: Hyperparameters that replace a checkpoint's. None drops one: the built-in backbones
            have losses of their own.
    """

    recbole_name: str
    import_overrides: dict[str, Any] = {"loss_type": None}  # noqa: RUF012

    @property
    def hyperparameters(self) -> dict[str, Any]:
        """RecBole's defaults for `net`, overridden by the schedule."""
        return hyperparameters(self.recbole_name, self.schedule)

    def id_tables(self, log: Log, weights: Weights) -> dict[str, str]:
        """Those of `weights` that have a row per user or per item. Each name maps to `USER` or `ITEM`."""
        tables = {}
        for path, module in self.net.named_modules():
            for field, word, n_ids in ((USER, "user", log.n_users), (ITEM, "item", log.n_items)):
                is_table = isinstance(module, nn.Embedding) and module.num_embeddings == n_ids + 1
                if is_table and word in path.rpartition(".")[2]:
                    tables[f"{path}.weight"] = field
        return tables

    def extra_weights(self, archive: TorchArchive) -> Weights:
        """What this model stores among its weights, and RecBole's checkpoint keeps outside its state dict."""
        return {}

    def renumbered_weights(self, ids: dict[str, list[str]]) -> Weights:
        """The tables of anything but users and items, in the order of a RecBole dataset with these `ids`."""
        return {}

    def propagated_tables(self, log: Log) -> tuple[Tensor, Tensor] | None:
        """A graph model's vectors of the users and the items. RecBole saves these too, and scores from them."""
        return None
