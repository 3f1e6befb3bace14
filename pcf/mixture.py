"""Beliefs about footprints: one mixture of log-normals per item."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from greentilt.data.intervals import Z_80
from greentilt.pcf.footprints import Floats

BISECTIONS = 30
MAX_MEAN_SD = 1.6  # the mean of a wider log-normal is set by a tail that real goods do not have


@dataclass(frozen=True)
class LogMixture:
    """Normal components over log kg CO2e. Each array is (items, components); weights sum to 1 per item."""

    weight: Floats
    mean: Floats
    sd: Floats

    @classmethod
    def single(cls, mean: Floats, sd: Floats) -> "LogMixture":
        return cls(np.ones((len(mean), 1)), mean[:, None], sd[:, None])

    def quantile(self, share: float) -> Floats:
        """The log kg below which `share` of each item's belief lies."""
        low, high = (self.mean - 6 * self.sd).min(axis=1), (self.mean + 6 * self.sd).max(axis=1)
        for _ in range(BISECTIONS):
            middle = (low + high) / 2
            below = (self.weight * ndtr((middle[:, None] - self.mean) / self.sd)).sum(axis=1) < share
            low, high = np.where(below, middle, low), np.where(below, high, middle)
        return (low + high) / 2

    def centre_and_spread(self) -> tuple[Floats, Floats]:
        """The median, and the deviation of the normal whose central 80% is as wide."""
        return self.quantile(0.5), (self.quantile(0.9) - self.quantile(0.1)) / (2 * Z_80)

    def expected_kg(self) -> Floats:
        """The mean in kg, with no component centred beyond three times the upper quartile.

        Unguarded, a 1% doubt that a cable is a television would be most of the cable's mean.
        The mean of a single log-normal no wider than `MAX_MEAN_SD` is exact.
        """
        centre = np.minimum(self.mean, self.quantile(0.75)[:, None] + np.log(3))
        return (self.weight * np.exp(centre + np.minimum(self.sd, MAX_MEAN_SD) ** 2 / 2)).sum(axis=1)

    def blend(self, other: "LogMixture", share: Floats) -> "LogMixture":
        """This belief, with `share` (items,) of it replaced by the other."""
        return LogMixture(
            np.hstack([self.weight * (1 - share[:, None]), other.weight * share[:, None]]),
            np.hstack([self.mean, other.mean]),
            np.hstack([self.sd, other.sd]),
        )

    def observe(self, log_kg: Floats, sd: float, wild_share: float, wild_sd: float) -> "LogMixture":
        """The posterior after a noisy reading (NaN for none) that is, `wild_share` of the time, unrelated.

        A wild reading has the flat density of a normal of deviation `wild_sd` at its centre.
        """
        seen = np.isfinite(log_kg)[:, None]
        gap = np.where(seen, log_kg[:, None] - self.mean, 0.0)
        variance = self.sd**2 + sd**2
        sound = seen * self.weight * (1 - wild_share) * np.exp(-(gap**2) / (2 * variance)) / np.sqrt(variance)
        weight = np.hstack([self.weight * wild_share / wild_sd, sound])
        gain = self.sd**2 / variance
        return LogMixture(
            weight / weight.sum(axis=1, keepdims=True),
            np.hstack([self.mean, self.mean + gain * gap]),
            np.hstack([self.sd, self.sd * np.sqrt(1 - gain)]),
        )
