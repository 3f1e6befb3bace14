"""The reader's network. It is written once for NumPy, which reads, and PyTorch, which fits: `xp` is either module.

Each word has a vector, and two layers mix it with its neighbours. Attention then pools the words into a summary. A
type's log odds are its closeness to that summary, plus a bonus for each mention that stands where a product's name
would. A type is known mostly by the words of its phrases, so a type that was added after fitting is found too.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

Array = Any  # of NumPy or of PyTorch
Weights = Mapping[str, Array]
Dropout = Callable[[Array], Array]

LAYERS, HEADS = 2, 4
MEASURES = ("kg", "mass", "price")  # what the size of an item changes
FIRST_LOOSE_MANNER = 10  # from here on, the words of a mention do not follow one another
MAX_BONUS = 14.0
MAX_SHARE = 1.1  # of a log ratio that scales a measure


class Texts(NamedTuple):
    """The fields of `Tokens` and `Mentions` that the network reads."""

    word: Array
    part: Array
    place: Array
    type: Array
    start: Array
    end: Array
    kind: Array
    manner: Array

    def trimmed(self, rows: Array) -> Texts:
        """Some of the items, without the padding that all of them have."""
        tokens, mentions = (int(is_filled.sum(1).max()) for is_filled in (self.word[rows] > 0, self.type[rows] >= 0))
        return Texts(*(values[rows, : tokens if field < 3 else mentions] for field, values in enumerate(self)))


class Types(NamedTuple):
    """What the library says of each type."""

    words: Array  # (types, words) rows of the vocabulary
    bags: Array  # (types, 3, words) their weights in its name, in its other phrases and in its shelf
    facts: Array  # (types, facts) such as its log footprint


class TypeVectors(NamedTuple):
    """What the network makes of `Types`."""

    key: Array  # compared with an item's summary
    traits: Array  # read when a mention or a size is weighed


def mixing_kernels(places: int) -> np.ndarray:
    """The weight of each token in each other's context, (places, kernels, places). Padding cannot change them."""
    ahead = np.arange(places) - np.arange(places)[:, None]
    near = 0.4 * 0.7 ** abs(ahead)
    kernels = [ahead == -1, ahead == 1, near * (ahead < 0), near * (ahead > 0), 0.15 * (ahead < 0), 0.15 * (ahead > 0)]
    return np.stack(kernels, axis=1).astype(np.float32)


def linear(weights: Weights, name: str, values: Array) -> Array:
    """One matrix product for all leading axes, which NumPy would otherwise loop over."""
    matrix = weights[name]
    flat = values.reshape(-1, matrix.shape[0]) @ matrix
    flat += weights[f"{name}.bias"]
    return flat.reshape(*values.shape[:-1], matrix.shape[1])


def look_up(xp: Any, table: Array, rows: Array) -> Array:
    """`table[rows]`. On a GPU, the gradient of plain indexing is slow where rows repeat."""
    return table[rows] if xp is np else xp.nn.functional.embedding(rows, table)


def relu(values: Array) -> Array:
    return values.clip(min=0)


def share(xp: Any, log_odds: Array) -> Array:
    """The part of a log ratio that counts, from 0 to `MAX_SHARE`."""
    return MAX_SHARE / 2 * (1 + xp.tanh(log_odds))


def _unit(values: Array) -> Array:
    return values / ((values * values).sum(-1)[..., None] + 1e-4) ** 0.5


def type_vectors(xp: Any, weights: Weights, types: Types, bags: Array) -> TypeVectors:
    """`bags` holds the weighted sums of each type's word vectors, (types, 3, width).

    `weights["types"]` holds what was learnt about each type beyond its words, and zeros for a new one.
    """
    bags = _unit(bags)
    described = xp.concatenate([bags.reshape(len(bags), -1), types.facts], -1)
    traits = linear(weights, "traits", relu(linear(weights, "described", described))) + weights["types"]
    meaning = _unit((bags * weights["bag shares"]).sum(1))
    return TypeVectors(xp.concatenate([meaning, linear(weights, "key", traits)], -1), traits)


class Summary(NamedTuple):
    """What the network makes of `Texts`."""

    tokens: Array  # (items, tokens, width) each token in its context
    item: Array  # (items, width)
    query: Array  # compared with the types' keys


def summarise(xp: Any, weights: Weights, texts: Texts, dropout: Dropout = lambda values: values) -> Summary:
    items, length = texts.word.shape
    is_token = (texts.word > 0)[..., None]
    words = look_up(xp, weights["words"], texts.word)
    state = linear(weights, "input", dropout(words))
    state = state + look_up(xp, weights["parts"], texts.part) + look_up(xp, weights["places"], texts.place)
    kernels = weights["kernels"][:length, :, :length].reshape(-1, length)
    for layer in range(LAYERS):
        context = (kernels @ (linear(weights, f"{layer}.send", state) * is_token)).reshape(items, length, -1)
        hidden = relu(linear(weights, f"{layer}.mix", xp.concatenate([state, context], -1)))
        state = state + linear(weights, f"{layer}.output", dropout(hidden))
    attention = xp.exp(linear(weights, "attention", state).clip(-20, 20)) * is_token
    attention = (attention / attention.sum(1)[:, None]).swapaxes(1, 2)
    item = dropout(relu(linear(weights, "item", dropout((attention @ state).reshape(items, -1)))))
    meaning = (linear(weights, "head shares", item)[:, None] @ (attention @ words))[:, 0]
    return Summary(state, item, xp.concatenate([meaning, linear(weights, "query", item)], -1))


def type_log_odds(xp: Any, weights: Weights, texts: Texts, summary: Summary, types: TypeVectors) -> Array:
    """(items, types), up to a constant for each item."""
    log_odds = summary.query @ types.key.T
    item, slot = xp.where(texts.type >= 0)
    row, start, end, kind, manner = (column[item, slot] for column in texts[3:])
    hidden = (
        linear(weights, "mention.start", summary.tokens)[item, start]
        + linear(weights, "mention.end", summary.tokens)[item, end]
        + linear(weights, "mention.item", summary.item)[item]
        + look_up(xp, linear(weights, "mention.type", types.traits), row)
        + look_up(xp, weights["mention.kinds"], kind)
        + look_up(xp, weights["mention.manners"], manner)
        + look_up(xp, weights["mention.overlaps"], _overlap(texts)[item, slot])
    )
    odds = xp.exp(linear(weights, "mention.output", relu(hidden))[:, 0].clip(max=MAX_BONUS))
    count = log_odds.shape[1]
    pairs, pair = xp.unique(item * count + row, return_inverse=True)
    summed = np.bincount(pair, odds) if xp is np else odds.new_zeros(len(pairs)).index_add(0, pair, odds)
    log_odds[pairs // count, pairs % count] += xp.log1p(summed)
    return log_odds


def _overlap(texts: Texts) -> Array:
    """For each mention, 1 if a longer one reaches past its end, plus 2 if a longer one begins before it."""
    is_run = ((texts.type >= 0) & (texts.manner < FIRST_LOOSE_MANNER))[:, None]
    start, end = texts.start[..., None], texts.end[..., None]
    covers = is_run & (texts.start[:, None] <= start) & (texts.end[:, None] >= end)
    return (covers & (texts.end[:, None] > end)).any(-1) * 1 + (covers & (texts.start[:, None] < start)).any(-1) * 2


def sizes(
    xp: Any, weights: Weights, summary: Summary, types: TypeVectors, rows: Array, ratios: Array
) -> tuple[Array, Array]:
    """How each item differs from the typical unit of some types.

    Args:
        xp: NumPy or PyTorch.
        weights: The network's.
        summary: Of the items.
        types: Of the whole library.
        rows: The types to size each item as, (items, candidates).
        ratios: From `amounts.log_ratios`, (items, candidates, terms).

    Returns:
        Two parts of the log ratio of each of `MEASURES`: one for the words, (items, candidates, measures), and one for
        each stated amount, (items, candidates, measures, terms).
    """
    is_stated, terms = xp.isfinite(ratios), xp.nan_to_num(ratios)
    hidden = (
        linear(weights, "size.item", summary.item)[:, None]
        + linear(weights, "size.type", types.traits)[rows]
        + linear(weights, "size.terms", xp.concatenate([terms / 2, abs(terms) / 2, terms * 0 + is_stated], -1))
    )
    output = linear(weights, "size.output", relu(linear(weights, "size.hidden", relu(hidden))))
    output = output.reshape(*rows.shape, len(MEASURES), -1)
    return output[..., 0], share(xp, output[..., 1:]) * terms[:, :, None]


def untyped_measures(weights: Weights, summary: Summary) -> Array:
    """The logarithm of each of `MEASURES`, judged by the words alone, (items, measures)."""
    return linear(weights, "untyped", summary.item)
