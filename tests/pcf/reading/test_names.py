import numpy as np
import pandas as pd
import pytest

from greentilt.pcf.library.load import read_types
from greentilt.pcf.reading.names import mention_shares, named_shares, telling_words
from greentilt.pcf.reading.text_encoder import TextEncoder
from greentilt.pcf.weights import ReaderWeights

SHARES = [  # counted by hand
    ("Stapler", "", "stapler", 1),
    ("Stapler, 20 sheets", "Office > Desk", "stapler", 1),
    ("Red stapler", "", "stapler", 1 / 2),
    ("Qzxw stapler", "", "stapler", 1 / 2),
    ("Organic ground beef (2 x 500 g)", "", "ground beef", 2 / 3),
    ("Bière, lot de 6", "", "beer", 1),
    ("Beef, ground", "", "ground beef", 0),
    ("Classic", "Stapler", "stapler", 0),
    ("", "", "stapler", 0),
]


def test_a_name_is_compared_with_the_words_that_are_no_amount():
    types, vocabulary = read_types(), ReaderWeights.load().vocabulary
    items = pd.DataFrame(SHARES, columns=["title", "category", "type", "share"]).assign(brand="", detail="")
    texts = TextEncoder(types, vocabulary).encode(items)
    rows = pd.Index(types["name"]).get_indexer(items["type"])[:, np.newaxis]
    shares = named_shares(texts, mention_shares(texts, telling_words(vocabulary)), rows)
    assert shares[:, 0].tolist() == pytest.approx(items["share"].tolist())
