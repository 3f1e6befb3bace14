"""From settings to a generator. Each engine's libraries are imported only when it is chosen."""

from importlib.util import find_spec

from greentilt.errors import InputError
from greentilt.pcf.llm.replies import Generator
from greentilt.pcf.llm.settings import LlmSettings


def resolve_generator(settings: LlmSettings, has_gpu: bool) -> str:
    """`openai`, `vllm` or `transformers`. Imports none of them."""
    if settings.uses_endpoint:
        return "openai"
    if settings.generator != "auto":
        return settings.generator
    return "vllm" if has_gpu and find_spec("vllm") else "transformers"


def build_generator(settings: LlmSettings) -> Generator:
    """Load the engine. This can take minutes, so keep the result."""
    if settings.uses_endpoint:
        from greentilt.pcf.llm.endpoint import EndpointGenerator

        return EndpointGenerator(settings)

    import torch

    if resolve_generator(settings, has_gpu=torch.cuda.device_count() > 0) == "transformers":
        from greentilt.pcf.llm.transformers_engine import TransformersGenerator

        return TransformersGenerator(settings)
    if not find_spec("vllm"):
        raise InputError("vLLM is not installed. Install greentilt[vllm], or set estimate.llm.generator=transformers.")
    from greentilt.pcf.llm.vllm_engine import VllmGenerator

    return VllmGenerator(settings)
