"""The accuracy loss and the green loss of a batch (Eq. 1-7, 13-14), each with its own gradient."""

import copy
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from grace.settings import GraceSettings
from grace.shortlist import gumbel_noise, shortlists
from grace.softrank import soft_signals
from greentilt_core.backbones.base import Backbone
from greentilt_core.backbones.batches import Batch
from greentilt_core.backbones.neumf import NeuMF
from greentilt_core.backbones.settings import is_sequential
from greentilt_core.log import Log, Ragged
from greentilt_core.metrics import discounts
from greentilt_core.pools import NO_ITEM

REC, GREEN = range(2)
_SCORES_AT_ONCE = 1 << 21
_ENTRIES_AT_ONCE = 1 << 20  # of the shortlisted items' factors, or of the soft permutations
_EPSILON = 1e-8


@dataclass(frozen=True)
class _Queries:
    """One per target of a batch."""

    targets: np.ndarray
    seen_from: np.ndarray  # the span of the log that its list may not show
    seen_to: np.ndarray


class Losses:
    """Scores exist a tile at a time and soft permutations a few rows at a time, so memory does not follow `top_n`."""

    def __init__(
        self,
        model: Backbone,
        log: Log,
        greenness: np.ndarray,
        settings: GraceSettings,
        mask_seen: bool,
        rankable: np.ndarray,
    ) -> None:
        self.parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
        self._model, self._log, self._settings, self._mask_seen = model, log, settings, mask_seen
        self._original = copy.deepcopy(model).eval() if settings.anchor == "distilled" else None
        self._barred = model.indices(np.flatnonzero(~rankable))
        self._is_sequential = is_sequential(model.name)
        if settings.greenness == "standard":
            greenness = greenness - np.median(greenness)
            greenness = greenness / (np.abs(greenness).mean() or 1)
        self._greenness = torch.from_numpy(greenness).to(model.device)
        top_n = min(settings.top_n, log.n_items)
        weights = np.c_[discounts(top_n), np.full(top_n, 1 / settings.top_n)]  # one target: its maxDCG is 1
        self._rank_weights = torch.from_numpy(weights).to(model.device)

    def of(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The (2,) losses, summed over the batch's targets, and their (2, parameters) gradients."""
        settings = self._settings
        factors = self._model.target_factors(self._log, batch)
        states, items = (factor.detach() for factor in factors)
        with torch.no_grad():
            original = self._original.target_factors(self._log, batch) if self._original else None
        gram = items.T @ items if settings.scores == "l2" and self._model.is_dot_product else None
        sums = _Sums(states, items, gram, self.parameters)
        queries = self._queries(batch)
        height = max(_SCORES_AT_ONCE // self._log.n_items, 1)
        for start in range(0, len(states), height):
            self._add_tile(sums, np.arange(start, min(start + height, len(states))), queries, original)
        wanted = {REC: settings.anchor in ("distilled", "events"), GREEN: settings.green == "soft"}
        gradients = [sums.gradient(loss, factors) if wanted[loss] else sums.zero() for loss in (REC, GREEN)]
        losses = sums.losses * torch.tensor([wanted[REC], settings.green != "none"], device=states.device)
        if settings.anchor == "backbone":
            own = self._model.loss(self._log, batch) * batch.n_targets
            losses[REC] = own.detach()
            gradients[REC] = flatten(torch.autograd.grad(own, self.parameters, materialize_grads=True))
        return losses, torch.stack(gradients)

    def _queries(self, batch: Batch) -> _Queries:
        events = Ragged.from_spans(np.arange(len(self._log.items)), batch.first, batch.end)
        users = batch.users[events.rows]
        seen_from = self._log.offsets[users]
        seen_to = events.items if self._is_sequential else self._log.train_end[users]
        return _Queries(self._log.items[events.items], seen_from, seen_to if self._mask_seen else seen_from)

    def _hide(self, scores: Tensor, queries: _Queries, rows: np.ndarray) -> Tensor:
        """Give -inf to what a list cannot show. A target that is to be learned stays."""
        seen = Ragged.from_spans(self._log.items, queries.seen_from[rows], queries.seen_to[rows])
        hidden = (seen.items != queries.targets[rows][seen.rows]) | (self._settings.anchor != "events")
        scores[self._model.indices(seen.rows[hidden]), self._model.indices(seen.items[hidden])] = -torch.inf
        return scores.index_fill_(1, self._barred, -torch.inf)

    def _add_tile(
        self, sums: "_Sums", tile: np.ndarray, queries: _Queries, original: tuple[Tensor, Tensor] | None
    ) -> None:
        model, settings = self._model, self._settings
        span = slice(tile[0], tile[-1] + 1)
        is_l2 = settings.scores == "l2"
        # Scoring the shortlist again is cheaper than going back through the tile, where that gives the same.
        rescores = model.is_dot_product or (isinstance(model, NeuMF) and not is_l2 and not model.training)
        with torch.set_grad_enabled(not rescores):
            scores = model.score(sums.states[span], sums.items)
        norms = torch.ones(len(tile), 1, device=scores.device, dtype=scores.dtype)
        if sums.gram is not None:
            squares = (sums.states[span] @ sums.gram * sums.states[span]).sum(1, keepdim=True)
            norms = squares.clamp(min=_EPSILON**2).sqrt() + _EPSILON
        elif is_l2:
            norms = scores.norm(dim=1, keepdim=True) + _EPSILON
        with torch.no_grad():
            perturbed = scores if rescores else scores.clone()
            if is_l2:
                perturbed /= norms
            noise = gumbel_noise(*scores.shape, scores.device) if settings.noise else None
            if noise is not None:
                perturbed.add_(noise, alpha=settings.noise)
            self._hide(perturbed, queries, tile)
            chances = None
            if self._original and original:
                logits = self._original.score(original[0][span], original[1])
                chances = torch.softmax(self._hide(logits, queries, tile), 1)
        for group, shortlist in shortlists(perturbed, settings):
            height = max(_ENTRIES_AT_ONCE // shortlist.shape[1] // max(sums.items.shape[1], 4 * settings.top_n), 1)
            for start in range(0, len(group), height):
                rows = model.indices(group[start : start + height])[:, None]
                listed = model.indices(shortlist[start : start + height])
                present, listed = listed != NO_ITEM, listed.clamp(min=0)
                vectors = None
                if rescores:
                    vectors = sums.items.detach().index_select(0, listed.flatten()).requires_grad_()
                    top = model.score_each(sums.states[span][rows[:, 0]], vectors.unflatten(0, listed.shape))
                else:
                    top = scores[rows, listed]
                top = top / norms[rows[:, 0]]
                if noise is not None:
                    top = top.double() + settings.noise * noise[rows, listed].double()
                order = top.detach().masked_fill(~present, -torch.inf).argsort(dim=1, descending=True, stable=True)
                ranked = listed.gather(1, order)
                if chances is None:
                    relevance = ranked == model.indices(queries.targets[tile])[rows]
                else:
                    relevance = chances[rows, ranked].nan_to_num()
                values = torch.stack([relevance.double(), self._greenness[ranked]], 2)
                signals = soft_signals(top.gather(1, order), present, values, settings.top_n, settings.tau)
                losses = -(signals * self._rank_weights).sum((0, 1))
                if settings.green == "hard":
                    hard = (values[..., GREEN] * present)[:, : settings.top_n].sum() / settings.top_n
                    losses = torch.stack([losses[REC], -hard])
                sums.add(losses, listed, vectors)


class _Sums:
    """Both losses' gradients by the factors, gathered so that the backbone's encoder is passed only once for each."""

    def __init__(self, states: Tensor, items: Tensor, gram: Tensor | None, parameters: list[Tensor]) -> None:
        self.states, self.items, self.gram = states, items, gram
        self.losses = torch.zeros(2, dtype=torch.float64, device=states.device)
        self._parameters = parameters
        factors = [factor for factor in (states, items, gram) if factor is not None and factor.is_floating_point()]
        self._leaves = [factor.requires_grad_() for factor in factors] + parameters
        self._totals = [[torch.zeros_like(leaf) for leaf in self._leaves] for _ in (REC, GREEN)]

    def add(self, losses: Tensor, listed: Tensor, vectors: Tensor | None) -> None:
        """`vectors` are the factors of the `listed` items, where those stand in for `items`."""
        self.losses += losses.detach()
        leaves = self._leaves + ([] if vectors is None else [vectors])
        for loss, totals in zip(losses, self._totals, strict=True):
            gradients = torch.autograd.grad(loss, leaves, retain_graph=True, allow_unused=True)
            for total, gradient in zip(totals, gradients, strict=False):
                if gradient is not None:
                    total += gradient
            if vectors is not None:
                totals[1].index_add_(0, listed.flatten(), gradients[-1])

    def gradient(self, loss: int, factors: tuple[Tensor, Tensor]) -> Tensor:
        totals = self._totals[loss]
        direct = flatten(totals[-len(self._parameters) :])
        if not self.states.is_floating_point():
            return direct
        if self.gram is not None:
            totals[1] += self.items.detach() @ (totals[2] + totals[2].T)
        gradients = torch.autograd.grad(
            factors, self._parameters, totals[:2], retain_graph=True, materialize_grads=True
        )
        return direct + flatten(gradients)

    def zero(self) -> Tensor:
        return torch.zeros_like(flatten(self._parameters))


def flatten(tensors: "list[Tensor] | tuple[Tensor, ...]") -> Tensor:
    return torch.cat([tensor.detach().flatten() for tensor in tensors])
