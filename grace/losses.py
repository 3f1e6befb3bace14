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

REC, GREEN = range(2)
_SCORES_AT_ONCE, _MOST_ROWS = 1 << 22, 256
_ENTRIES_AT_ONCE = 1 << 20  # of the shortlisted items' factors, or of what the soft permutations take up
_EPSILON = 1e-8


@dataclass(frozen=True)
class _Tile:
    """Consecutive queries of a batch, against all items."""

    states: Tensor
    targets: Tensor
    draws: Tensor
    scores: Tensor | None  # differentiable; None where shortlists are scored again instead
    norms: Tensor | None  # (queries, 1) of Eq. 1
    noise: Tensor | None
    chances: Tensor | None  # by the original model


class Losses:
    """A query is one training event. Memory does not follow `top_n`: lists are soft-ranked a few at a time."""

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
        self._barred = model.indices(np.flatnonzero(~rankable))
        self._is_sequential = model.sequential
        if settings.greenness == "standard":
            greenness = greenness - np.median(greenness)
            greenness = greenness / (np.abs(greenness).mean() or 1)
        self._greenness = torch.tensor(greenness, dtype=torch.float64, device=model.device)
        self._discounts = torch.from_numpy(discounts(min(settings.top_n, log.n_items))).to(model.device)
        self.lowest = torch.tensor([-float(settings.anchor == "events"), -greenness.max()], device=model.device)

    def of(self, batch: Batch, draws: np.ndarray, slack: float) -> tuple[Tensor, Tensor]:
        """The (2,) losses, summed over the batch's targets, and their (2, parameters) gradients.

        `draws`, a uniform number per target, and `slack` are for the distilled anchor.
        """
        model, log, settings = self._model, self._log, self._settings
        states, items = model.target_factors(log, batch)
        states = states.detach() if settings.tuned == "items" else states
        gradients = Gradients(states, items, self._parameters, settings.scores == "l2" and model.is_dot_product)
        with torch.no_grad():
            original = None if self._original is None else self._original.target_factors(log, batch)
        targets, seen_from, seen_to = batch.targets(log), *self._seen_spans(batch)
        losses = torch.zeros(2, dtype=torch.float64, device=model.device)
        height = int(np.clip(_SCORES_AT_ONCE // log.n_items, 1, _MOST_ROWS))
        for start in range(0, len(targets), height):
            span = slice(start, start + height)
            hidden = self._hidden(Ragged.from_spans(log.items, seen_from[span], seen_to[span]), targets[span])
            perturbed, scores, norms, noise = self._scored(gradients, span)
            own = gradients.states[span], model.indices(targets[span]), torch.from_numpy(draws[span]).to(model.device)
            tile = _Tile(*own, scores, norms, noise, self._chances(original, span, hidden))
            for rows, listed in shortlists(self._hide(perturbed, hidden), settings):
                count = max(_ENTRIES_AT_ONCE // listed.shape[1] // max(items.shape[1], 8 * settings.top_n), 1)
                for piece in zip(model.indices(rows).split(count), model.indices(listed).split(count), strict=True):
                    losses += self._add(gradients, tile, *piece, slack)
        both = gradients.by_parameters()
        if settings.anchor == "backbone":
            loss = model.loss(log, batch) * batch.n_targets
            losses[REC] = loss.detach()
            both[REC] = flatten(torch.autograd.grad(loss, self._parameters, materialize_grads=True))
        return losses, both

    def _seen_spans(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        """Per target, the span of the log that the model has read, and so may not show."""
        users = np.repeat(batch.users, batch.end - batch.first)
        starts = self._log.offsets[users]
        ends = batch.places if self._is_sequential else self._log.train_end[users]
        return starts, ends if batch.mask_seen else starts

    def _hidden(self, seen: Ragged, targets: np.ndarray) -> tuple[Tensor, Tensor]:
        """Rows and columns of the seen items. A target that is to be learned stays in the list."""
        hidden = (seen.items != targets[seen.rows]) | (self._settings.anchor != "events")
        return self._model.indices(seen.rows[hidden]), self._model.indices(seen.items[hidden])

    def _hide(self, scores: Tensor, hidden: tuple[Tensor, Tensor]) -> Tensor:
        scores[hidden] = -torch.inf
        return scores.index_fill_(1, self._barred, -torch.inf)

    @torch.no_grad()
    def _chances(
        self, factors: tuple[Tensor, Tensor] | None, span: slice, hidden: tuple[Tensor, Tensor]
    ) -> Tensor | None:
        if self._original is None or factors is None:
            return None
        logits = self._hide(self._original.score(factors[0][span], factors[1]).float(), hidden)
        return torch.softmax(logits, 1, out=logits)

    def _scored(self, gradients: Gradients, span: slice) -> tuple[Tensor, Tensor | None, Tensor | None, Tensor | None]:
        """The perturbed scores of Eq. 2, without a gradient, and then `_Tile`'s scores, norms and noise."""
        model, settings, states = self._model, self._settings, gradients.states[span]
        is_l2 = settings.scores == "l2"
        # Scoring a shortlist again is cheaper than going back through the tile, where that gives the same.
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
        return perturbed, None if rescores else scores, norms, noise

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
        # The shortlist is in the order of rounded scores.
        order = top.detach().masked_fill(~present, -torch.inf).argsort(dim=1, descending=True, stable=True)
        ranked = listed.gather(1, order)
        values = torch.stack([(ranked == tile.targets[rows, None]).double(), self._greenness[ranked]], 2)
        signals = soft_signals(top.gather(1, order), present, values, settings.top_n, settings.tau)

        rec = green = signals.new_zeros(())
        if settings.anchor == "events":
            rec = -(signals[..., REC] @ self._discounts).sum()  # with one target, maxDCG is 1
        elif tile.chances is not None:
            rec = distilled_loss(scores, tile.chances[places].double().nan_to_num(), present, tile.draws[rows], slack)
        if settings.green == "soft":
            green = -signals[..., GREEN].sum() / settings.top_n
        elif settings.green == "hard":
            green = -(values[..., GREEN] * present)[:, : settings.top_n].sum() / settings.top_n
        gradients.add((rec, green), listed, gathered)
        return torch.stack([rec, green]).detach()
