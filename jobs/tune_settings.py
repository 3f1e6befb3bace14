"""Settings of the search that `tune` runs."""

from pydantic import PositiveInt

from greentilt_core.settings import Settings


class TuneSettings(Settings):
    trials: PositiveInt = 16
