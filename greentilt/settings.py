"""The base of every settings class."""

from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator

from greentilt.errors import did_you_mean


class Settings(BaseModel):
    """Immutable settings that refuse unknown keys. Modules that define them import neither torch nor Ray."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        if isinstance(values, dict):
            for key in values:
                if key not in cls.model_fields:
                    raise ValueError(f"unknown setting {key!r}. {did_you_mean(str(key), cls.model_fields)}")
        return values
