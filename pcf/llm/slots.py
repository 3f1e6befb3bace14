"""Key-value caches for many sequences that continue one prefix."""

import copy
from collections.abc import Callable
from typing import Any, Protocol

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface, DynamicCache

# Decoders whose only mixing of positions is plain causal attention.
PLAIN_ATTENTION_MODELS = ("granite", "llama", "mistral", "olmo2", "qwen2", "qwen3")

# (layer, queries (head, token, size), new keys and values (2, key head, token, size), scale)
# to the attended values (token, head, size).
Attend = Callable[[int, Tensor, Tensor, float], Tensor]


class Slots(Protocol):
    """Numbered places, each holding one sequence."""

    def reserve(self, count: int, tokens: int) -> None:
        """Drop all sequences, and make room for `count` of at most `tokens` after the prefix."""

    def start(self, slot: int, tokens: list[int]) -> Tensor:
        """Put a new sequence in the slot. Returns the logits of its next token, (vocabulary,)."""

    def step(self, slots: list[int], tokens: list[int]) -> Tensor:
        """Add one token to each slot. Returns (len(slots), vocabulary)."""


# transformers' batched `generate` takes 2.4 times as long on reasoning answers (benchmarks/llm.py). It keeps a copy of
# the prefix for each row, and decodes every row until the longest reply ends.
def build_slots(model: Any, prefix: list[int]) -> Slots:
    """The fastest slots that suit a transformers model, for sequences that begin with the tokens `prefix`."""
    config = model.config
    if config.model_type in PLAIN_ATTENTION_MODELS and not getattr(config, "sliding_window", None):
        return SharedPrefixSlots(model, prefix)
    return SeparateSlots(model, prefix)


class SeparateSlots:
    """Any architecture, through the model's own cache, one sequence per forward pass."""

    def __init__(self, model: Any, prefix: list[int]) -> None:
        self._model = model
        self._prefix = DynamicCache(config=model.config)
        self._caches: dict[int, DynamicCache] = {}
        self._extend(self._prefix, prefix)

    def reserve(self, count: int, tokens: int) -> None:
        self._caches.clear()

    def start(self, slot: int, tokens: list[int]) -> Tensor:
        self._caches[slot] = copy.deepcopy(self._prefix)
        return self._extend(self._caches[slot], tokens)

    def step(self, slots: list[int], tokens: list[int]) -> Tensor:
        pairs = zip(slots, tokens, strict=True)
        return torch.stack([self._extend(self._caches[slot], [token]) for slot, token in pairs])

    def _extend(self, cache: DynamicCache, tokens: list[int]) -> Tensor:
        ids = torch.tensor([tokens], device=self._model.device)
        return self._model(ids, use_cache=True, logits_to_keep=1, cache=cache).logits[0, -1]


class SharedPrefixSlots:
    """One copy of the prefix's keys and values serves every slot, and no padding passes through the model.

    The model keeps no cache of its own: its attention layers call back into this class.
    """

    def __init__(self, model: Any, prefix: list[int]) -> None:
        AttentionInterface.register("shared_prefix", _call_back)
        model.set_attn_implementation("shared_prefix")
        self._model = model
        self._prefix = self._allocate(1, 0)[:, :, 0]
        self.reserve(1, len(prefix))
        self.start(0, prefix)
        self._prefix = self._own[:, :, 0]

    def reserve(self, count: int, tokens: int) -> None:
        self._own = self._allocate(count, tokens)
        self._lengths = torch.zeros(count, dtype=torch.long, device=self._model.device)

    def start(self, slot: int, tokens: list[int]) -> Tensor:
        shared, device = self._prefix.shape[-2], self._model.device
        positions = shared + torch.arange(len(tokens), device=device)
        mask = self._mask(positions, shared + len(tokens))

        def attend(layer: int, query: Tensor, new: Tensor, scale: float) -> Tensor:
            self._own[layer, :, slot, :, : len(tokens)] = new
            keys, values = torch.cat([self._prefix[layer], new], dim=2)[:, None]
            mixed = scaled_dot_product_attention(query[None], keys, values, mask, scale=scale, enable_gqa=True)
            return mixed[0].transpose(0, 1)

        self._lengths[slot] = len(tokens)
        return self._forward(tokens, positions, attend, logits_to_keep=1)[0]

    def step(self, slots: list[int], tokens: list[int]) -> Tensor:
        index = torch.tensor(slots, device=self._model.device)
        lengths, shared = self._lengths[index], self._prefix.shape[-2]
        # Attending from idle slots in between is cheaper than copying out the busy ones' keys.
        span, within = slice(min(slots), max(slots) + 1), index - min(slots)
        longest = int(lengths.max()) + 1
        mask = self._mask(self._lengths[span], longest)[:, None, None]

        def attend(layer: int, query: Tensor, new: Tensor, scale: float) -> Tensor:
            self._own[layer][:, index, :, lengths] = new.permute(2, 0, 1, 3)
            keys, values = self._own[layer, :, span, :, :longest]
            prefix_keys, prefix_values = self._prefix[layer]
            spread = query.new_zeros(len(keys), len(query), query.shape[-1])
            spread[within] = query.transpose(0, 1) * scale
            grouped = spread.unflatten(1, (len(prefix_keys), -1))  # (slot, key head, its query heads, size)
            scores = [torch.einsum("shgd,hpd->shgp", grouped, prefix_keys), grouped @ keys.mT + mask]
            weights = torch.cat(scores, dim=-1).softmax(-1, dtype=torch.float32).to(query.dtype)
            mixed = torch.einsum("shgp,hpd->shgd", weights[..., :shared], prefix_values)
            return (mixed + weights[..., shared:] @ values).flatten(1, 2)[within]

        logits = self._forward(tokens, shared + lengths, attend, logits_to_keep=len(tokens))
        self._lengths[index] += 1
        return logits

    def _forward(self, tokens: list[int], positions: Tensor, attend: Attend, logits_to_keep: int) -> Tensor:
        ids = torch.tensor([tokens], device=self._model.device)
        return self._model(
            ids, position_ids=positions[None], use_cache=False, logits_to_keep=logits_to_keep, attend=attend
        ).logits[0]

    def _mask(self, positions: Tensor, width: int) -> Tensor:
        """To be added to scores, (len(positions), width): hides what lies after each position."""
        later = torch.arange(width, device=positions.device) > positions[:, None]
        return torch.zeros_like(later, dtype=self._model.dtype).masked_fill(later, -torch.inf)

    def _allocate(self, count: int, tokens: int) -> Tensor:
        """(layer, key or value, slot, key head, token, head size)."""
        config = self._model.config
        size = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
        shape = (config.num_hidden_layers, 2, count, config.num_key_value_heads, tokens, size)
        return torch.zeros(shape, dtype=self._model.dtype, device=self._model.device)


def _call_back(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: None,
    *,
    scaling: float,
    attend: Attend,
    **_: Any,
) -> tuple[Tensor, None]:
    """The attention function that transformers calls, with tensors of (1, head, token, head size)."""
    return attend(module.layer_idx, query[0], torch.cat([key, value]), scaling)[None], None
