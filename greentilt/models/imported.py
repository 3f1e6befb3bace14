"""Model folders to and from stock RecBole's checkpoints."""

from dataclasses import dataclass, field
from typing import Self

import pandas as pd

from greentilt.data.stored_log import DataFacts, load_log
from greentilt.errors import InputError
from greentilt.models import folder as models
from greentilt.settings import PathText, Settings
from greentilt.store.locations import Location
from greentilt.store.stage import Artifact, Stage
from greentilt.store.summary import Imported, Unknown


class CheckpointSettings(Settings):
    """A model that stock RecBole trained, used in place of training one."""

    file: PathText
    ids: PathText  # JSON: the dataset's field2id_token


@dataclass(frozen=True)
class ImportCheckpoint(Stage[Imported]):
    """A model's folder like a trained one, which also says which users and items the checkpoint has met."""

    label = "imported"

    file: bytes = field(repr=False)
    ids: bytes = field(repr=False)
    log: Artifact[DataFacts]
    paths: CheckpointSettings = field(compare=False)  # for error messages

    @classmethod
    def of(cls, settings: CheckpointSettings, log: Artifact[DataFacts]) -> Self:
        """The stage for the two files that `settings` names. It is keyed by their content."""
        return cls(_read(settings.file), _read(settings.ids), log, settings)

    def build(self, folder: Location) -> Imported:
        from greentilt.models.recbole.checkpoint import import_checkpoint, read_ids

        log = load_log(self.log.folder).log
        try:
            model = import_checkpoint(self.file, read_ids(self.ids), log)
        except InputError as error:
            raise InputError(f"{self.paths.file} with {self.paths.ids}: {error}") from error
        models.describe_model(folder, model.backbone, model.settings, 0, log, pd.DataFrame(index=range(log.n_items)))
        models.write_tensors(folder / models.VALIDATED, model.weights)
        (folder / models.KNOWN).write_arrays({"users": model.known_users, "items": model.known_items})
        unknown = Unknown(users=int((~model.known_users).sum()), items=int((~model.known_items).sum()))
        return Imported(backbone=model.backbone.name, unknown=unknown)


def exported(model_folder: Location, log_folder: Location, ids: str, original: str | None) -> bytes:
    """The content of a .pth file with the model that was measured.

    Args:
        model_folder: Holds the model.
        log_folder: Holds the log that it was trained on.
        ids: The path of the JSON file with RecBole's ids, in whose order the rows are written.
        original: The path of the checkpoint that was imported, to write the weights into a copy of it.
    """
    from greentilt.models.recbole.checkpoint import export_checkpoint, read_ids

    numbering = read_ids(_read(ids))
    model, log = models.load_model(model_folder / models.VALIDATED, log_folder)
    return export_checkpoint(model, log, numbering, _read(original) if original else None)


def _read(path: str) -> bytes:
    file = Location.parse(path)
    if not file.is_file():
        raise InputError(f"{path}: no such file.")
    return file.read_bytes()
