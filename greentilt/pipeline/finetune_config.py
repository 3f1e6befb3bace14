"""The config that repeats a run's fine-tune. The report's commands for other budgets read it."""

import os

import yaml

from greentilt.pipeline.prepare import Prepared
from greentilt.store.locations import Location


def finetune_config(run: Prepared, backbone: str) -> bytes:
    """The run's settings for one backbone as YAML, with absolute paths. A table given as a DataFrame has none."""
    config = run.config
    tree = config.model_dump(mode="json") | {"variants": {}}
    tree["choice"]["target"] = None
    names = zip(config.backbones, config.backbone_names, strict=True)
    tree["backbones"] = [given for given, name in names if name == backbone]
    paths = {role: os.path.abspath(os.path.expanduser(table.source)) for role, table in run.tables.items()}
    tree |= {role: path for role, path in paths.items() if path in run.files}
    for group, name in (("checkpoint", "file"), ("checkpoint", "ids"), ("estimate", "types")):
        if tree[group] and isinstance(tree[group][name], str):
            tree[group][name] = str(Location.parse(tree[group][name]))
    return yaml.safe_dump(tree, sort_keys=False, allow_unicode=True).encode()
