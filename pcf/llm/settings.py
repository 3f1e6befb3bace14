"""The settings under `estimate.llm`."""

import re
from typing import Any, Literal, Self

from pydantic import ConfigDict, Field, JsonValue, field_validator, model_validator

from greentilt.settings import Settings

# These decide where and how fast vLLM runs, not what it replies.
_VLLM_PLACEMENT_ARGUMENTS = frozenset(
    {
        "cpu_offload_gb",
        "download_dir",
        "enable_prefix_caching",
        "enforce_eager",
        "gpu_memory_utilization",
        "kv_cache_memory_bytes",
        "max_num_batched_tokens",
        "max_num_seqs",
        "pipeline_parallel_size",
        "tensor_parallel_size",
    }
)


class LlmSettings(Settings):
    """How the `zero-shot` and `few-shot` estimators ask a model, and how far they believe it."""

    # A refused value may be a key that was pasted in the wrong place.
    model_config = ConfigDict(hide_input_in_errors=True)

    generator: Literal["auto", "vllm", "transformers", "openai"] = "auto"
    """`auto`: the endpoint if `base_url` is set, else vLLM where installed with a GPU, else transformers."""
    model: str = Field("Qwen/Qwen2.5-3B-Instruct", min_length=1)
    revision: str | None = None
    """A branch, tag or commit of the model's repository."""
    answer: Literal["reasoning", "short"] = "reasoning"
    reasoning_tokens: int = Field(160, ge=1)
    """The budget for reasoning. The answer is asked for afterwards and has its own."""
    examples: Literal["auto", "reference", "library"] = "auto"
    """Where few-shot examples come from. `auto`: the reference if there is one, else the library."""

    min_kg: float = Field(0.01, gt=0)
    max_kg: float = Field(10_000.0, gt=0)
    guard: bool = True
    """Fall back on suspiciously low answers. False is the paper's rule: clamp whatever was read."""
    max_factor_below: float = Field(3.0, ge=1)
    """The guard refuses an answer this many times below the fallback estimate's interval."""
    interval_factor: float = Field(30.0, ge=1)
    """The 80% interval runs from the answer divided by this to the answer times this."""
    max_fallback_share: float = Field(0.2, ge=0, le=1)

    batch_size: int = Field(64, ge=1)
    """Prompts that transformers decodes together."""
    vllm: dict[str, JsonValue] = Field(default_factory=dict)
    """Engine arguments, passed to `vllm.LLM`."""

    base_url: str | None = None
    api_key_env: str = "OPENAI_API_KEY"
    """The name of the environment variable that holds the key."""
    concurrency: int = Field(8, ge=1)
    """Requests in flight, per worker."""
    timeout_s: float = Field(120.0, gt=0)
    retries: int = Field(6, ge=0)

    @field_validator("base_url")
    @classmethod
    def _refuse_credentials(cls, url: str | None) -> str | None:
        if url is None:
            return None
        if any(mark in url for mark in "@?#"):
            raise ValueError(
                "base_url is stored with the results, so it cannot hold credentials or a query. "
                "Put the key in the environment variable that api_key_env names"
            )
        if not re.fullmatch(r"https?://([\w.-]+|\[[0-9a-fA-F:]+\])(:\d{1,5})?(/\S*)?", url):
            raise ValueError("base_url must look like https://host/v1")
        return url.rstrip("/")

    @field_validator("api_key_env")
    @classmethod
    def _refuse_pasted_key(cls, name: str) -> str:
        if not (name.isascii() and name.isidentifier() and name.isupper()):
            raise ValueError("api_key_env is the upper-case name of an environment variable, not the key")
        return name

    @field_validator("vllm")
    @classmethod
    def _refuse_arguments_set_elsewhere(cls, arguments: dict[str, JsonValue]) -> dict[str, JsonValue]:
        if "hf_token" in arguments:
            raise ValueError("settings are stored with the results: put the token in HF_TOKEN instead")
        for name in ("model", "revision"):
            if name in arguments:
                raise ValueError(f"set estimate.llm.{name} instead of the engine argument {name!r}")
        return arguments

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.min_kg >= self.max_kg:
            raise ValueError(f"min_kg ({self.min_kg:g}) must be below max_kg ({self.max_kg:g})")
        if self.generator == "openai" and self.base_url is None:
            raise ValueError("the openai generator needs base_url, such as https://host/v1")
        return self

    @property
    def uses_endpoint(self) -> bool:
        return self.base_url is not None and self.generator in ("auto", "openai")

    @property
    def reasoning_budget(self) -> int:
        """The tokens that the model may write before its answer."""
        return self.reasoning_tokens if self.answer == "reasoning" else 0

    def reply_settings(self) -> dict[str, Any]:
        """Only what changes the raw replies, so that stored replies outlive every other change."""
        shaping = self.model_dump(include={"generator", "model", "answer", "examples"})
        if self.answer == "reasoning":
            shaping["reasoning_tokens"] = self.reasoning_tokens
        if self.uses_endpoint:
            return shaping | {"generator": "openai", "base_url": self.base_url}
        shaping["revision"] = self.revision
        if self.generator != "transformers":
            shaping["vllm"] = {k: v for k, v in self.vllm.items() if k not in _VLLM_PLACEMENT_ARGUMENTS}
        return shaping
