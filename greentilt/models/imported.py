"""Models to and from stock RecBole's checkpoints."""

import hashlib

import pandas as pd

from greentilt.config.tree import CheckpointSettings
from greentilt.data.stored_log import load_log
from greentilt.errors import InputError
from greentilt.models import folder as models
from greentilt.serving.scorers import Scorer
from greentilt.store.cache import StageCache
from greentilt.store.locations import Location
from greentilt.store.stage import Artifact


def _read(path: str) -> bytes:
    file = Location.parse(path)
    if not file.is_file():
        raise InputError(f"{path}: no such file.")
    return file.read_bytes()


def imported_stage(store: StageCache, log_stage: Artifact, settings: CheckpointSettings) -> Artifact:
    """A model folder like a trained one, which also says whom and what the checkpoint has never met."""
    checkpoint, ids = _read(settings.file), _read(settings.ids)

    def build(folder: Location) -> dict:
        from greentilt.models.recbole_checkpoint import import_checkpoint, read_ids

        log = load_log(log_stage.folder).log
        try:
            model = import_checkpoint(checkpoint, read_ids(ids), log)
        except InputError as error:
            raise InputError(f"{settings.file} with {settings.ids}: {error}") from error
        models.describe_model(folder, model.backbone, model.settings, 0, log, pd.DataFrame(index=range(log.n_items)))
        models.write_tensors(folder / models.VALIDATED, model.weights)
        (folder / models.KNOWN).write_arrays({"users": model.known_users, "items": model.known_items})
        unknown = {"users": int((~model.known_users).sum()), "items": int((~model.known_items).sum())}
        return {"backbone": model.backbone, "unknown": unknown}

    content = {"file": hashlib.sha256(checkpoint).hexdigest(), "ids": hashlib.sha256(ids).hexdigest()}
    return store.stage("imported", content, {"log": log_stage}, build)


def exported(scorer: Scorer, ids: str, original: str | None) -> bytes:
    """The validated model as a .pth file, numbered by `ids`."""
    if scorer.model is None:
        raise InputError(f"{scorer.name!r} has no weights to export. Name a trained backbone with --backbone.")
    from greentilt.models.recbole_checkpoint import export_checkpoint, read_ids

    numbering = read_ids(_read(ids))
    model, log = models.load_model(scorer.model / models.VALIDATED, scorer.folder)
    return export_checkpoint(model, log, numbering, _read(original) if original else None)
