"""Fits the reader's network to encoded examples. It needs only NumPy and PyTorch, and uses a GPU if there is one."""

from typing import NamedTuple

import numpy as np
import torch
from torch.nn.functional import cross_entropy, embedding_bag, smooth_l1_loss

from greentilt.pcf.reading import network

LENGTH_CUTS = (0.35, 0.65, 0.88)  # a batch is split by length, so that little of it is padding


class Recipe(NamedTuple):
    """The sizes and rates of a fit. They were chosen with whole shops held out."""

    steps: int = 800
    batch: int = 3072
    rate: float = 6e-3
    word_rate: float = 3e-3
    decay: float = 0.2
    word_decay: float = 2.0
    dropout: float = 0.25
    word_dropout: float = 0.12
    mention_dropout: float = 0.06
    query_dropout: float = 0.15
    type_dropout: float = 0.6
    size_weight: float = 1.0
    word_size_cost: float = 0.15
    word_width: int = 96
    width: int = 64
    context_width: int = 24
    hidden_width: int = 112
    item_width: int = 192
    type_width: int = 64


class Examples(NamedTuple):
    """Arrays with one row per example."""

    texts: network.Texts
    type: np.ndarray  # the labelled type's row, or -1
    measures: np.ndarray  # the logarithms of `network.MEASURES`, or NaN
    typical: np.ndarray  # those of the type's typical unit
    ratios: np.ndarray  # `amounts.log_ratios` for the type
    has_other_words: np.ndarray  # than the type's name and the amounts
    chance: np.ndarray  # how often the example is drawn, relative to the others


def initial_weights(
    recipe: Recipe, words: np.ndarray, types: network.Types, examples: Examples, places: int
) -> dict[str, torch.Tensor]:
    word, width, item, traits, terms = (
        recipe.word_width,
        recipe.width,
        recipe.item_width,
        recipe.type_width,
        examples.ratios.shape[1],
    )
    measures, kernels = len(network.MEASURES), network.mixing_kernels(places).shape[1]
    matrices = {
        "input": (word, width),
        "attention": (width, network.HEADS),
        "item": (network.HEADS * width, item),
        "head shares": (item, network.HEADS),
        "query": (item, traits),
        "described": (3 * word + types.facts.shape[1], item),
        "traits": (item, traits),
        "key": (traits, traits),
        "mention.start": (width, traits),
        "mention.end": (width, traits),
        "mention.item": (item, traits),
        "mention.type": (traits, traits),
        "mention.output": (traits, 1),
        "size.item": (item, traits),
        "size.type": (traits, traits),
        "size.terms": (3 * terms, traits),
        "size.hidden": (traits, traits),
        "size.output": (traits, measures * (1 + terms)),
        "untyped": (item, measures),
    }
    for layer in range(network.LAYERS):
        matrices[f"{layer}.send"] = width, recipe.context_width
        matrices[f"{layer}.mix"] = width + kernels * recipe.context_width, recipe.hidden_width
        matrices[f"{layer}.output"] = recipe.hidden_width, width
    tables = {"parts": (4, width), "places": (places, width)}
    tables |= {"mention.kinds": (16, traits), "mention.manners": (20, traits), "mention.overlaps": (4, traits)}
    weights = {name: torch.randn(shape) * 0.7 / shape[0] ** 0.5 for name, shape in matrices.items()}
    weights |= {f"{name}.bias": torch.zeros(shape[1]) for name, shape in matrices.items()}
    weights |= {name: torch.randn(shape) * 0.1 for name, shape in tables.items()}
    weights["head shares.bias"] += 1
    weights["mention.output.bias"] += 2
    weights["size.output"] *= 0.1
    return weights | {
        "bag shares": torch.tensor([[1.0], [1.0], [0.3]]),
        "projection": 5 * torch.eye(words.shape[1], word),
        "word changes": torch.zeros(len(words), word),
        "types": torch.zeros(len(types.words), traits),
    }


def train_reader(
    examples: Examples, types: network.Types, words: np.ndarray, places: int, recipe: Recipe
) -> dict[str, np.ndarray]:
    """The fitted weights. A word's vector is its row of `words` times "projection", plus its row of "word changes"."""
    torch.manual_seed(0)
    device = "cuda" if torch.cuda.is_available() else "cpu"

    def tensor(array: np.ndarray) -> torch.Tensor:
        return torch.tensor(array, dtype=torch.float32 if array.dtype.kind == "f" else torch.int64, device=device)

    fitted = initial_weights(recipe, words, types, examples, places)
    fitted = {name: values.to(device).requires_grad_() for name, values in fitted.items()}
    shared = [values for name, values in fitted.items() if name != "word changes"]
    groups = [
        {"params": shared, "weight_decay": recipe.decay},
        {"params": [fitted["word changes"]], "weight_decay": recipe.word_decay},
    ]
    optimizer = torch.optim.AdamW(groups, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, [recipe.rate, recipe.word_rate], recipe.steps, pct_start=0.1
    )
    data = Examples(network.Texts(*map(tensor, examples.texts)), *map(tensor, examples[1:]))
    library, pretrained = network.Types(*map(tensor, types)), tensor(words)
    kernels, lengths = tensor(network.mixing_kernels(places)), (data.texts.word > 0).sum(1)
    row, bag, slot = library.bags.nonzero(as_tuple=True)
    bag_words, bag_weights = library.words[row, slot], library.bags[row, bag, slot]
    bag_starts = torch.searchsorted(3 * row + bag, torch.arange(3 * len(types.words), device=device))
    for rows in torch.multinomial(data.chance, recipe.steps * recipe.batch, replacement=True).view(recipe.steps, -1):
        # Only the vectors of this step's words are computed. The first two are padding and the unknown word.
        used = torch.cat([torch.arange(2, device=device), bag_words, data.texts.word[rows].flatten()]).unique()
        is_kept = torch.rand(len(types.words), 1, device=device) > recipe.type_dropout  # as if the type were new
        weights = fitted | {
            "words": pretrained[used] @ fitted["projection"] + fitted["word changes"].index_select(0, used),
            "types": fitted["types"] * is_kept,
            "kernels": kernels,
        }
        bags = embedding_bag(
            torch.searchsorted(used, bag_words),
            weights["words"],
            bag_starts,
            mode="sum",
            per_sample_weights=bag_weights,
        )
        vectors = network.type_vectors(torch, weights, library, bags.view(len(types.words), 3, -1))
        loss = torch.zeros((), device=device)
        for part in rows[lengths[rows].argsort()].tensor_split([int(share * recipe.batch) for share in LENGTH_CUTS]):
            texts = data.texts.trimmed(part)
            texts = _with_gaps(texts._replace(word=torch.searchsorted(used, texts.word)), recipe)
            batch = Examples(texts, *(values[part] for values in data[1:]))
            loss = loss + _loss(weights, batch, vectors, recipe) * len(part) / recipe.batch
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(shared, 2.0)
        optimizer.step()
        schedule.step()
    return {name: values.detach().cpu().numpy() for name, values in fitted.items()}


def _loss(weights: network.Weights, batch: Examples, vectors: network.TypeVectors, recipe: Recipe) -> torch.Tensor:
    def dropout(values: torch.Tensor) -> torch.Tensor:
        """All tokens of an item lose the same numbers, which needs far fewer random draws."""
        shape = len(values), *[1] * (values.ndim - 2), values.shape[-1]
        return values * ((torch.rand(shape, device=values.device) > recipe.dropout) / (1 - recipe.dropout))

    texts = batch.texts
    summary = network.summarise(torch, weights, texts, dropout)
    # Some items must be typed by their mentions alone. Otherwise the words' vectors learn the labels by heart.
    has_query = torch.rand(len(summary.query), 1, device=summary.query.device) > recipe.query_dropout
    log_odds = network.type_log_odds(torch, weights, texts, summary._replace(query=summary.query * has_query), vectors)
    by_words, by_amounts = network.sizes(torch, weights, summary, vectors, batch.type[:, None], batch.ratios[:, None])
    by_words = by_words * batch.has_other_words[:, None, None]
    typed = batch.typical + (by_words + by_amounts.sum(-1))[:, 0]
    size_loss = _size_loss(typed, batch.measures.where(batch.type[:, None] >= 0, torch.nan))
    size_loss += recipe.word_size_cost * (by_words**2).mean()  # so that stated amounts explain what they can
    size_loss += 0.3 * _size_loss(network.untyped_measures(weights, summary), batch.measures)
    return cross_entropy(log_odds, batch.type, ignore_index=-1, label_smoothing=0.02) + recipe.size_weight * size_loss


def _size_loss(predicted: torch.Tensor, labelled: torch.Tensor) -> torch.Tensor:
    """The footprint counts twice as much as the mass or the price."""
    errors = smooth_l1_loss(predicted, labelled.nan_to_num(), reduction="none", beta=0.2) * labelled.isfinite()
    return errors[:, 0].mean() + errors.sum(1).mean()


def _with_gaps(texts: network.Texts, recipe: Recipe) -> network.Texts:
    """Some words become unknown and some types go unmentioned, as they do in a shop that the library has not met."""
    is_unknown = (torch.rand(texts.word.shape, device=texts.word.device) < recipe.word_dropout) & (texts.word > 0)
    is_missed = (
        torch.rand(len(texts.type), 64, device=texts.type.device).gather(1, texts.type % 64) < recipe.mention_dropout
    )
    return texts._replace(word=texts.word.masked_fill(is_unknown, 1), type=texts.type.masked_fill(is_missed, -1))
