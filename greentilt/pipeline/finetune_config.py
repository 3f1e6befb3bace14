"""The config that repeats a run's fine-tune. The report's commands for other budgets read it."""

import os

import yaml

from greentilt.config.files import TABLES, Tree
from greentilt.pipeline.prepare import Prepared
from greentilt.store.locations import Location

OTHER_FILES = {"checkpoint": ("file", "ids"), "estimate": ("types",), "rules": ("allowed", "strengths")}


def finetune_config(run: Prepared, backbone: str) -> bytes:
    """The run's settings for one backbone as YAML, with absolute paths. A table given as a DataFrame has none."""
    config = run.config
    tree: Tree = config.model_dump(mode="json") | {"variants": {}}
    tree["choice"]["target"] = None
    backbones = zip(config.backbones, config.backbone_names, strict=True)
    tree["backbones"] = [given for given, name in backbones if name == backbone]
    for role in (role for role in TABLES if role in run.tables):  # a table may have been given beside the config
        path = os.path.abspath(os.path.expanduser(run.tables[role].source))
        tree[role] = path if path in run.files else tree[role]
    for group, names in OTHER_FILES.items():
        for name in (name for name in names if tree[group] and isinstance(tree[group][name], str)):
            tree[group][name] = str(Location.parse(tree[group][name]))
    return yaml.safe_dump(tree, sort_keys=False, allow_unicode=True).encode()
