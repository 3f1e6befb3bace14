"""RecBole's other general and sequential models, through their own loss and scoring."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from greentilt.data.log import Log, Queries, Ragged
from greentilt.errors import InputError
from greentilt.models.base import ModelSpec, Weights
from greentilt.models.batches import Batch, recent_tokens, token_spans
from greentilt.models.pairwise import PairwiseRecommender
from greentilt.models.recbole import nets as recbole
from greentilt.models.recbole.recommender import RecBoleRecommender

_NEED_THEIR_OWN_TRAINER = ("Pop", "RaCT")  # the others that do fail in `_try_a_step`
_OVERRIDES = {"NGCF": {"message_dropout": 0.0}}  # RecBole leaves this dropout on while scoring


class Adapter(PairwiseRecommender, RecBoleRecommender):
    """A query's factor is its user, history length and padded history; an item's is its table row."""

    import_overrides = {}  # noqa: RUF012

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        if self.name in _NEED_THEIR_OWN_TRAINER:
            raise InputError(f"RecBole's {self.name} needs a trainer of its own. Choose another backbone.")
        self.recbole_name = self.name
        self.schedule = spec.schedule.model_copy(update={"negatives": 1})  # RecBole's losses take no more
        self.tile = (128, spec.log.n_items)  # RecBole's models score the whole catalog or nothing
        self.net = recbole.build_net(self.name, self.hyperparameters | _OVERRIDES.get(self.name, {}), spec.log)
        self._is_pointwise = getattr(getattr(self.net, "input_type", None), "name", "") == "POINTWISE"
        self._try_a_step(spec.log)

    def loss(self, log: Log, batch: Batch) -> Tensor:
        columns = self._columns(self._query_rows(batch.users, token_spans(log, batch.start, batch.first)))
        items, negatives = self.compared_items(log, batch).T.contiguous() + 1
        if self._is_pointwise and not self.window:
            labels = torch.cat([torch.ones_like(items), torch.zeros_like(items)]).float()
            columns = {recbole.USER: columns[recbole.USER].repeat(2), recbole.LABEL: labels}
            columns[recbole.ITEM] = torch.cat([items, negatives])
        else:
            columns |= {recbole.ITEM: items, recbole.NEGATIVE: negatives}
        loss = self.net.calculate_loss(recbole.interaction(columns))
        return torch.stack([term.sum() for term in (loss if isinstance(loss, tuple) else [loss])]).sum()

    def factors(self, log: Log, queries: Queries) -> tuple[Tensor, Tensor]:
        self._forget_caches()
        rows = self._query_rows(queries.users, recent_tokens(log, queries, self.window))
        return rows, torch.arange(1, log.n_items + 1, device=self.device)[:, None]

    def score(self, states: Tensor, items: Tensor) -> Tensor:
        try:
            scores = self.net.full_sort_predict(recbole.interaction(self._columns(states)))
        except NotImplementedError:
            return torch.cat([self.score_each(state[None], items[None]) for state in states])
        return scores.view(len(states), -1)[:, items[:, 0]]

    def score_each(self, states: Tensor, items: Tensor) -> Tensor:
        columns = self._columns(states.repeat_interleave(items.shape[1], 0)) | {recbole.ITEM: items.flatten()}
        return self.net.predict(recbole.interaction(columns)).view(items.shape[:2])

    def load_weights(self, weights: Weights) -> None:
        super().load_weights(weights)
        self._forget_caches()

    def id_tables(self, log: Log, weights: Weights) -> dict[str, str]:
        """Any other weight that is about as long as a table might be numbered by id too, and is refused."""
        tables = super().id_tables(log, weights)
        table_sizes = {n_ids + padding for n_ids in (log.n_users, log.n_items) for padding in (0, 1, 2)}
        table_sizes.add(log.n_users + log.n_items + 2)
        for name, values in self.net.state_dict().items():
            if name not in tables and table_sizes & set(values.shape):
                raise InputError(f"{self.name} cannot be imported or exported: the order of {name} is not known.")
        return tables

    def propagated_tables(self, log: Log) -> tuple[Tensor, Tensor] | None:
        if not hasattr(self.net, "restore_user_e"):
            return None
        self.eval().scores(log, log.serving_queries(np.zeros(1, np.int64)))  # scoring fills them in
        return self.net.restore_user_e, self.net.restore_item_e

    def _apply(self, fn: Any, recurse: bool = True) -> Adapter:
        """Follow a move to another device with the tensors that RecBole keeps as plain attributes."""
        super()._apply(fn, recurse)
        for module in self.net.modules():
            for name, value in vars(module).items():
                if isinstance(value, Tensor):
                    vars(module)[name] = fn(value)
                elif name == "device":
                    vars(module)[name] = self.device
        return self

    def _forget_caches(self) -> None:
        """Graph models keep their propagated embeddings, which go stale when the weights change."""
        for name in vars(self.net):
            if name.startswith("restore_"):
                setattr(self.net, name, None)

    def _query_rows(self, users: np.ndarray, histories: Ragged) -> Tensor:
        return self.indices(np.c_[users + 1, histories.lengths, histories.padded(max(self.window, 1))])

    def _columns(self, rows: Tensor) -> dict[str, Tensor]:
        history = {recbole.LENGTH: rows[:, 1], recbole.HISTORY: rows[:, 2:].contiguous()}
        return {recbole.USER: rows[:, 0]} | (history if self.window else {})

    def _try_a_step(self, log: Log) -> None:
        """Refuse before training a model that needs more than users, items and histories."""
        initial = self.weights()
        try:
            batch = self.batches(log, 4, np.random.default_rng(0))[0]
            self.loss(log, batch).backward()
            with torch.no_grad():
                scores = [self.eval().scores(log, log.serving_queries(batch.users)) for _ in range(2)]
        except Exception as error:
            raise InputError(
                f"RecBole's {self.name} needs data or a trainer that greentilt does not supply "
                f"({type(error).__name__}: {error}). Choose another backbone."
            ) from error
        if not torch.allclose(scores[0], scores[1], atol=1e-6, equal_nan=True):
            raise InputError(f"RecBole's {self.name} scores differently each time. Choose another backbone.")
        self.zero_grad()
        self.load_weights(initial)
