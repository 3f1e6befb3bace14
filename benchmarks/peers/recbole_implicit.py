"""`implicit`'s BPR at its defaults, on the files and in the environment of `recbole_stock.py`."""

import json
import sys
import time

import numpy as np
import pandas as pd
import scipy.sparse
from implicit.bpr import BayesianPersonalizedRanking


def main() -> None:
    request = json.load(sys.stdin)
    clock = getattr(time, request["clock"])
    events = pd.read_csv("log/log.inter", sep="\t", names=["user", "item", "time"], header=0)
    from_end = events.groupby("user").cumcount(ascending=False)
    train, test = events[from_end >= 2], events[from_end == 0]
    shape = (events["user"].max() + 1, events["item"].max() + 1)

    def matrix(part: pd.DataFrame) -> scipy.sparse.csr_matrix:
        return scipy.sparse.csr_matrix((np.ones(len(part), np.float32), (part["user"], part["item"])), shape)

    model = BayesianPersonalizedRanking(64, use_gpu=False, num_threads=request["threads"], random_state=0)
    trained_on, seen = matrix(train), matrix(events[from_end >= 1])[test["user"]]
    started = clock()
    model.fit(trained_on, show_progress=False)
    trained = clock()
    lists, _ = model.recommend(test["user"].to_numpy(), seen, N=10)
    ranking = clock() - trained
    ndcg = ((lists == test["item"].to_numpy()[:, None]) / np.log2(np.arange(2, 12))).sum(1).mean()
    seconds = trained - started
    print(json.dumps({"epoch": seconds / model.iterations, "seconds": seconds, "ranking": ranking, "test": ndcg}))


if __name__ == "__main__":
    main()
