"""Builds RecBole's model classes without its Config, Dataset or Trainer, which break on current NumPy."""

import contextlib
import functools
import importlib.util
import io
import re
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import scipy.sparse
import torch
import yaml

from greentilt.data.log import Log
from greentilt.errors import InputError, did_you_mean
from greentilt.models.recbole_names import recbole_folder, recbole_sources
from greentilt.models.settings import Schedule

USER, ITEM, HISTORY, LENGTH, LABEL = "user_id", "item_id", "item_id_list", "item_length", "label"
NEGATIVE = "neg_item_id"

_FIELDS = {
    "USER_ID_FIELD": USER,
    "ITEM_ID_FIELD": ITEM,
    "LABEL_FIELD": LABEL,
    "ITEM_LIST_LENGTH_FIELD": LENGTH,
    "LIST_SUFFIX": "_list",
    "NEG_PREFIX": "neg_",
}
_RECBOLE_KEYS = {
    "size": ("embedding_size", "hidden_size", "mf_embedding_size", "mlp_embedding_size"),
    "layers": ("n_layers", "num_layers"),
    "dropout": ("dropout_prob", "hidden_dropout_prob", "attn_dropout_prob"),
}


@dataclass(frozen=True)
class Feature:
    """One token, (items + 1,), or a padded list of tokens, (items + 1, n), per item. 0 is unknown."""

    tokens: torch.Tensor
    n_tokens: int
    texts: tuple[str, ...] = ()  # of the tokens from 1, where they stand for texts


class DatasetStandIn:
    """The few things that RecBole's models ask of a dataset."""

    uid_field, iid_field = USER, ITEM

    def __init__(self, log: Log, features: dict[str, Feature] | None = None) -> None:
        from recbole.utils import FeatureType

        self._log, self._features = log, features or {}
        self.user_num, self.item_num = log.n_users + 1, log.n_items + 1
        self.inter_num = int((log.train_end - log.offsets[:-1]).sum())
        self.field2type = {
            name: FeatureType.TOKEN if feature.tokens.ndim == 1 else FeatureType.TOKEN_SEQ
            for name, feature in self._features.items()
        }

    @functools.cached_property
    def inter_feat(self) -> Any:
        train = self._log.train
        return interaction({USER: torch.from_numpy(train.rows + 1), ITEM: torch.from_numpy(train.items + 1).long()})

    def num(self, field: str) -> int:
        if field in self._features:
            return self._features[field].n_tokens
        return {USER: self.user_num, ITEM: self.item_num}[field]

    def get_item_feature(self) -> Any:
        return interaction({name: feature.tokens for name, feature in self._features.items()})

    def inter_matrix(self, form: str = "coo", value_field: None = None) -> Any:
        train = self._log.train
        entries = (np.ones(len(train.items), np.float32), (train.rows + 1, train.items + 1))
        return scipy.sparse.coo_matrix(entries, (self.user_num, self.item_num)).asformat(form)

    def history_item_matrix(self, value_field: None = None, max_history_len: int | None = None) -> Any:
        return _padded_rows(self.inter_matrix("csr"), max_history_len)

    def history_user_matrix(self, value_field: None = None, max_history_len: int | None = None) -> Any:
        return _padded_rows(self.inter_matrix("csc").T, max_history_len)


def _padded_rows(matrix: Any, width: int | None) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """The columns, values and lengths of a CSR matrix's rows."""
    lengths = np.diff(matrix.indptr).astype(np.int64)
    columns = np.zeros((len(lengths), lengths.max()), np.int64)
    columns[np.arange(lengths.max()) < lengths[:, None]] = matrix.indices
    padded = torch.from_numpy(columns[:, :width])
    return padded, (padded > 0).float(), torch.from_numpy(lengths).clamp(max=padded.shape[1])


def interaction(columns: dict[str, torch.Tensor]) -> Any:
    """RecBole's batch type."""
    return _load(recbole_folder() / "data" / "interaction.py").Interaction(columns)


class _DokMatrix(scipy.sparse.dok_matrix):
    """With the method that RecBole's graph models call and SciPy has removed."""

    def _update(self, entries: dict[tuple[int, int], float]) -> None:
        self[tuple(np.array(list(entries)).T)] = list(entries.values())


@functools.cache
def _load(file: Path) -> Any:
    """One file of RecBole as a module. Importing its package would import every model, and scikit-learn."""
    spec = importlib.util.spec_from_file_location(f"recbole_{file.stem}", file)
    if spec is None or spec.loader is None:
        raise ImportError(file)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    if getattr(module, "sp", None) is scipy.sparse:  # this copy of the module is ours alone
        vars(module)["sp"] = SimpleNamespace(**vars(scipy.sparse) | {"dok_matrix": _DokMatrix})
    return module


def hyperparameter_names(name: str) -> set[str]:
    """Every key of the configuration that the model's file reads."""
    return set(re.findall(r"config\[\s*\"(\w+)\"\s*\]", recbole_sources()[name].read_text(encoding="utf-8")))


def hyperparameters(name: str, schedule: Schedule) -> dict[str, Any]:
    """RecBole's defaults for the model, overridden by the schedule.

    A key of another model is no mistake, because one `train` section serves every backbone of a study.
    """
    file = recbole_folder() / "properties" / "model" / f"{name}.yaml"
    values = yaml.safe_load(file.read_text(encoding="utf-8")) or {}
    for setting, keys in _RECBOLE_KEYS.items():
        if (value := getattr(schedule, setting)) is not None:
            values |= {key: value for key in keys if key in values}
    if foreign := schedule.recbole.keys() - hyperparameter_names(name):
        for key in sorted(foreign.difference(*map(hyperparameter_names, recbole_sources()))):
            raise InputError(f"Unknown setting train.recbole.{key}. {did_you_mean(key, values)}")
    values = {key: _number_if_exponent(value) for key, value in (values | schedule.recbole).items()}
    return {"MAX_ITEM_LIST_LENGTH": schedule.window, "train_batch_size": schedule.batch_size} | values


def _number_if_exponent(value: Any) -> Any:
    """YAML 1.1 reads 1e-12 as text."""
    return float(value) if isinstance(value, str) and re.fullmatch(r"[\d.]+e[-+]?\d+", value) else value


class _Config(dict):
    """Like RecBole's own, it answers None for a missing key, and keys are attributes too."""

    def __missing__(self, key: str) -> None:
        return None

    def __getattr__(self, key: str) -> Any:
        if key not in self:
            raise AttributeError(key)
        return self[key]


def build_net(
    name: str, values: dict[str, Any], log: Log, features: dict[str, Feature] | None = None, **methods: Any
) -> Any:
    """An instance of one of RecBole's model classes.

    Args:
        name: The class, as RecBole spells it.
        values: Its hyperparameters.
        log: Its users, items and training events.
        features: The items' features that it reads, by field.
        methods: Functions to use in place of the class's methods of the same names.
    """
    net_class = type(name, (getattr(_load(recbole_sources()[name]), name),), methods)
    config = _Config(values | _FIELDS | {"device": torch.device("cpu")})
    try:
        with contextlib.redirect_stdout(io.StringIO()):  # FEARec's layers print
            return net_class(config, DatasetStandIn(log, features))
    except Exception as error:  # RecBole's models check nothing, so they fail in any way
        raise InputError(
            f"RecBole's {name} cannot be built from these interactions and train settings "
            f"({type(error).__name__}: {error}). Change the settings, or choose another backbone."
        ) from error
