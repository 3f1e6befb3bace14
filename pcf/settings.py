"""Settings of the footprint estimators."""

from pydantic import Field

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
    multilingual_encoder: str = Field(
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
        description="The same for catalogs that are not in English; empty to use the glossary alone",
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
