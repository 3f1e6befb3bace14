"""The ways to name each of the library's types, in every language."""

import pandas as pd

from greentilt.pcf.library.load import FOLDER

ENGLISH_KINDS = ["name", "synonym", "line", "maker", "head noun"]
LANGUAGES = ["de", "fr", "es", "it", "nl", "pt", "other"]
KINDS = [*ENGLISH_KINDS, *LANGUAGES]


def phrase_table(types: pd.DataFrame) -> pd.DataFrame:
    """One row per phrase, with the `type`'s row, the `text`, and its `kind` as a position in `KINDS`."""
    translations = pd.read_csv(FOLDER / "translations.csv", index_col="name", dtype=str, keep_default_na=False)
    makers = pd.read_csv(FOLDER / "brands.csv")
    makers = makers.assign(types=makers["types"].str.split("|")).explode("types").groupby("types")["brands"]
    cells = types[["name", "synonyms", "lines"]].set_axis(ENGLISH_KINDS[:3], axis=1)
    cells = cells.join(makers.agg("|".join).rename("maker"), on="name").join(translations, on="name")
    texts = cells.rename(columns=KINDS.index).melt(var_name="kind", value_name="text", ignore_index=False)
    table = texts.assign(text=texts["text"].str.split("|")).explode("text").reset_index(names="type")
    return table[table["text"].fillna("") != ""].astype({"kind": int}).reset_index(drop=True)
