"""The library's types in the form that the reader's network takes."""

import numpy as np
import pandas as pd

from greentilt.pcf.library.phrases import KINDS
from greentilt.pcf.reading.amounts import SIZE_KINDS
from greentilt.pcf.reading.network import Types
from greentilt.pcf.reading.tokens import Vocabulary, ragged_positions

BAG_WORDS = 16  # the commonest words of a type's synonyms and product lines


def describe_types(types: pd.DataFrame, phrases: pd.DataFrame, vocabulary: Vocabulary) -> Types:
    """From the library's table of types and its `phrase_table`."""
    others = phrases[phrases["kind"] <= KINDS.index("line")]
    sources = [(types["name"], types.index), (others["text"], others["type"]), (types["shelf"], types.index)]
    entries = []
    for bag, (texts, rows) in enumerate(sources):
        words = vocabulary.of_phrases(texts.tolist()).word
        counts = pd.DataFrame({"type": np.asarray(rows)[np.nonzero(words)[0]], "word": words[words > 0]}).value_counts()
        entries.append(counts.groupby("type").head(BAG_WORDS).reset_index().assign(bag=bag))
    table = pd.concat(entries).sort_values("type", kind="stable")
    row, slot = ragged_positions(np.bincount(table["type"]))
    words = np.zeros((len(types), slot.max() + 1), np.int32)
    bags = np.zeros((len(types), len(sources), slot.max() + 1), np.float32)
    words[row, slot], bags[row, table["bag"], slot] = table["word"], np.sqrt(table["count"])
    return Types(words, bags, type_facts(types))


def type_facts(types: pd.DataFrame) -> np.ndarray:
    """Numbers of about 1 that tell what sort of thing each type is, (types, facts)."""
    logs = np.log(types[["kg_co2e", "mass_kg", "pieces", "price_usd"]]) / 3 - [0.3, 0, 0, 1]
    flags = [types["size_kind"] == kind for kind in SIZE_KINDS] + [types["department"] == "groceries", types["is_bulk"]]
    use_share = types["use_kg_co2e"] / types["kg_co2e"]
    return np.column_stack([logs, np.log(types["spread"]), use_share, *flags]).astype(np.float32)
