"""What the reader is fitted on: the labelled items, and variations that teach what the labels alone are too few for."""

import random
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from greentilt.pcf.library.phrases import KINDS, phrase_table
from greentilt.pcf.quantities import Quantities, parse_quantities
from greentilt.pcf.words import fold

SHARES = {  # of the examples that are drawn
    "real": 0.27,
    "invented": 0.30,
    "other noun": 0.11,
    "phrase": 0.15,
    "category": 0.03,
    "host": 0.05,
    "amount": 0.08,
    "nonsense": 0.01,
}
HOSTED = {  # a product that is named together with what it serves or shows
    "en": ["{host} {product}", "{product} for {host}", "{product} with {host}", "{product} compatible with {host}"],
    "de": ["{host}{product}", "{host}-{product}", "{product} für {host}", "{product} mit {host}"],
    "nl": ["{host}{product}", "{host} {product}", "{product} voor {host}", "{product} met {host}"],
    "fr": ["{product} de {host}", "{product} pour {host}", "{product} {host}", "{product} avec {host}"],
    "es": ["{product} de {host}", "{product} para {host}", "{product} {host}", "{product} con {host}"],
    "it": ["{product} di {host}", "{product} per {host}", "{product} {host}", "{product} con {host}"],
    "pt": ["{product} de {host}", "{product} para {host}", "{product} {host}", "{product} com {host}"],
    "other": ["{host}用 {product}", "{product} для {host}", "适用于{host} {product}"],
}
PACKS = ["{title}, set of {n}", "{title} (pack of {n})", "{n} pack {title}", "{title} {n}-pack", "set of {n} {title}"]
ABSURD_AMOUNTS = ["0.001 g", "1 g", "9000 kg", "48121-pk", "2018 pcs", "900 l", "1 mm", "5000 m"]
PACK_ELASTICITY, CONTENT_ELASTICITY = 0.97, 0.95  # packaging grows more slowly than what it holds
NO_FOLD = -1


class Example(NamedTuple):
    """An item with its labels. What is not known is NaN, and an unknown type is -1."""

    source: str  # a key of `SHARES`
    title: str
    type: int
    category: str = ""
    brand: str = ""
    detail: str = ""
    kg: float = np.nan
    mass: float = np.nan
    price: float = np.nan
    fold: int = NO_FOLD  # of the shop that it comes from
    chance: float = 1.0  # relative to others of its source


class ExampleMaker:
    """Makes the examples from the library's types and the labelled items of `labels.training_shops`."""

    def __init__(self, types: pd.DataFrame, labelled: pd.DataFrame) -> None:
        self._random = random.Random(0)
        self._types: list[Any] = list(types.itertuples())
        self._phrases = phrase_table(types)
        self._nouns: dict[tuple[str, int], list[str]] = defaultdict(list)
        for row, kind, text in self._phrases[["type", "kind", "text"]].itertuples(index=False):
            self._nouns["en" if KINDS[kind] in ("name", "synonym") else KINDS[kind], row].append(fold(text))
        self._named = {language: [row for each, row in self._nouns if each == language] for language in HOSTED}
        row = pd.Index(types["name"]).get_indexer(labelled["label_type"])
        dearness = np.log(labelled["price"] / np.append(types["price_usd"], np.nan)[row])
        price = labelled["price"] / np.exp(dearness.groupby(labelled["shop"]).transform("median"))
        shop_size = labelled.groupby("shop")["shop"].transform("size").clip(lower=300)
        self._items: list[Any] = list(labelled.assign(type=row, price=price, chance=shop_size**-0.35).itertuples())
        self._brands = sorted(set(labelled.loc[~labelled["is_real"], "brand"]) | {""})

    def examples(self) -> pd.DataFrame:
        """A table with the fields of `Example`. The chances of each source add up to its share."""
        makers = [self._labelled, self._other_nouns, self._library_phrases, self._hosts, self._amounts, self._nonsense]
        table = pd.DataFrame([example for make in makers for example in make()])
        total = table.groupby("source")["chance"].transform("sum")
        return table.assign(chance=table["chance"] / total * table["source"].map(SHARES))

    def _labelled(self) -> Iterator[Example]:
        """Each item as it is, and as a shop without categories or brands would list it."""
        for item in self._items:
            whole = _as_example(item)
            yield whole
            if item.category or item.brand:
                yield whole._replace(category="", brand="", detail="", chance=0.5 * item.chance)
            if item.category and item.brand:
                yield whole._replace(brand="", detail="", chance=0.3 * item.chance)

    def _other_nouns(self) -> Iterator[Example]:
        """A title with another type's noun in place of its own, so that every type is seen in real titles' grammar."""
        for item in self._items:
            nouns, title = self._nouns.get((item.language, item.type)), fold(item.title)
            if not nouns or len(title) > 90:
                continue
            pattern = re.compile(rf"\b(?:{'|'.join(map(re.escape, sorted(nouns, key=len)[::-1]))})s?\b")
            if pattern.search(title):
                for _ in range(2):
                    row = self._random.choice(self._named[item.language])
                    noun = self._random.choice(self._nouns[item.language, row])
                    yield Example("other noun", pattern.sub(noun, title), row, self._shelf(row), fold=item.fold)

    def _library_phrases(self) -> Iterator[Example]:
        """Each phrase as a title, and as the category of a fancy name. Of its senses, the lighter is the likelier."""
        kg = np.array([each.kg_co2e for each in self._types])[self._phrases["type"]]
        lightness = pd.Series(1 / (1 + kg / 20))
        share = lightness / lightness.groupby(self._phrases["text"]).transform("sum")
        for (row, kind, text), chance in zip(self._phrases[["type", "kind", "text"]].to_numpy(), share, strict=True):
            brand, is_line = self._random.choice(self._brands), KINDS[kind] in ("line", "maker")
            plain = Example("phrase", text, row, chance=chance)
            if KINDS[kind] == "name":
                yield self._typical(plain)._replace(chance=2.0)
            elif is_line:
                yield plain._replace(title=f"{text} {self._model_number()}", category=self._shelf(row))
            else:
                yield plain._replace(title=self._random.choice([text, f"{brand} {text}", f"{text} {self._model_number()}"]))
            if not is_line and self._random.random() < 0.4:
                yield Example("category", f"{brand} {self._model_number()}", row, text, chance=chance)

    def _hosts(self) -> Iterator[Example]:
        """A light product beside another noun, which is often a heavy one."""
        known = set(map(fold, self._phrases["text"]))
        for language, templates in HOSTED.items():
            rows = self._named[language]
            light = [row for row in rows if self._types[row].kg_co2e < 15 and self._types[row].department != "groceries"]
            heavy = [row for row in rows if 15 <= self._types[row].kg_co2e < 3000]
            for _ in range(12_000 if language == "en" else 2_000):
                row, host = self._random.choice(light), self._random.choice(self._random.choice([heavy, rows]))
                nouns = (self._random.choice(self._nouns[language, each]) for each in (row, host))
                title = self._random.choice(templates).format(**dict(zip(["product", "host"], nouns, strict=True)))
                if title not in known:
                    yield Example("host", title, row)

    def _amounts(self) -> Iterator[Example]:
        """Packs and contents whose effect is plain arithmetic, and absurd amounts that have none."""
        for item in self._items:
            kind, stated = self._types[item.type], parse_quantities(fold(item.title))
            has_count = not np.isnan([stated.packs, stated.pieces, stated.contents]).all()
            is_single = kind.pieces == 1 and (kind.mass_kg < 3 or self._random.random() < 0.2)
            if item.type >= 0 and is_single and not has_count and self._random.random() < 0.6:
                count = self._random.choice([2, 2, 3, 4, 4, 6, 8, 12] if kind.mass_kg < 1 else [2, 2, 4])
                title = self._random.choice(PACKS).format(title=item.title, n=count)
                yield _scaled(_as_example(item), count**PACK_ELASTICITY)._replace(source="amount", title=title, chance=1)
        for row, kind in enumerate(self._types):
            nouns = [*self._nouns["en", row][:2], *self._nouns.get((self._random.choice(list(HOSTED)), row), [])[:1]]
            plain = self._typical(Example("amount", kind.name, row))
            absurd = f"{kind.name} {self._random.choice(ABSURD_AMOUNTS)}"
            if _is_absurd(parse_quantities(absurd), kind):
                yield plain._replace(title=absurd)
            for _ in range(16 if kind.size_kind == "content" and not kind.is_bulk else 0):
                grams = max(round(1000 * kind.mass_kg * np.exp(self._random.gauss(0, 0.9))), 1)
                count = self._random.choice([1, 1, 1, 1, 2, 3, 6, 12, 24]) if kind.pieces == 1 else 1
                amount = f"{grams} {self._random.choice(['g', 'ml'])}"
                title = f"{self._random.choice(nouns)} {amount if count == 1 else f'{count} x {amount}'}"
                factor = (grams / 1000 / kind.mass_kg) ** CONTENT_ELASTICITY * count
                yield _scaled(plain, factor)._replace(title=title)

    def _nonsense(self) -> Iterator[Example]:
        """Titles that say nothing, so that the reader learns to be unsure."""
        for item in self._random.sample(self._items, 6000):
            title = self._random.choice(["", self._model_number(), f"{self._model_number()} {self._model_number()}"])
            category = self._random.choice(["", item.category, self._types[item.type].department])
            yield _as_example(item)._replace(source="nonsense", title=title, category=category, brand="", detail="")

    def _typical(self, example: Example) -> Example:
        kind = self._types[example.type]
        return example._replace(kg=kind.kg_co2e, mass=kind.mass_kg, price=kind.price_usd)

    def _shelf(self, row: int) -> str:
        kind = self._types[row]
        return self._random.choice(["", "", kind.department, kind.group, f"{kind.department} > {kind.group}"])

    def _model_number(self) -> str:
        letters = "".join(self._random.choices("abcdefghklmnprstuvxz", k=self._random.randint(1, 4)))
        return f"{letters} {self._random.randint(1, 10 ** self._random.randint(1, 4))}"


def _as_example(item: Any) -> Example:
    texts = item.category, item.brand, item.detail
    labels = item.label_kg_co2e, item.label_mass_kg or np.nan, item.price
    return Example("real" if item.is_real else "invented", item.title, item.type, *texts, *labels, item.fold, item.chance)


def _scaled(example: Example, factor: float) -> Example:
    return example._replace(kg=example.kg * factor, mass=example.mass * factor, price=example.price * factor**0.75)


def _is_absurd(stated: Quantities, kind: Any) -> bool:
    amount = np.fmax(stated.mass_kg, stated.litres)
    return abs(np.log(amount / kind.mass_kg)) > 4 or (kind.pieces == 1 and kind.mass_kg > 0.1 and np.isnan(amount))
