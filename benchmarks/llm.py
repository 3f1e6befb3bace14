"""Few-shot estimation on the Carbon Catalogue: `python -m benchmarks.llm --data DIR`.

The peer is transformers' own batched `generate`, with prompts sorted by length and the system message computed once.
It gets the same prompts, and a batch runs for as many tokens as our longest reply in it, so it pays for no rambling.
Loading is not timed.
"""

import argparse
import copy
import time
from collections.abc import Callable
from functools import partial
from itertools import batched
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch

from benchmarks.measure import state_ratio
from benchmarks.shops import CATALOGUE
from greentilt.data.tables.read import read_reference
from greentilt.pcf.benchmark import MAX_KG, score
from greentilt.pcf.encoder import Encoder
from greentilt.pcf.llm.answers import llm_footprints
from greentilt.pcf.llm.chat import ChatTokens
from greentilt.pcf.llm.generators import build_generator
from greentilt.pcf.llm.prompts import build_prompts
from greentilt.pcf.llm.replies import Reply
from greentilt.pcf.llm.settings import LlmSettings
from greentilt.pcf.llm.transformers_engine import load_model
from greentilt.pcf.neighbours import ReferenceIndex, neighbour_footprints
from greentilt.pcf.settings import EstimateSettings


class Sample(NamedTuple):
    items: pd.DataFrame
    reference: pd.DataFrame
    similarity: np.ndarray
    rows: np.ndarray


def leave_one_out_sample(catalogue: Path, size: int) -> Sample:
    """Products with distinct titles, and their nearest neighbours under another title."""
    defaults = EstimateSettings()
    reference = read_reference(catalogue).frame
    items = reference[reference["kg_co2e"] <= MAX_KG].drop_duplicates("title")
    items = items.sample(size, random_state=0).reset_index(drop=True)
    similarity, rows = ReferenceIndex(reference, Encoder(defaults.encoder)).search(items, len(reference))
    same_title = reference["title"].to_numpy()[rows] == items["title"].to_numpy()[:, None]
    kept = np.argsort(same_title, axis=1, kind="stable")[:, : defaults.neighbours]
    return Sample(items, reference, np.take_along_axis(similarity, kept, 1), np.take_along_axis(rows, kept, 1))


def report_speed(name: str, count: int, work: Callable[[], object]) -> float:
    """Items per second on the clock. The CPU time shows whether the machine was busy with other things."""
    clock, cpu = time.perf_counter(), time.process_time()
    work()
    clock, cpu = time.perf_counter() - clock, time.process_time() - cpu
    print(f"  {name:<22}{count:>4} items {count / clock:7.2f} items/s {cpu / count:7.2f} CPU s/item")
    return count / clock


@torch.inference_mode()
def batched_generate(settings: LlmSettings, prompts: list[str], replies: list[Reply], batch_size: int) -> float:
    tokenizer, model = load_model(settings)
    chat = ChatTokens(tokenizer, settings)
    prefix = model(torch.tensor([chat.prefix], device=model.device), use_cache=True).past_key_values
    written = [
        tokenizer.encode(reply.text.removeprefix(chat.first_words), add_special_tokens=False) for reply in replies
    ]
    requests = sorted(zip(map(chat.rest, prompts), map(len, written), strict=True), key=lambda each: len(each[0]))

    def work() -> None:
        for batch in batched(requests, batch_size, strict=False):
            width, count = len(batch[-1][0]), max(count for _, count in batch)
            rows = [chat.prefix + [-1] * (width - len(rest)) + rest for rest, _ in batch]
            ids, cache = torch.tensor(rows, device=model.device), copy.deepcopy(prefix)
            cache.batch_repeat_interleave(len(batch))
            lengths = {"min_new_tokens": count, "max_new_tokens": count}
            model.generate(ids.clamp(min=0), attention_mask=(ids >= 0).long(), cache=cache, do_sample=False, **lengths)

    return report_speed(f"generate, {batch_size} at once", len(prompts), work)


def report_accuracy(name: str, footprints: pd.DataFrame, truth: np.ndarray) -> None:
    line = "Spearman {spearman:.2f}, median AE {median_ae:.1f} kg, factor {median_factor:.2f}, {coverage:.0%} inside"
    print(f"  {name:<22}{line.format(**score(truth, footprints))}")


def measure(settings: LlmSettings, sample: Sample, peer_batches: list[int]) -> None:
    items, reference, similarity, rows = sample
    prompts = build_prompts(items, settings, reference, similarity, rows)
    budget = f", up to {settings.reasoning_tokens} tokens" if settings.answer == "reasoning" else ""
    print(f"{settings.answer}{budget}")
    generate = partial(build_generator(settings).generate, prompts)
    replies: list[Reply] = []
    ours = report_speed("greentilt", len(prompts), lambda: replies.extend(generate()))
    peer = max(batched_generate(settings, prompts, replies, size) for size in peer_batches)
    state_ratio(f"Few-shot, {settings.answer}", "batched generate", ours / peer)

    fallback = neighbour_footprints(reference, similarity, rows)
    footprints, counts = llm_footprints(items, pd.DataFrame(replies), fallback, settings, "few-shot")
    truth = items["kg_co2e"].to_numpy()
    report_accuracy("few-shot", footprints, truth)
    report_accuracy("neighbour mean", fallback, truth)
    print(f"  {'fallbacks':<22}{sum(counts.values())} of {len(items)} {counts or ''}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds carbon_catalogue/catalogue.xlsx")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--items", type=int, default=48)
    parser.add_argument("--peer-batches", type=int, nargs="+", default=[16, 48])
    arguments = parser.parse_args()
    sample = leave_one_out_sample(arguments.data / CATALOGUE, arguments.items)
    print(f"{arguments.model}, {torch.get_num_threads()} threads")
    for answer in ("reasoning", "short"):
        settings = LlmSettings(generator="transformers", model=arguments.model, answer=answer)
        measure(settings, sample, arguments.peer_batches)


if __name__ == "__main__":
    main()
