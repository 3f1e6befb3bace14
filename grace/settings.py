"""Settings of GRACE fine-tuning."""

from pydantic import Field, PositiveFloat, PositiveInt

from greentilt_core.settings import Settings


class GraceSettings(Settings):
    tau: PositiveFloat = 0.9
    alpha: float = Field(0.5, ge=0, le=1)
    top_n: PositiveInt = 10
