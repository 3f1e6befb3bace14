"""The stages that estimate footprints on Ray Data actors."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from greentilt.errors import InputError
from greentilt.jobs.placement.actors import Placement, Transform, map_table, read_shards
from greentilt.jobs.placement.cluster import Resources
from greentilt.jobs.placement.settings import ClusterSettings
from greentilt.jobs.stages.readings import cached_readings
from greentilt.pcf.asking import prompter
from greentilt.pcf.encoder import model_revision
from greentilt.pcf.estimator import Estimator
from greentilt.pcf.library.load import with_types_read
from greentilt.pcf.llm.generators import build_generator, resolve_generator
from greentilt.pcf.llm.prompts import prompt_digest
from greentilt.pcf.llm.settings import LlmSettings
from greentilt.pcf.reading.readings import Readings
from greentilt.pcf.settings import EstimateSettings
from greentilt.store.cache import StageCache
from greentilt.store.locations import Location
from greentilt.store.stage import Stage

SHARD_ROWS = 2048
REPLY_SHARD_ROWS = 256  # enough to fill an engine's batch, and little to lose


@dataclass(frozen=True)
class ActorRunner:
    """The `Runner` of an estimator on Ray. Each stage gets only the settings that it reads."""

    cache: StageCache
    estimator: Estimator
    settings: EstimateSettings
    cluster: ClusterSettings

    def readings(self, products: pd.DataFrame) -> Readings:
        return cached_readings(self.cache, products, with_types_read(self.settings), self.cluster)

    def estimates(self, products: pd.DataFrame, measured: pd.DataFrame | None) -> pd.DataFrame:
        read = {"encoder", "neighbours", "grid_kg_per_kwh", "types"}
        settings = EstimateSettings(**with_types_read(self.settings).model_dump(include=read))
        version = self.estimator.data_version(settings)
        return self._shards(Estimate(self.estimator, version, settings, products, measured, self.cluster))

    def prompts(self, products: pd.DataFrame, examples: pd.DataFrame, few_shot: bool) -> pd.DataFrame:
        settings, llm = self.settings, self.settings.llm
        encoder = settings.encoder, model_revision(settings.encoder)
        stage = WritePrompts(
            products, examples, not few_shot, settings.neighbours, encoder, prompt_digest(llm), llm, self.cluster
        )
        return self._shards(stage)

    def replies(self, prompts: pd.Series) -> pd.DataFrame:
        asked, distinct = prompts.factorize()
        replies = self._shards(AskModel(pd.DataFrame({"prompt": distinct}), self.settings.llm, self.cluster))
        return replies.iloc[asked].reset_index(drop=True)

    def _shards(self, stage: Stage[object]) -> pd.DataFrame:
        return read_shards(self.cache.get(stage).folder)


@dataclass(frozen=True)
class Estimate(Stage[None]):
    """A footprint for each product."""

    label = "estimates"
    revision = 3

    estimator: Estimator
    data_version: str | None
    settings: EstimateSettings
    products: pd.DataFrame
    measured: pd.DataFrame | None
    cluster: ClusterSettings = field(compare=False)

    def build(self, folder: Location) -> None:
        start = partial(self.estimator.start, self.measured, self.settings)
        map_table(
            f"Estimating {len(self.products):,} footprints", self.products, SHARD_ROWS, start, folder, self.cluster
        )


@dataclass(frozen=True)
class WritePrompts(Stage[None]):
    """A prompt and a fallback footprint for each product."""

    label = "prompts"

    products: pd.DataFrame
    examples: pd.DataFrame
    zero_shot: bool
    neighbours: int
    encoder: tuple[str, str]  # its name and revision
    prompt: str  # a digest of the wording, which is all that prompts read of `llm`
    llm: LlmSettings = field(compare=False)
    cluster: ClusterSettings = field(compare=False)

    def build(self, folder: Location) -> None:
        settings = EstimateSettings(encoder=self.encoder[0], neighbours=self.neighbours, llm=self.llm)
        start = partial(prompter, self.examples, settings, not self.zero_shot)
        map_table("Finding examples", self.products, SHARD_ROWS, start, folder, self.cluster)


@dataclass(frozen=True)
class AskModel(Stage[dict[str, Any]]):
    """The reply to each prompt, kept as it came, so that reading it otherwise costs nothing."""

    label = "replies"

    prompts: pd.DataFrame
    settings: LlmSettings
    cluster: ClusterSettings = field(compare=False)

    def recipe(self) -> dict[str, Any]:
        """Replies are dear, so only the settings that shape them count. A local model counts by its files."""
        shaping = self.settings.reply_settings() | {"prompt": prompt_digest(self.settings)}
        if not self.settings.uses_endpoint and Path(self.settings.model).is_dir():
            shaping["model"] = model_revision(self.settings.model)
        return super().recipe() | {"settings": shaping}

    def build(self, folder: Location) -> dict[str, Any]:
        from huggingface_hub import try_to_load_from_cache

        settings, label = self.settings, f"Asking {len(self.prompts):,} prompts"
        start, place = partial(_start_generator, settings), partial(_place_generators, settings)
        map_table(label, self.prompts, REPLY_SHARD_ROWS, start, folder, self.cluster, place)
        if settings.uses_endpoint or Path(settings.model).is_dir():
            return {}
        config = try_to_load_from_cache(settings.model, "config.json", revision=settings.revision)
        return {"model_revision": Path(config).parent.name if isinstance(config, str) else None}


def _start_generator(settings: LlmSettings) -> Transform:
    generator = build_generator(settings)

    def reply(shard: pd.DataFrame) -> pd.DataFrame:
        text, finish = zip(*generator.generate(shard["prompt"].tolist()), strict=True)
        return pd.DataFrame({"prompt": shard["prompt"], "text": text, "finish": finish})

    return reply


def _place_generators(settings: LlmSettings, resources: Resources, shards: int) -> Placement:
    """One client for an endpoint, so that its concurrency is the bound; one engine per GPU, or else per node."""
    if resolve_generator(settings, resources.gpus > 0) == "openai":
        return Placement(1, 1)
    if not resources.gpus:
        return Placement(min(shards, resources.cpus // resources.node_cpus, resources.nodes), resources.node_cpus)
    gpus = int(str(settings.vllm.get("tensor_parallel_size", 1)))
    if gpus > resources.gpus:
        raise InputError(f"tensor_parallel_size is {gpus}, but Ray has {resources.gpus} GPUs. Lower it.")
    return Placement(min(shards, resources.gpus // gpus), 1, gpus)
