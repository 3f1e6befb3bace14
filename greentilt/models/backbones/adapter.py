"""RecBole's other general and sequential models, through their own loss and scoring."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from greentilt.data.log import Log, Queries, Ragged
from greentilt.errors import InputError
from greentilt.models import recbole_models as recbole
from greentilt.models.base import Recommender, Weights
from greentilt.models.batches import Batch, UnseenItems, event_examples, shuffled
from greentilt.models.names import is_sequential
from greentilt.models.sequential import recent_tokens, token_spans
from greentilt.models.settings import Schedule

_NEED_THEIR_OWN_TRAINER = ("Pop", "RaCT")  # the others that do fail in `_try_a_step`
_OVERRIDES = {"NGCF": {"message_dropout": 0.0}}  # RecBole leaves this dropout on while scoring


class Adapter(Recommender):
    """A query's factor is its user, history length and padded history; an item's is its table row."""

    is_dot_product = False

    def __init__(self, name: str, schedule: Schedule, log: Log) -> None:
        super().__init__(schedule)
        self.name = name
        self.tile = (128, log.n_items)  # RecBole's models score the whole catalog or nothing
        self._window = schedule.window if is_sequential(name) else 0
        self._unseen = UnseenItems(log)
        if name in _NEED_THEIR_OWN_TRAINER:
            raise InputError(f"RecBole's {name} needs a trainer of its own. Choose another backbone.")
        values = recbole.hyperparameters(name, schedule) | _OVERRIDES.get(name, {})
        self.net = recbole.build_net(recbole.model_class(name), values, recbole.DatasetStandIn(log))
        self._is_pointwise = getattr(getattr(self.net, "input_type", None), "name", "") == "POINTWISE"
        self._try_a_step(log)

    def batches(self, log: Log, batch_size: int, rng: np.random.Generator) -> list[Batch]:
        examples = event_examples(log, self._window)
        return shuffled(replace(examples, drawn=self._unseen.draw(examples.users, 1, rng)), batch_size, rng)

    def loss(self, log: Log, batch: Batch) -> Tensor:
        assert batch.drawn is not None
        columns = self._columns(self._query_rows(batch.users, token_spans(log, batch.start, batch.first)))
        items, negatives = self.indices(log.items[batch.first] + 1), self.indices(batch.drawn[:, 0] + 1)
        if self._is_pointwise and not self._window:
            labels = torch.cat([torch.ones_like(items), torch.zeros_like(items)]).float()
            columns = {recbole.USER: columns[recbole.USER].repeat(2), recbole.LABEL: labels}
            columns[recbole.ITEM] = torch.cat([items, negatives])
        else:
            columns |= {recbole.ITEM: items, recbole.NEGATIVE: negatives}
        loss = self.net.calculate_loss(recbole.interaction(columns))
        return torch.stack([term.sum() for term in (loss if isinstance(loss, tuple) else [loss])]).sum()

    def factors(self, log: Log, queries: Queries) -> tuple[Tensor, Tensor]:
        self._forget_caches()
        rows = self._query_rows(queries.users, recent_tokens(log, queries, self._window))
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

    def _apply(self, fn: Any, recurse: bool = True) -> "Adapter":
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
        return self.indices(np.c_[users + 1, histories.lengths, histories.padded(max(self._window, 1))])

    def _columns(self, rows: Tensor) -> dict[str, Tensor]:
        history = {recbole.LENGTH: rows[:, 1], recbole.HISTORY: rows[:, 2:].contiguous()}
        return {recbole.USER: rows[:, 0]} | (history if self._window else {})

    def _try_a_step(self, log: Log) -> None:
        """Refuse before training a model that needs more than users, items and histories."""
        initial = self.weights()
        try:
            batch = self.batches(log, 4, np.random.default_rng(0))[0]
            self.loss(log, batch).backward()
            with torch.no_grad():
                scores = [self.eval().scores(log, log.serving(batch.users)) for _ in range(2)]
        except recbole.MODEL_ERRORS as error:
            raise InputError(
                f"RecBole's {self.name} needs data or a trainer that greentilt does not supply "
                f"({type(error).__name__}: {error}). Choose another backbone."
            ) from error
        if not torch.allclose(scores[0], scores[1], atol=1e-6, equal_nan=True):
            raise InputError(f"RecBole's {self.name} scores differently each time. Choose another backbone.")
        self.zero_grad()
        self.load_weights(initial)
