"""What the reader is fitted on: the labelled items, and variations that teach what the labels alone are too few for."""

import random
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from greentilt.pcf.library.phrases import ENGLISH_KINDS, KINDS, phrase_table
from greentilt.pcf.quantities import Quantities, parse_quantities
from greentilt.pcf.words import fold

SHARES = {  # of the examples that are drawn
    "real": 0.21,
    "invented": 0.26,
    "other noun": 0.08,
    "phrase": 0.17,
    "category": 0.05,
    "host": 0.075,
    "media": 0.004,
    "specification": 0.003,
    "modifier": 0.038,
    "amount": 0.10,
    "nonsense": 0.01,
}
HOSTED = {  # a product that is named together with what it serves or shows
    "en": [
        "{host} {product}",
        "{product} for {host}",
        "{product} with {host}",
        "{product} compatible with {host}",
        "{host} {product}",
        "{product} {host} safe",
        "{product}, {host} design",
        "{host} shaped {product}",
    ],
    "de": ["{host}{product}", "{host}n{product}", "{host}-{product}", "{product} für {host}", "{product} mit {host}"],
    "nl": ["{host}{product}", "{host} {product}", "{product} voor {host}", "{product} met {host}"],
    "fr": ["{product} de {host}", "{product} pour {host}", "{product} {host}", "{product} avec {host}"],
    "es": ["{product} de {host}", "{product} para {host}", "{product} {host}", "{product} con {host}"],
    "it": ["{product} di {host}", "{product} per {host}", "{product} {host}", "{product} con {host}"],
    "pt": ["{product} de {host}", "{product} para {host}", "{product} {host}", "{product} com {host}"],
    "other": ["{host}用 {product}", "{product} для {host}", "适用于{host} {product}"],
}
COOKED = ["{host} roasted {product}", "{host} baked {product}", "{host} ready {product}", "{product} {host} style"]
MEDIA = {  # categories under which a title is only a topic
    "paperback": ["Books", "Books > {topic}", "Bücher", "Livres", "Libros", "Libri", "Boeken", "Livros"],
    "magazine subscription": ["Magazine Subscriptions", "Magazine Subscriptions > {topic}"],
}
SIZES = {  # how a title states each kind of size, and how fast the footprint grows with it
    "capacity": ("{:g} l", 0.65),
    "screen": ('{:.0f}"', 1.4),
    "length": ("{:g} m", 0.8),
    "area": ("{:g} x 1 m", 0.9),
}
SPECIFICATIONS = {  # figures that name a device without a noun
    "budget smartphone": [
        "5G 6.7 inch",
        "5G (8+256GB)",
        "(12+256GB)",
        "4G 64GB 5000mAh",
        "6GB/128GB Dual SIM",
        '5G 6.5"',
    ],
    "laptop": ["Core i5 16GB RAM 512GB SSD", '15.6" Ryzen 7 1TB SSD', "notebook 8GB RAM 256GB SSD"],
}
PACKS = ["{title}, set of {n}", "{title} (pack of {n})", "{n} pack {title}", "{title} {n}-pack", "set of {n} {title}"]
ABSURD_AMOUNTS = ["0.001 g", "1 g", "9000 kg", "2018 pcs", "900 l", "1 mm", "5000 m"]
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
        makers = [self._labelled, self._other_nouns, self._library_phrases, self._hosts, self._media]
        makers += [self._specifications, self._modifiers, self._packs, self._amounts, self._nonsense]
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
        copies = self._phrases.groupby(["type", "text"])["text"].transform("size")  # in several languages
        lightness = 1 / (1 + kg / 20) / copies
        share = lightness / lightness.groupby(self._phrases["text"]).transform("sum")
        share *= np.where(self._phrases["kind"] < len(ENGLISH_KINDS), 1.5, 1)
        for (row, kind, text), chance in zip(self._phrases[["type", "kind", "text"]].to_numpy(), share, strict=True):
            brand, is_line = self._random.choice(self._brands), KINDS[kind] in ("line", "maker")
            plain = Example("phrase", text, row, chance=chance)
            if KINDS[kind] == "name":
                yield self._typical(plain)._replace(chance=1.5)
                shelf = f"{self._types[row].department} > {self._types[row].group}"
                yield self._typical(plain)._replace(category=shelf, chance=1.0)
            elif is_line:
                yield plain._replace(title=f"{text} {self._model_number()}", category=self._shelf(row))
            else:
                titles = [text, f"{brand} {text}", f"{text} {self._model_number()}"]
                yield plain._replace(title=self._random.choice(titles), chance=0.6 * chance)
                yield plain._replace(title=f"{brand} {self._plural(text, KINDS[kind])}".strip(), chance=0.4 * chance)
            if not is_line and self._random.random() < 0.7:
                parents = self._nouns.get((KINDS[kind], self._random.randrange(len(self._types)))) or [self._shelf(row)]
                leaf = self._random.choice([text, self._plural(text, KINDS[kind])])
                category = self._random.choice([leaf, f"{parents[0]} > {leaf}"]).removeprefix(" > ")
                title = self._random.choice([brand, f"{brand} {self._model_number()}", self._model_number()])
                yield Example("category", title, row, category, chance=chance)

    def _hosts(self) -> Iterator[Example]:
        """A light product beside another noun, which is often a heavy one."""
        known = set(map(fold, self._phrases["text"]))
        for language, templates in HOSTED.items():
            rows = self._named[language]
            light = [
                row for row in rows if self._types[row].kg_co2e < 15 and self._types[row].department != "groceries"
            ]
            heavy = [row for row in rows if 15 <= self._types[row].kg_co2e < 3000]
            for _ in range(12_000 if language == "en" else 3_500):
                row, host = self._random.choice(light), self._random.choice(self._random.choice([heavy, rows]))
                nouns = (self._random.choice(self._nouns[language, each]) for each in (row, host))
                title = self._random.choice(templates).format(**dict(zip(["product", "host"], nouns, strict=True)))
                if title not in known:
                    yield Example("host", title, row)

        foods = [each.Index for each in self._types if each.department == "groceries"]
        for row in foods * 2:
            host = self._random.choice(["oven", "grill", "microwave", "barbecue", "pan", "air fryer"])
            yield Example("host", self._random.choice(COOKED).format(product=self._types[row].name, host=host), row)

    def _media(self) -> Iterator[Example]:
        """A book about a thing is a book."""
        for row in (each.Index for each in self._types if each.name in MEDIA):
            for topic, subject in zip(*(self._random.sample(self._types, 1500) for _ in range(2)), strict=True):
                category = self._random.choice(MEDIA[self._types[row].name]).format(topic=topic.group)
                title = self._random.choice(["the {}", "{}", "{} for beginners", "my {}"]).format(subject.name)
                yield self._typical(Example("media", title, row, category))

    def _specifications(self) -> Iterator[Example]:
        for row in (each.Index for each in self._types if each.name in SPECIFICATIONS):
            for figures in SPECIFICATIONS[self._types[row].name] * 60:
                name = self._random.choice([self._model_number(), f"note {self._random.randint(5, 60)}"])
                yield self._typical(
                    Example("specification", f"{self._random.choice(self._brands)} {name} {figures}", row)
                )

    def _modifiers(self) -> Iterator[Example]:
        """Words such as "king" and "wool", with the model-labelled factors of `modifiers.csv`."""
        for words, shelves, factor in pd.read_csv(Path(__file__).with_name("modifiers.csv")).to_numpy():
            kinds = [each for each in self._types if {each.department, each.group} & set(shelves.split("|"))]
            for kind in self._random.choices(kinds, k=400):
                word = self._random.choice(words.split("|"))
                if word not in f"{kind.name} {kind.material}":
                    example = Example("modifier", f"{word} {kind.name}", kind.Index)
                    yield example._replace(kg=kind.kg_co2e * factor)

    def _packs(self) -> Iterator[Example]:
        """Labelled items by the pack."""
        for item in self._items:
            kind, stated = self._types[item.type], parse_quantities(fold(item.title))
            has_count = not np.isnan([stated.packs, stated.pieces, stated.contents]).all()
            is_whole = kind.pieces == 1 or np.isfinite(np.fmax(stated.mass_kg, stated.litres))
            is_packable = is_whole and (kind.mass_kg < 3 or self._random.random() < 0.2)
            if item.type >= 0 and is_packable and not has_count and self._random.random() < 0.6:
                count = self._random.choice([2, 2, 3, 4, 4, 6, 8, 12] if kind.mass_kg < 1 else [2, 2, 4])
                title = self._random.choice(PACKS).format(title=item.title, n=count)
                yield _scaled(_as_example(item), count**PACK_ELASTICITY)._replace(
                    source="amount", title=title, chance=1
                )

    def _amounts(self) -> Iterator[Example]:
        """Each type in other amounts, whose effect is arithmetic, and with figures that have no effect."""
        for row, kind in enumerate(self._types):
            nouns = self._nouns["en", row][:2] * 3
            nouns += [self._random.choice(each) for language in HOSTED if (each := self._nouns.get((language, row)))]
            plain = self._typical(Example("amount", kind.name, row))
            for absurd in self._random.sample(ABSURD_AMOUNTS, 2):
                if _is_absurd(parse_quantities(absurd), kind):
                    yield plain._replace(title=f"{kind.name} {absurd}")
            yield plain._replace(title=f"{kind.name} ({self._random.randint(10_000, 99_999)}-pk)")  # an article number
            if kind.use_kg_co2e > 20 and kind.mass_kg > 1:  # these count its attachments
                yield plain._replace(title=f"{kind.name} {self._random.randint(3, 16)}-piece", chance=3)
            if kind.group == "laundry appliances":  # this is its load
                yield from (plain._replace(title=f"{noun} {self._random.randint(6, 10)} kg") for noun in nouns)
            if kind.mass_kg > 0.1 and kind.pieces == 1 and kind.department == "office":  # and this is what it takes
                yield plain._replace(title=f"{kind.name}, {self._random.choice([12, 20, 25, 50])} sheets", chance=6)
            for _ in range(16):
                if amount := self._other_amount(kind):
                    yield _scaled(plain, amount[1])._replace(title=f"{self._random.choice(nouns)} {amount[0]}")

    def _other_amount(self, kind: Any) -> tuple[str, float] | None:
        """Words for an amount of a type, and the factor on its typical unit."""
        ratio = np.exp(self._random.gauss(0, 0.9))
        if kind.is_bulk:
            words, kg = self._random.choice([("per kg", 1), ("1 kg", 1), ("per tonne", 1000), ("1 metric ton", 1000)])
            return words, kg / kind.mass_kg
        if kind.pieces > 1 and self._random.random() < 0.4:
            count = max(round(kind.pieces * ratio), 1)
            words = self._random.choice(["{} count", "{} pcs", "pack of {}"][: 3 if kind.pieces <= 12 else 2])
            return words.format(count), (count / kind.pieces) ** CONTENT_ELASTICITY
        if kind.size_kind == "content":
            count = self._random.choice([1, 1, 1, 1, 2, 3, 6, 12, 24])
            grams = max(round(1000 * kind.mass_kg * ratio / (kind.pieces if count > 3 else 1)), 1)
            amount = f"{grams} {self._random.choice(['g', 'ml'])}"
            factor = (grams * count / 1000 / kind.mass_kg) ** CONTENT_ELASTICITY * count ** (1 - CONTENT_ELASTICITY)
            return (amount if count == 1 else f"{count} x {amount}"), factor
        if kind.size_kind in SIZES and self._random.random() < 0.6:
            words, elasticity = SIZES[kind.size_kind]
            size = float(f"{kind.size * ratio ** (0.3 if kind.size_kind == 'screen' else 0.8):.2g}")
            return words.format(size), (size / kind.size) ** elasticity
        return None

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

    @staticmethod
    def _plural(noun: str, language: str) -> str:
        """Near enough for a reader of stems."""
        if language in ("de", "nl"):
            return noun.removesuffix("e") + "en"
        return noun if language in ("it", "other") else noun.removesuffix("s") + "s"

    def _model_number(self) -> str:
        letters = "".join(self._random.choices("abcdefghklmnprstuvxz", k=self._random.randint(1, 4)))
        return f"{letters} {self._random.randint(1, 10 ** self._random.randint(1, 4))}"


def _as_example(item: Any) -> Example:
    texts = item.category, item.brand, item.detail
    labels = item.label_kg_co2e, item.label_mass_kg or np.nan, item.price
    return Example(
        "real" if item.is_real else "invented", item.title, item.type, *texts, *labels, item.fold, item.chance
    )


def _scaled(example: Example, factor: float) -> Example:
    return example._replace(kg=example.kg * factor, mass=example.mass * factor, price=example.price * factor**0.75)


def _is_absurd(stated: Quantities, kind: Any) -> bool:
    amount = np.fmax(stated.mass_kg, stated.litres)
    return abs(np.log(amount / kind.mass_kg)) > 4 or (kind.pieces == 1 and kind.mass_kg > 0.1 and np.isnan(amount))
