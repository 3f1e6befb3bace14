"""Cross-entropy over a catalog, a few rows at a time, and the sample that can stand in for the catalog."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from greentilt.data.log import Ragged

_LOGITS_AT_ONCE = {"cpu": 1 << 20, "cuda": 1 << 26}  # on a CPU, what stays in cache
_FEWEST_ROWS = 32  # below this a matrix product waits on memory


def has_bfloat16(device: torch.device) -> bool:
    """Whether the processor has instructions for it. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    capabilities = torch.cpu.get_capabilities()
    return device.type == "cpu" and any(capabilities.get(name) for name in ("amx_bf16", "avx512_bf16"))


def cross_entropy(
    states: Tensor,
    items: Tensor,
    targets: Tensor,
    offsets: Tensor | None = None,
    excluded: Ragged | None = None,
    bfloat16: bool = False,
) -> Tensor:
    """The mean cross-entropy of the logits `states @ items.T + offsets`, which are never held whole.

    states (n, width), items (m, width), offsets (m,) constants. `targets` (n,) and `excluded`, which
    lists the items left out of each state's softmax, hold rows of `items`.
    """
    dtype = torch.bfloat16 if bfloat16 else states.dtype
    return _CrossEntropy.apply(states, items, targets, offsets, excluded, dtype)


class _CrossEntropy(torch.autograd.Function):
    """Takes the gradients in the forward pass, while each chunk of probabilities is still in cache.

    The gradients are exact even where a probability underflows. Only the reported loss is capped.
    """

    @staticmethod
    def forward(
        ctx: Any,
        states: Tensor,
        items: Tensor,
        targets: Tensor,
        offsets: Tensor | None,
        excluded: Ragged | None,
        dtype: torch.dtype,
    ) -> Tensor:
        budget = _LOGITS_AT_ONCE.get(states.device.type, _LOGITS_AT_ONCE["cpu"])
        height = max(_FEWEST_ROWS, budget // len(items) // _FEWEST_ROWS * _FEWEST_ROWS)
        low_states, low_items = states.to(dtype), items.to(dtype)
        columns = low_items.T.contiguous()
        expected_items, item_gradient = torch.empty_like(low_states), torch.zeros_like(items)
        target_probabilities = states.new_empty(len(states), 1)
        if excluded is not None:
            masked = torch.from_numpy(excluded.rows % height * len(items) + excluded.items).to(states.device)
        for start in range(0, len(states), height):
            rows = slice(start, start + height)
            logits = low_states[rows] @ columns
            if offsets is not None:
                logits += offsets
            if excluded is not None:
                span = slice(excluded.offsets[start], excluded.offsets[start + len(logits)])
                logits.view(-1).index_fill_(0, masked[span], -torch.inf)
            probabilities = torch.softmax(logits, 1, out=logits)
            target_probabilities[rows] = probabilities.gather(1, targets[rows, None])
            torch.mm(probabilities, low_items, out=expected_items[rows])
            if dtype == items.dtype:
                item_gradient.addmm_(probabilities.T, low_states[rows])
            else:
                item_gradient += probabilities.T @ low_states[rows]
        item_gradient.index_add_(0, targets, states, alpha=-1)
        ctx.save_for_backward(expected_items - items[targets], item_gradient)
        return -target_probabilities.clamp_(min=torch.finfo(target_probabilities.dtype).tiny).log_().mean()

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        state_gradient, item_gradient = ctx.saved_tensors
        scale = upstream[0] / len(state_gradient)
        return state_gradient * scale, item_gradient * scale, None, None, None, None


class CandidateSampler:
    """A batch's own targets plus `n_drawn` uniform items, with the correction that makes up for the rest."""

    def __init__(self, target_counts: np.ndarray, n_drawn: int) -> None:
        self._shares = target_counts / max(target_counts.sum(), 1)
        self._n_drawn = n_drawn

    def draw(self, targets: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The candidates in ascending order, and -log of each one's chance of being among them."""
        n_items = len(self._shares)
        candidates = np.union1d(targets, rng.choice(n_items, self._n_drawn, replace=False))
        missed = (1 - self._shares[candidates]) ** len(targets) * (1 - self._n_drawn / n_items)
        return candidates, -np.log1p(-missed).astype(np.float32)
