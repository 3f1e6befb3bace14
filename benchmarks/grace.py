"""Both GRACE losses with their gradients beside the paper's dense N x V form, and memory: python -m benchmarks.grace"""

import multiprocessing
import resource
import time

import numpy as np
import pandas as pd
import torch

from benchmarks.measure import state_ratio
from greentilt.data.log import Log
from greentilt.evaluation.metrics import discounts
from greentilt.grace.gradients import flatten, tuned_parameters
from greentilt.grace.losses import Losses
from greentilt.grace.settings import GraceSettings
from greentilt.grace.shortlist import gumbel_noise
from greentilt.models.backbone import Backbone
from greentilt.models.settings import TrainSettings

ITEMS, USERS, EVENTS, BATCH = 24_000, 2048, 4, 2048
DENSE_ROWS = 32  # at once: the whole batch would take tens of GB, and be slower
CASES = {
    "the paper's": {"preset": "paper"},
    "raw scores, no noise": {"preset": "paper", "scores": "raw", "noise": 0},
    "the default": {},
}


class Problem:
    """Matrix factorisation with scores about as spread as a trained model's, and one batch."""

    def __init__(self, **settings):
        random, ends = np.random.default_rng(0), np.arange(USERS + 1) * EVENTS
        events = random.integers(ITEMS, size=ends[-1]).astype(np.int32)
        self.log = Log(np.arange(USERS), np.arange(ITEMS), ends, events, ends[1:], ends[1:])
        self.model = Backbone.named("bpr")().build(TrainSettings(size=64), self.log, pd.DataFrame(), 0)
        torch.manual_seed(0)
        for parameter in self.model.parameters():
            torch.nn.init.normal_(parameter, std=0.5)
        self.settings, self.greenness = GraceSettings(**settings), random.random(ITEMS)
        self.batch, self.draws = self.model.batches(self.log, BATCH, random)[0], random.random(BATCH)
        parameters = tuned_parameters(self.model, self.log, self.batch, self.settings.tuned == "items")
        self.losses = Losses(self.model, parameters, self.log, self.greenness, self.settings, np.ones(ITEMS, bool))

    def ours(self, rows=BATCH):
        return self.losses.of(self.batch.take(slice(rows)), self.draws, 0.1)[1]

    def dense(self, rows=BATCH, dtype=torch.float32):
        """Eq. 1-7 and 13-14 as printed: a sort, prefix sums and N softmax rows over all items."""
        settings, parameters = self.settings, list(self.model.parameters())
        slopes = (ITEMS + 1 - 2 * torch.arange(1, settings.top_n + 1))[:, None]
        gains, greenness = (torch.from_numpy(each).to(dtype) for each in (discounts(settings.top_n), self.greenness))
        total = 0
        for start in range(0, rows, DENSE_ROWS):
            part = self.batch.take(slice(start, start + DENSE_ROWS))
            scores = self.model.score(*self.model.target_factors(self.log, part)).to(dtype)
            if settings.scores == "l2":
                scores = scores / (scores.norm(dim=1, keepdim=True) + 1e-8)
            if settings.noise:
                scores = scores + gumbel_noise(*scores.shape, scores.device)
            rising, order = scores.sort(1)
            spread = (2 * torch.arange(ITEMS) - ITEMS) * rising - 2 * (rising.cumsum(1) - rising)
            soft = torch.softmax((slopes * rising[:, None] - spread[:, None]) / settings.tau, 2)
            relevance = (order == torch.from_numpy(part.targets(self.log))[:, None]).to(dtype)
            signals = soft @ torch.stack([relevance, greenness[order]], 2)
            losses = -(signals[..., 0] @ gains).sum(), -signals[..., 1].sum() / settings.top_n
            total += torch.stack([flatten(torch.autograd.grad(loss, parameters, retain_graph=True)) for loss in losses])
        return total


def cpu_seconds(work):
    started = time.process_time()
    work()
    return time.process_time() - started


def peak_mib(top_n):
    """The peak memory of three steps, measured in a new process."""
    torch.set_num_threads(1)
    problem = Problem(top_n=top_n)
    for _ in range(3):
        problem.ours()
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main():
    torch.set_num_threads(1)
    sizes = (1, 10, 50)
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        peaks = pool.map(peak_mib, sizes, chunksize=1)
    for top_n, peak in zip(sizes, peaks, strict=True):
        print(f"N = {top_n}: peak memory {peak:.0f} MiB, {peak / peaks[0] - 1:+.1%}")

    print(f"{BATCH} queries, {ITEMS} items, N = 10, one thread")
    for name, settings in CASES.items():
        problem = Problem(**settings)
        if problem.settings.anchor == "events":  # the default is held against the case before, which does less
            torch.manual_seed(0)
            expected = problem.dense(DENSE_ROWS, torch.float64)
            torch.manual_seed(0)
            assert (problem.ours(DENSE_ROWS) - expected).norm() < 1e-3 * expected.norm()
            dense = cpu_seconds(problem.dense)
        ours = min(cpu_seconds(problem.ours) for _ in range(3))
        print(f"{name}: dense {dense:.2f} s, ours {ours:.3f} s")
        state_ratio(f"GRACE's losses and gradients, {name}", "the dense form", dense / ours)


if __name__ == "__main__":
    main()
