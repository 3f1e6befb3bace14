"""The accuracy loss and the green loss of a batch (Eq. 1-7, 13-14), each with its own gradient."""

import copy
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from greentilt.data.log import Log, Ragged
from greentilt.data.pools import NO_ITEM
from greentilt.errors import InputError
from greentilt.evaluation.metrics import discounts
from greentilt.grace.anchor import distilled_loss
from greentilt.grace.gradients import Gradients, flatten
from greentilt.grace.settings import GraceSettings
from greentilt.grace.shortlist import gumbel_noise, shortlists
from greentilt.grace.softrank import soft_signals
from greentilt.models.base import Recommender
from greentilt.models.batches import Batch

ACCURACY, GREEN = range(2)
_SCORES_AT_ONCE, _MOST_ROWS = 1 << 22, 256
_ENTRIES_AT_ONCE = 1 << 20  # of the shortlisted items' factors, or of what the soft permutations take up
_ENTRIES_PER_RANK = 8  # what a soft permutation and its gradient hold for each rank and listed item
_EPSILON = 1e-8

Pair = tuple[Tensor, Tensor]


@dataclass(frozen=True)
class _Tile:
    """Consecutive queries of a batch, against all items."""

    states: Tensor
    targets: Tensor
    draws: Tensor
    perturbed: Tensor  # the scores of Eq. 2, without a gradient
    scores: Tensor | None  # differentiable; None where shortlists are scored again instead
    norms: Tensor | None  # (queries, 1) the divisors of Eq. 1
    noise: Tensor | None
    probabilities: Tensor | None  # by the original model


class Losses:
    """A query is one training event. Lists are soft-ranked a few at a time, so memory does not grow with `top_n`.

    Args:
        model: The model that is fine-tuned. As it is now, it is also the distilled anchor's original.
        parameters: Those of its parameters that get a gradient.
        log: The interactions that the batches refer to.
        greenness: (items,) from 0 to 1 for the greenest.
        settings: Which losses to use.
        rankable: (items,) whether the model may list each item.

    Attributes:
        lowest: (2,) the least that each loss of a query can be.
    """

    def __init__(
        self,
        model: Recommender,
        parameters: list[Tensor],
        log: Log,
        greenness: np.ndarray,
        settings: GraceSettings,
        rankable: np.ndarray,
    ) -> None:
        self._model, self._parameters, self._log, self._settings = model, parameters, log, settings
        self._original = copy.deepcopy(model).eval() if settings.anchor == "distilled" else None
        self._unranked = model.indices(np.flatnonzero(~rankable))
        if settings.greenness == "standard":
            greenness = greenness - np.median(greenness)
            greenness = greenness / (np.abs(greenness).mean() or 1)
        self._greenness = torch.tensor(greenness, dtype=torch.float64, device=model.device)
        self._discounts = torch.from_numpy(discounts(min(settings.top_n, log.n_items))).to(model.device)
        lowest_accuracy_loss = -1.0 if settings.anchor == "events" else 0.0
        self.lowest = torch.tensor([lowest_accuracy_loss, -greenness.max()], device=model.device)

    def of(self, batch: Batch, draws: np.ndarray, slack: float) -> Pair:
        """The (2,) losses, summed over the batch's targets, and their (2, parameters) gradients.

        `draws`, a uniform number per target, and `slack` are for the distilled anchor.
        """
        model, log, settings = self._model, self._log, self._settings
        states, items = model.target_factors(log, batch)
        states = states.detach() if settings.tuned == "items" else states
        gradients = Gradients(states, items, self._parameters, settings.scores == "l2" and model.is_dot_product)
        with torch.no_grad():
            original = None if self._original is None else self._original.target_factors(log, batch)
        targets, (seen_from, seen_to) = batch.targets(log), self._seen_spans(batch)
        target_ids, uniform = model.indices(targets), torch.from_numpy(draws).to(model.device)
        losses = torch.zeros(2, dtype=torch.float64, device=model.device)
        height = int(np.clip(_SCORES_AT_ONCE // log.n_items, 1, _MOST_ROWS))
        for start in range(0, len(targets), height):
            span = slice(start, start + height)
            hidden = self._hidden(Ragged.from_spans(log.items, seen_from[span], seen_to[span]), targets[span])
            probabilities = self._probabilities(original, span, hidden)
            tile = self._tile(gradients, span, target_ids[span], uniform[span], probabilities)
            for rows, listed in shortlists(self._hide(tile.perturbed, hidden), settings):
                entries_per_row = listed.shape[1] * max(items.shape[1], _ENTRIES_PER_RANK * settings.top_n)
                count = max(_ENTRIES_AT_ONCE // entries_per_row, 1)
                for piece in zip(model.indices(rows).split(count), model.indices(listed).split(count), strict=True):
                    losses += self._add(gradients, tile, *piece, slack)
        both = gradients.by_parameters()
        if settings.anchor == "backbone":
            loss = model.loss(log, batch) * batch.n_targets
            losses[ACCURACY] = loss.detach()
            both[ACCURACY] = flatten(torch.autograd.grad(loss, self._parameters, materialize_grads=True))
        return losses, both

    def _seen_spans(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        """For each target, where in the log its user's seen items start and end. A list may not show them."""
        users = np.repeat(batch.users, batch.end - batch.first)
        starts = self._log.offsets[users]
        ends = batch.places if self._model.sequential else self._log.train_end[users]
        return starts, ends if batch.mask_seen else starts

    def _hidden(self, seen: Ragged, targets: np.ndarray) -> Pair:
        """The rows and columns of the seen items' scores. The anchor `events` needs its target to stay in the list."""
        hidden = (seen.items != targets[seen.rows]) | (self._settings.anchor != "events")
        return self._model.indices(seen.rows[hidden]), self._model.indices(seen.items[hidden])

    def _hide(self, scores: Tensor, hidden: Pair) -> Tensor:
        scores[hidden] = -torch.inf
        return scores.index_fill_(1, self._unranked, -torch.inf)

    @torch.no_grad()
    def _probabilities(self, factors: Pair | None, span: slice, hidden: Pair) -> Tensor | None:
        """(queries, items) the original model's probabilities, from its `factors`, if the anchor needs them."""
        if self._original is None or factors is None:
            return None
        logits = self._hide(self._original.score(factors[0][span], factors[1]).float(), hidden)
        return torch.softmax(logits, 1, out=logits)

    def _tile(
        self, gradients: Gradients, rows: slice, targets: Tensor, draws: Tensor, original: Tensor | None
    ) -> _Tile:
        model, settings, states = self._model, self._settings, gradients.states[rows]
        is_l2 = settings.scores == "l2"
        # Scoring a shortlist again is cheaper than a backward pass through the whole tile, if it gives the same scores.
        rescores = model.is_dot_product or (model.has_upper_bounds and not is_l2 and not model.training)
        with torch.set_grad_enabled(not rescores):
            scores = model.score(states, gradients.items)
        if not (rescores or scores.requires_grad):
            raise InputError(f"The scores of {model.name} have no gradient to fine-tune by. Use a re-ranker instead.")
        norms = None
        if gradients.gram is not None:
            norms = (states @ gradients.gram * states).sum(1, keepdim=True).clamp(min=_EPSILON**2).sqrt() + _EPSILON
        elif is_l2:
            norms = scores.norm(dim=1, keepdim=True) + _EPSILON
        noise = gumbel_noise(len(scores), scores.shape[1], scores.device) if settings.noise else None
        perturbed = scores if rescores else scores.detach().clone()
        if norms is not None:
            perturbed /= norms.detach()
        if noise is not None:
            perturbed.add_(noise, alpha=settings.noise)
        return _Tile(states, targets, draws, perturbed, None if rescores else scores, norms, noise, original)

    def _add(self, gradients: Gradients, tile: _Tile, rows: Tensor, listed: Tensor, slack: float) -> Tensor:
        """Both losses of the tile's `rows`, from their (rows, m) shortlists. Their gradients go to `gradients`."""
        settings, present, listed = self._settings, listed != NO_ITEM, listed.clamp(min=0)
        gathered, places = None, (rows[:, None], listed)
        if tile.scores is None:
            gathered = gradients.gathered(listed)
            scores = self._model.score_each(tile.states[rows], gathered).double()
        else:
            scores = tile.scores[places].double()
        top = scores if tile.norms is None else scores / tile.norms[rows]
        top = top if tile.noise is None else top + settings.noise * tile.noise[places].double()
        # The shortlist was ordered by float32 scores, so it is sorted again.
        order = top.detach().masked_fill(~present, -torch.inf).argsort(dim=1, descending=True, stable=True)
        ranked = listed.gather(1, order)
        values = torch.stack([(ranked == tile.targets[rows, None]).double(), self._greenness[ranked]], 2)
        signals = soft_signals(top.gather(1, order), present, values, settings.top_n, settings.tau)

        accuracy = green = signals.new_zeros(())
        if settings.anchor == "events":
            accuracy = -(signals[..., ACCURACY] @ self._discounts).sum()  # with one target, maxDCG is 1
        elif tile.probabilities is not None:
            original = tile.probabilities[places].double().nan_to_num()
            accuracy = distilled_loss(scores, original, present, tile.draws[rows], slack)
        if settings.green == "soft":
            green = -signals[..., GREEN].sum() / settings.top_n
        elif settings.green == "hard":
            green = -(values[..., GREEN] * present)[:, : settings.top_n].sum() / settings.top_n
        gradients.add((accuracy, green), listed, gathered)
        return torch.stack([accuracy, green]).detach()
