"""The LLM stages: prompts, then raw replies. Replies are kept as they came, so parsing again costs nothing."""

from functools import partial
from pathlib import Path

import pandas as pd

from greentilt.config.tree import Config
from greentilt.errors import InputError
from greentilt.jobs.placement.actors import Placement, Transform, map_table, read_shards
from greentilt.jobs.placement.cluster import Resources
from greentilt.pcf.encoder import Encoder, model_revision
from greentilt.pcf.library.load import library_examples
from greentilt.pcf.llm.generators import build_generator, resolve_generator
from greentilt.pcf.llm.prompts import build_prompts, prompt_digest
from greentilt.pcf.llm.settings import LlmSettings
from greentilt.pcf.settings import EstimateSettings
from greentilt.store.cache import StageCache
from greentilt.store.locations import Location

PROMPT_SHARD_ROWS = 2048
REPLY_SHARD_ROWS = 256  # enough to fill an engine's batch, and little to lose


def examples_for(measured: pd.DataFrame | None, settings: EstimateSettings) -> pd.DataFrame:
    """The products that prompts quote and that the fallback averages."""
    choice = settings.llm.examples
    if measured is not None and (choice == "reference" or (choice == "auto" and not measured["own"].all())):
        return measured
    if choice == "reference":
        raise InputError("estimate.llm.examples is 'reference', but there is none. Pass --reference.")
    if choice == "library" or measured is None:
        return library_examples()
    return pd.concat([library_examples(), measured], join="inner", ignore_index=True)


def ask_about(
    store: StageCache, products: pd.DataFrame, examples: pd.DataFrame, config: Config
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Per product, the model's reply and the neighbours' estimate."""
    settings = config.estimate

    def build(folder: Location) -> dict:
        start = partial(_start_prompter, settings, examples)
        map_table("Finding examples", products, PROMPT_SHARD_ROWS, start, folder, config.cluster)
        return {"rows": len(products)}

    recipe = {
        "zero_shot": settings.estimator == "zero-shot",
        "neighbours": settings.neighbours,
        "encoder": [settings.encoder, model_revision(settings.encoder)],
        "prompt": prompt_digest(settings.llm),
    }
    prompts = read_shards(store.stage("prompts", recipe, {"products": products, "examples": examples}, build).folder)
    return replies_to(store, prompts["prompt"], config), prompts.drop(columns="prompt")


def _start_prompter(settings: EstimateSettings, examples: pd.DataFrame) -> Transform:
    from greentilt.pcf.neighbours import ReferenceIndex, neighbour_footprints

    index = ReferenceIndex(examples, Encoder(settings.encoder))
    quoted = None if settings.estimator == "zero-shot" else examples

    def prompts_and_fallbacks(products: pd.DataFrame) -> pd.DataFrame:
        found = index.search(products, settings.neighbours)
        prompts = build_prompts(products, settings.llm, quoted, *found)
        return neighbour_footprints(examples, *found).assign(prompt=prompts)

    return prompts_and_fallbacks


def replies_to(store: StageCache, prompts: pd.Series, config: Config) -> pd.DataFrame:
    """`text` and `finish` for each prompt. Each distinct prompt is asked once."""
    settings = config.estimate.llm
    asked, distinct = prompts.factorize()
    table = pd.DataFrame({"prompt": distinct})

    def build(folder: Location) -> dict:
        start, place = partial(_start_generator, settings), partial(_place_generators, settings)
        map_table(f"Asking {len(table):,} prompts", table, REPLY_SHARD_ROWS, start, folder, config.cluster, place)
        return {"prompts": len(table), "model_revision": _commit(settings)}

    recipe = settings.reply_settings() | {"prompt": prompt_digest(settings)}
    replies = read_shards(store.stage("replies", recipe, {"prompts": table}, build).folder)
    return replies.iloc[asked].reset_index(drop=True)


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


def _commit(settings: LlmSettings) -> str | None:
    """The model's commit, where this machine's cache tells it."""
    from huggingface_hub import try_to_load_from_cache

    if settings.uses_endpoint or Path(settings.model).is_dir():
        return None
    config = try_to_load_from_cache(settings.model, "config.json", revision=settings.revision)
    return Path(config).parent.name if isinstance(config, str) else None
