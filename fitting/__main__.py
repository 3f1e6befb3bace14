"""Fits the weights of the `calibrated` estimator, and writes them into pcf/library.

    python -m fitting --data DIR --cache DIR

It prints the scores of each shop under weights that were fitted without it.
"""

import argparse
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from fitting.labels import FOLDS, training_shops
from fitting.reader import fit_reader, training_set
from fitting.scores import summary
from fitting.train_pooling import cases_of, train_pooling
from fitting.validation import held_out_scores, held_out_shops
from greentilt.pcf.library.load import load_library, read_types
from greentilt.pcf.reading.reader import Reader
from greentilt.pcf.settings import EstimateSettings
from greentilt.pcf.weights import READER_FILE, ReaderWeights, save_pooling_weights


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public data")
    parser.add_argument("--cache", type=Path, required=True, help="keeps word vectors and the held-out readers")
    parser.add_argument("--pooling-only", action="store_true", help="keep the readers of the last fit")
    arguments = parser.parse_args()
    arguments.cache.mkdir(parents=True, exist_ok=True)
    items, types = training_shops(arguments.data), read_types()
    paths = [arguments.cache / f"reader-{fold}.safetensors" for fold in range(FOLDS)]
    if not arguments.pooling_only:
        training, cores = training_set(items, types, arguments.cache), os.process_cpu_count() or 1
        workers = min(cores, FOLDS + 1)
        with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
            fits = [(None, READER_FILE), *enumerate(paths)]
            for fit in [pool.submit(fit_reader, training, *each, cores // workers) for each in fits]:
                fit.result()

    shops = held_out_shops(
        items, [Reader(load_library(EstimateSettings()), ReaderWeights.load(path)) for path in paths]
    )
    cases = cases_of(shops, types)
    save_pooling_weights(train_pooling(cases))
    print(summary(held_out_scores(shops, [train_pooling(cases, fold) for fold in range(FOLDS)])).to_string())


if __name__ == "__main__":
    main()
