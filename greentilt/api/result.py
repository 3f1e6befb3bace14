"""A finished run, as Python users read it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd

from greentilt.serving.finished_run import FinishedRun
from greentilt.store.locations import Location
from greentilt.store.outputs import read_output
from greentilt.store.ownership import LISTS, POINTS, TRIALS
from greentilt.store.privacy import parted
from greentilt.store.summary import RunSummary, StudySummary, Summary, read_summary


@dataclass(frozen=True)
class Result:
    """A finished run's folder. Its tables are read when they are asked for.

    Attributes:
        folder: Where the outputs are.
        record: The summary as typed records.
        computed: The stages that this call did not find stored.
        owner: Keeps a temporary folder alive.
    """

    folder: Location
    record: Summary = field(repr=False)
    computed: tuple[str, ...] = ()
    owner: object = field(default=None, repr=False)

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The content of `summary.json`."""
        public, _ = parted(self.record.to_json())
        return public

    @property
    def results(self) -> pd.DataFrame:
        """A row for each backbone and method, at its chosen setting, on test."""
        return pd.DataFrame([row.to_json() for row in self.record.results])

    @property
    def points(self) -> pd.DataFrame:
        """A row for each backbone, method, split and setting."""
        return read_output(self.folder, POINTS)

    @property
    def lists(self) -> pd.DataFrame:
        """Each user's list, as the run decided."""
        return read_output(FinishedRun(self.folder, self.record).folder, LISTS)

    @property
    def footprints(self) -> pd.DataFrame | None:
        """A row for each item of the catalog. None for a run without footprints."""
        return FinishedRun(self.folder, self.record).footprints

    @property
    def trials(self) -> pd.DataFrame | None:
        """A row for each trial of `tune`. None for any other run."""
        return read_output(self.folder, TRIALS) if isinstance(self.record, RunSummary) and self.record.tuning else None

    @property
    def catalogs(self) -> dict[str, Result]:
        """The run of each catalog, in a study of several."""
        names = self.record.catalogs if isinstance(self.record, StudySummary) else ()
        return {name: Result(self.folder / name, read_summary(self.folder / name), owner=self.owner) for name in names}

    def report(self) -> bytes:
        """The report's HTML, drawn again from the summary and the points."""
        from greentilt.report.page import render

        return render(self.record, self.points, self.trials).encode()
