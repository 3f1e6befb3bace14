"""Settings of the footprint estimators."""

from typing import Any

from pydantic import Field, model_validator

from greentilt.pcf.llm.settings import LlmSettings
from greentilt.pcf.own_row import OwnRow
from greentilt.settings import PathText, Settings

LIBRARY_GRID_KG_PER_KWH = 0.4  # at which the library states the electricity that products draw


class EstimateSettings(Settings):
    """How items without a footprint of their own get one."""

    estimator: str = Field("calibrated", description="A registered name, or the dotted path of an `Estimator`")
    encoder: str = Field(
        "sentence-transformers/all-MiniLM-L6-v2", description="A sentence-transformers model name or folder"
    )
    neighbours: int = Field(5, ge=1, description="References averaged by `neighbours` or shown by `few-shot`")
    llm: LlmSettings = Field(default_factory=LlmSettings)
    use_llm: bool = Field(False, description="Give `calibrated` an LLM's answers as one more signal")
    grid_kg_per_kwh: float = Field(
        LIBRARY_GRID_KG_PER_KWH, ge=0, le=2, description="The kg CO2e of a kWh of the electricity that products draw"
    )
    types: PathText | tuple[OwnRow, ...] | None = Field(
        None, description="A file of your own product types and material factors, or its rows"
    )

    @model_validator(mode="before")
    @classmethod
    def _from_release_0_4(cls, values: Any) -> Any:
        """A `winner.yaml` that 0.4.0 stored has every setting, and so one that no longer has a use."""
        if isinstance(values, dict):
            return {name: value for name, value in values.items() if name != "multilingual_encoder"}
        return values
