"""FDSA's states, and the item features that travel with its weights."""

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from greentilt.data.log import Log, Ragged
from greentilt.errors import InputError, did_you_mean
from greentilt.models import features
from greentilt.models.base import ModelSpec, Weights
from greentilt.models.dropout import drop
from greentilt.models.recbole.archive import TorchArchive
from greentilt.models.recbole.nets import ITEM, DatasetStandIn, Feature, build_net
from greentilt.models.recbole.recommender import RecBoleRecommender
from greentilt.models.sequential import Sequential
from greentilt.models.transformer import Packing, embed, encode

_FEATURES = "features."  # in the weights: `features.<order>.tokens` and `features.<order>.count`

_TOKENISERS = {"category": features.levels, "brand": features.names, "price": features.bins}


class FDSA(Sequential, RecBoleRecommender):
    """The items' feature tokens travel with the weights, so a loaded model keeps those it was trained on."""

    recbole_name = "FDSA"
    import_overrides = RecBoleRecommender.import_overrides | {"selected_features": []}

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        self._log = spec.log
        self._features = _catalog_features(spec)
        values = self.hyperparameters | {"selected_features": list(self._features)}
        self.net = build_net(self.recbole_name, values, spec.log, self._features)

    def states(self, histories: Ragged, wanted: np.ndarray) -> Tensor:
        net, packing = self.net, Packing(histories, wanted, self.device)
        by_item = encode(net.item_trm_encoder, embed(net, self.item_vectors(packing.tokens), packing), packing)
        by_feature = encode(
            net.feature_trm_encoder, embed(net, self._pooled_features(packing.tokens), packing), packing
        )
        return drop(net.LayerNorm(net.concat_layer(torch.cat([by_item, by_feature], 1))), net.dropout)

    def _pooled_features(self, tokens: Tensor) -> Tensor:
        """(tokens, width) each item's features, pooled by attention."""
        layer = self.net.feature_embed_layer
        if layer.device != tokens.device:  # RecBole keeps these outside the module's buffers
            layer.device, layer.item_feat = tokens.device, layer.item_feat.to(tokens.device)
        vectors = layer(None, tokens[None])[0]["item"][0]
        return vectors[:, 0] if vectors.shape[1] == 1 else self.net.feature_att_layer(vectors)[0]

    def weights(self) -> Weights:
        return super().weights() | _feature_weights(list(self._features.values()))

    def load_weights(self, weights: Weights) -> None:
        stored = {
            key: Feature(weights[f"{key}.tokens"], int(weights[f"{key}.count"]))
            for key in sorted({name.rpartition(".")[0] for name in weights if name.startswith(_FEATURES)})
        }
        if stored and _differ(list(stored.values()), list(self._features.values())):
            layer = self.net.feature_embed_layer
            dataset = DatasetStandIn(self._log, stored)
            arguments = (dataset, layer.embedding_size, list(stored), layer.pooling_mode, self.device)
            self._features, self.net.feature_embed_layer = stored, type(layer)(*arguments)
        super().load_weights({name: value for name, value in weights.items() if not name.startswith(_FEATURES)})

    def id_tables(self, log: Log, weights: Weights) -> dict[str, str]:
        tokens = [name for name in weights if name.startswith(_FEATURES) and name.endswith(".tokens")]
        return dict.fromkeys(tokens, ITEM) | super().id_tables(log, weights)

    def extra_weights(self, archive: TorchArchive) -> Weights:
        """The item features, which RecBole pickles with the layer that reads them."""
        try:
            layer = archive.other_parameters["feature_embed_layer"].state
            columns = layer["item_feat"].state["interaction"]
            fields = layer["token_field_names"]["item"] + layer["token_seq_field_names"]["item"]
            counts = layer["token_field_dims"]["item"] + layer["token_seq_field_dims"]["item"]
            numeric = layer["float_field_names"]["item"] + layer["float_seq_field_names"]["item"]
        except (AttributeError, KeyError, TypeError) as error:
            raise InputError("The FDSA checkpoint lacks its item features. Give it as RecBole saved it.") from error
        if numeric:
            raise InputError(f"FDSA's numerical features ({numeric}) cannot be imported. Train it on tokens only.")
        tokens = [archive.tensor(columns[field]) for field in fields]
        return _feature_weights(list(map(Feature, tokens, counts, strict=True)))

    def renumbered_weights(self, ids: dict[str, list[str]]) -> Weights:
        layer, tables = self.net.feature_embed_layer, {}

        def reordered(field: str, table: Tensor) -> Tensor:
            if field not in ids or not self._features[field].texts:
                raise InputError(
                    f"fdsa's feature {field!r} has no tokens in common with the ids. Export an imported fdsa "
                    "into its original; train others with train.recbole.selected_features among category and "
                    "brand, and give RecBole those fields."
                )
            return table.detach().cpu()[pd.Index(self._features[field].texts).get_indexer(pd.Index(ids[field])) + 1]

        for order, field in enumerate(layer.token_seq_field_names["item"]):
            table = layer.token_seq_embedding_table["item"][order].weight
            tables[f"token_seq_embedding_table.item.{order}.weight"] = reordered(field, table)
        if fields := layer.token_field_names["item"]:
            parts = layer.token_embedding_table["item"].embedding.weight.split(layer.token_field_dims["item"])
            tables["token_embedding_table.item.embedding.weight"] = torch.cat(
                list(map(reordered, fields, parts, strict=True))
            )
        return {f"feature_embed_layer.{name}": table for name, table in tables.items()}


def _feature_weights(described: list[Feature]) -> Weights:
    weights = {}
    for order, feature in enumerate(described):
        weights[f"{_FEATURES}{order:03}.tokens"] = feature.tokens.clone()
        weights[f"{_FEATURES}{order:03}.count"] = torch.tensor(feature.n_tokens)
    return weights


def _differ(these: list[Feature], those: list[Feature]) -> bool:
    return len(these) != len(those) or any(
        this.n_tokens != that.n_tokens or not torch.equal(this.tokens, that.tokens)
        for this, that in zip(these, those, strict=True)
    )


def _catalog_features(spec: ModelSpec) -> dict[str, Feature]:
    catalog, selected = spec.features, spec.schedule.recbole.get("selected_features", list(_TOKENISERS))
    if "indicator" in catalog and "selected_features" not in spec.schedule.recbole:
        return {"indicator": features.bins(catalog["indicator"])}
    if selected == []:  # an imported model, whose features come with its weights
        return {"none": Feature(torch.zeros(len(catalog) + 1, dtype=torch.int64), 1)}
    columns = [str(column) for column in (selected if isinstance(selected, list) else [selected])]
    for column in columns:
        if column not in _TOKENISERS:
            raise InputError(f"fdsa cannot read the feature {column!r}. {did_you_mean(column, _TOKENISERS)}")
    described = {column: _TOKENISERS[column](catalog[column]) for column in columns}
    known = {column: feature for column, feature in described.items() if feature.tokens.any()}
    if not known:
        raise InputError(
            f"fdsa needs an item feature, and no item has a {' or '.join(columns)}. "
            "Add such a column to the items file, or use sasrec."
        )
    return known
