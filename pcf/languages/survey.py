"""Finds a catalog's languages before it is cut into shards, so that no estimate depends on its shard."""

from collections import Counter

import numpy as np
import pandas as pd

from greentilt.errors import InputError
from greentilt.pcf.encoder import model_revision
from greentilt.pcf.languages.detection import CODES, ENGLISH, LanguageDetector
from greentilt.pcf.settings import EstimateSettings
from greentilt.progress import logger

SAMPLE_TITLES = 400
CLEAR_SCORE = 3.5  # the log odds against English at which a title counts as foreign
MIN_FOREIGN_SHARE = 0.06  # English catalogs stay well below this, despite their foreign brands
MIN_LANGUAGE_SHARE = 0.03


def with_languages(products: pd.DataFrame, settings: EstimateSettings) -> pd.DataFrame:
    """The products of an English catalog as they are, and those of any other with two more columns.

    Both are the same in every row. `languages` holds the catalog's codes, the most common first, split by spaces.
    `multilingual_revision` is that of the multilingual encoder, or empty without one. It keys the stored estimates.
    """
    languages = catalog_languages(products["title"], LanguageDetector(settings.encoder))
    if languages == [ENGLISH]:
        return products
    return products.assign(
        languages=" ".join(languages), multilingual_revision=_revision(settings.multilingual_encoder)
    )


def catalog_languages(titles: pd.Series, detector: LanguageDetector) -> list[str]:
    """The languages of a sample that the rows' order does not change. One odd title among several does not count."""
    distinct = titles.drop_duplicates()
    sample = distinct.iloc[np.argsort(pd.util.hash_array(distinct.to_numpy(object)))[:SAMPLE_TITLES]]
    counts: Counter[str] = Counter()
    for title in sample:
        if detector.is_plainly_english(title):
            counts[ENGLISH] += 1
            continue
        scores = detector.scores(title)
        if scores.max() >= CLEAR_SCORE or scores.argmax() == 0:
            counts[CODES[scores.argmax()]] += 1
    foreign = counts.total() - counts[ENGLISH]
    if foreign <= MIN_FOREIGN_SHARE * len(sample) or (foreign == 1 and counts[ENGLISH] > 1):
        return [ENGLISH]
    common = [code for code, count in counts.most_common() if count >= MIN_LANGUAGE_SHARE * len(sample)]
    return common or [ENGLISH]


def _revision(encoder: str) -> str:
    if not encoder:
        return ""
    try:
        return model_revision(encoder)
    except InputError:
        logger.warning(
            f"The multilingual encoder {encoder!r} is not a folder and could not be downloaded, so foreign titles are "
            "read by the glossary alone. Set `estimate.multilingual_encoder` to a folder that holds the model."
        )
        return ""
