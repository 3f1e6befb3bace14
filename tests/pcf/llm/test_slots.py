"""Cached, batched logits against a plain forward pass, on each architecture at a tiny size."""

import copy

import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM

from greentilt.pcf.llm.slots import PLAIN_ATTENTION_MODELS, SeparateSlots, SharedPrefixSlots, build_slots

TINY = {
    "vocab_size": 50,
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "initializer_range": 0.3,
    "pad_token_id": 0,
    "eos_token_id": 1,
}


@pytest.mark.parametrize(
    ("model_type", "window", "kind"),
    [(name, None, SharedPrefixSlots) for name in PLAIN_ATTENTION_MODELS]
    + [("mistral", 4, SeparateSlots), ("gemma2", 4, SeparateSlots), ("gpt2", None, SeparateSlots)],
)
@torch.inference_mode()
def test_slots_give_the_logits_of_a_plain_forward_pass(model_type, window, kind):
    torch.manual_seed(0)
    config = AutoConfig.for_model(model_type, sliding_window=window, **TINY)
    model = AutoModelForCausalLM.from_config(config, attn_implementation="eager").eval()
    plain, prefix, held = copy.deepcopy(model), [5, 6, 7, 8, 9], {}
    slots = build_slots(model, prefix)
    assert isinstance(slots, kind)
    slots.reserve(4, 12)

    def check(slot, logits):
        expected = plain(torch.tensor([prefix + held[slot]])).logits[0, -1]
        torch.testing.assert_close(logits, expected, atol=1e-4, rtol=1e-4)

    def start(slot, tokens):
        held[slot] = tokens
        check(slot, slots.start(slot, tokens))

    def step(busy, tokens):
        for slot, token, logits in zip(busy, tokens, slots.step(busy, tokens), strict=True):
            held[slot].append(token)
            check(slot, logits)

    for slot, length in enumerate([3, 7, 9, 1]):
        start(slot, list(range(10 + slot, 10 + slot + length)))
    step([0, 1, 2, 3], [30, 31, 32, 33])
    step([3, 1], [34, 35])  # out of order, around an idle slot
    start(2, [40, 41])  # over a longer sequence
    step([1, 2], [36, 37])
