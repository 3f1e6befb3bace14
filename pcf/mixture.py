"""Beliefs about footprints: one mixture of log-normals per item."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from greentilt.data.intervals import Z_80
from greentilt.pcf.footprints import Floats
from greentilt.pcf.threads import in_threads

BISECTIONS = 14
BLOCK_ROWS = 8192  # of a large catalog, for one thread at a time
MAX_MEAN_SD = 1.6  # the mean of a wider log-normal is set by a tail that real goods do not have


@dataclass(frozen=True)
class LogMixture:
    """Normal components over log kg CO2e. Each array is (items, components); weights sum to 1 per item."""

    weight: Floats
    mean: Floats
    sd: Floats

    @classmethod
    def single(cls, mean: Floats, sd: Floats) -> LogMixture:
        """One normal per item, from arrays of shape (items,)."""
        return cls(np.ones((len(mean), 1)), mean[:, None], sd[:, None])

    def quantile(self, share: float) -> Floats:
        """The log kg below which `share` of each item's belief lies."""
        if len(self.mean) > BLOCK_ROWS:
            starts = range(BLOCK_ROWS, len(self.mean), BLOCK_ROWS)
            blocks = map(LogMixture, *(np.split(values, starts) for values in vars(self).values()), strict=True)
            return np.concatenate(in_threads(lambda block: block.quantile(share), blocks))
        low, high = (self.mean - 6 * self.sd).min(axis=1), (self.mean + 6 * self.sd).max(axis=1)
        low_share, high_share = np.zeros(len(low)), np.ones(len(low))
        weight, mean, sd = (np.ascontiguousarray(values.T) for values in (self.weight, self.mean, self.sd))
        for _ in range(BISECTIONS):
            middle = (low + high) / 2
            reached = (weight * ndtr((middle - mean) / sd)).sum(axis=0)
            below = reached < share
            low, low_share = np.where(below, middle, low), np.where(below, reached, low_share)
            high, high_share = np.where(below, high, middle), np.where(below, high_share, reached)
        return low + (high - low) * (share - low_share) / (high_share - low_share)  # so near, the curve is straight

    def median_and_sd(self) -> tuple[Floats, Floats]:
        """Each item's median in log kg, and the standard deviation of a normal with as wide a central 80%."""
        return self.quantile(0.5), (self.quantile(0.9) - self.quantile(0.1)) / (2 * Z_80)

    def expected_kg(self) -> Floats:
        """The mean in kg, with no component centred beyond three times the upper quartile.

        Without that limit, a 1% chance that a cable is a television would be most of the cable's mean.
        The mean of a single log-normal no wider than `MAX_MEAN_SD` is exact.
        """
        centre = np.minimum(self.mean, self.quantile(0.75)[:, None] + np.log(3))
        return (self.weight * np.exp(centre + np.minimum(self.sd, MAX_MEAN_SD) ** 2 / 2)).sum(axis=1)

    def blend(self, other: LogMixture, share: Floats) -> LogMixture:
        """The mixture that gives `share` of each item's weight to `other`, and the rest to this one."""
        return LogMixture(
            np.hstack([self.weight * (1 - share[:, None]), other.weight * share[:, None]]),
            np.hstack([self.mean, other.mean]),
            np.hstack([self.sd, other.sd]),
        )

    def observe(self, log_kg: Floats, sd: float, outlier_share: float, outlier_sd: float) -> LogMixture:
        """The posterior after one noisy observation of each item, which may be an outlier.

        Args:
            log_kg: The observations, (items,), with NaN for none.
            sd: The standard deviation of a sound observation.
            outlier_share: The probability that an observation is unrelated to the item.
            outlier_sd: Outliers have a flat density, as high as the peak of a normal with this standard deviation.
        """
        observed = np.isfinite(log_kg)[:, None]
        gap = np.where(observed, log_kg[:, None] - self.mean, 0.0)
        variance = self.sd**2 + sd**2
        sound = observed * self.weight * (1 - outlier_share) * np.exp(-(gap**2) / (2 * variance)) / np.sqrt(variance)
        weight = np.hstack([self.weight * outlier_share / outlier_sd, sound])
        gain = self.sd**2 / variance
        return LogMixture(
            weight / weight.sum(axis=1, keepdims=True),
            np.hstack([self.mean, self.mean + gain * gap]),
            np.hstack([self.sd, self.sd * np.sqrt(1 - gain)]),
        )
