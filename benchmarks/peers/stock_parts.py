"""The ends of the stock job, on files in the working folder: `estimate MODEL`, and after RecBole `sweep LAMBDAS`."""

import json
import sys

import numpy as np
import pandas as pd

K, NEIGHBOURS, BUDGET = 10, 5, 0.05


def estimate(model_folder: str) -> None:
    import faiss
    from sentence_transformers import SentenceTransformer

    model, reference = SentenceTransformer(model_folder), pd.read_csv("reference.csv")
    known, wanted = (
        model.encode(table["title"].fillna("").tolist(), normalize_embeddings=True)
        for table in (reference, pd.read_csv("titles.csv"))
    )
    index = faiss.IndexFlatIP(known.shape[1])
    index.add(known)
    np.save("kg.npy", reference["kg_co2e"].to_numpy()[index.search(wanted, NEIGHBOURS)[1]].mean(axis=1))


def read_candidates(name: str) -> pd.DataFrame:
    table, kg = pd.DataFrame(dict(np.load(f"{name}.npz"))), np.load("kg.npy")
    low, high = (table.groupby("user")["score"].transform(end) for end in ("min", "max"))
    carbon = (kg - kg.min()) / (kg.max() - kg.min())
    return table.assign(
        relevance=(table["score"] - low) / (high - low), kg=kg[table["item"]], carbon=carbon[table["item"]]
    )


def rerank(candidates: pd.DataFrame, lam: float) -> pd.DataFrame:
    valued = candidates.assign(value=(1 - lam) * candidates["relevance"] - lam * candidates["carbon"])
    lists = valued.sort_values(["user", "value"], ascending=[True, False]).groupby("user").head(K)
    return lists.assign(rank=lists.groupby("user").cumcount() + 1)


def point(candidates: pd.DataFrame, lam: float) -> dict[str, float]:
    lists = rerank(candidates, lam)
    ndcg = (lists["hit"] / np.log2(lists["rank"] + 1)).groupby(lists["user"]).sum().mean()
    return {"lambda": lam, "ndcg": ndcg, "kg": lists["kg"].mean()}


def sweep(lambdas: str) -> None:
    import plotly.express

    validation, test = (
        pd.DataFrame(point(candidates, lam) for lam in json.loads(lambdas))
        for candidates in map(read_candidates, ("validation", "test"))
    )
    chosen = validation["kg"][validation["ndcg"] >= (1 - BUDGET) * validation["ndcg"][0]].idxmin()
    rerank(read_candidates("serving"), validation["lambda"][chosen]).to_parquet("lists.parquet")
    plotly.express.line(test, "kg", "ndcg").write_html("report.html")
    test.loc[[0, chosen]].to_json("decision.json", orient="records")


if __name__ == "__main__":
    {"estimate": estimate, "sweep": sweep}[sys.argv[1]](sys.argv[2])
