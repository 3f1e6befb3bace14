"""Gathers the gradients of two losses piece by piece, so that the backbone's encoder is passed only once for each."""

from collections.abc import Sequence

import torch
from torch import Tensor

from greentilt.data.log import Log
from greentilt.models.base import Recommender
from greentilt.models.batches import Batch


def flatten(tensors: Sequence[Tensor]) -> Tensor:
    """All their entries in one new vector, without a gradient."""
    return torch.cat([tensor.detach().flatten() for tensor in tensors])


def tuned_parameters(model: Recommender, log: Log, batch: Batch, items_only: bool) -> list[Tensor]:
    """The parameters to fine-tune: with `items_only`, those that the items' factors of `batch` depend on.

    If a model's factors are mere indices, its items' side cannot be told apart, and all its parameters are tuned.
    """
    parameters: list[Tensor] = [parameter for parameter in model.parameters() if parameter.requires_grad]
    items = model.target_factors(log, batch)[1]
    if not (items_only and items.requires_grad):
        return parameters
    gradients = torch.autograd.grad(items.sum(), parameters, allow_unused=True)
    return [parameter for parameter, gradient in zip(parameters, gradients, strict=True) if gradient is not None]


class Gradients:
    """Sums the gradients of the accuracy loss and the green loss with respect to `parameters`.

    Compute each piece of the losses from the attributes below, which are detached from the encoder, and `add` it.

    Attributes:
        states: (queries, width) the queries' factors.
        items: (items, width) the items' factors.
        gram: (width, width) their Gram matrix if `with_gram`, from which a dot product's norm of Eq. 1 follows.
    """

    def __init__(self, states: Tensor, items: Tensor, parameters: list[Tensor], with_gram: bool) -> None:
        self._factors, self._parameters = {"states": states, "items": items}, parameters
        self.states, self.items = (each.detach().requires_grad_(each.requires_grad) for each in (states, items))
        self.gram = (items.T @ items).detach().requires_grad_() if with_gram else None
        named = {"states": self.states, "items": self.items, "gram": self.gram}
        self._leaves: dict[str | int, Tensor] = {
            name: leaf for name, leaf in named.items() if leaf is not None and leaf.requires_grad
        }
        self._leaves |= enumerate(parameters)
        self._totals = [{name: torch.zeros_like(leaf) for name, leaf in self._leaves.items()} for _ in range(2)]

    def gathered(self, listed: Tensor) -> Tensor:
        """The factors of the `listed` items, as a leaf of their own, so that no gradient has the catalog's size."""
        return self.items.detach().index_select(0, listed.flatten()).unflatten(0, listed.shape).requires_grad_()

    def add(self, losses: Sequence[Tensor], listed: Tensor, gathered: Tensor | None) -> None:
        """Add a piece of both losses. `gathered` holds the factors of the `listed` items, if they were scored again."""
        leaves = [*self._leaves.values(), *([] if gathered is None else [gathered])]
        for loss, totals in zip(losses, self._totals, strict=True):
            if not loss.requires_grad:
                continue
            gradients = torch.autograd.grad(loss, leaves, retain_graph=True, allow_unused=True)
            for total, gradient in zip(totals.values(), gradients, strict=False):
                if gradient is not None:
                    total += gradient
            if gathered is not None:
                totals["items"].index_add_(0, listed.flatten(), gradients[-1].flatten(0, 1))

    def by_parameters(self) -> Tensor:
        """(2, parameters) both gradients. Call it once, after all pieces are added."""
        return torch.stack([self._through_encoder(totals) for totals in self._totals])

    def _through_encoder(self, totals: dict[str | int, Tensor]) -> Tensor:
        gradient = flatten([totals[index] for index in range(len(self._parameters))])
        if self.gram is not None:
            totals["items"].addmm_(self.items.detach(), totals["gram"] + totals["gram"].T)
        if names := [name for name in self._factors if name in totals]:
            factors, upstream = [self._factors[name] for name in names], [totals[name] for name in names]
            parts = torch.autograd.grad(factors, self._parameters, upstream, retain_graph=True, materialize_grads=True)
            gradient += flatten(parts)
        return gradient
