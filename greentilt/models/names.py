"""The backbones' names and needs, RecBole's included. Nothing here imports torch."""

from importlib.util import find_spec
from pathlib import Path

from greentilt.errors import InputError, did_you_mean

BACKBONES = ("bpr", "neumf", "lightgcn", "sasrec", "fdsa", "fearec", "grape", "popular")

_CATALOG_COLUMNS = {"fdsa": ("category", "brand", "price"), "grape": ("indicator",)}


def recbole_folder() -> Path:
    """Where RecBole is installed, found without importing it."""
    spec = find_spec("recbole")
    if spec is None or spec.origin is None:
        raise InputError("RecBole is not installed. Run: pip install recbole==1.2.0")
    return Path(spec.origin).parent


def recbole_source(name: str) -> Path | None:
    """The file of RecBole's general or sequential model `name`, if there is one."""
    files = (
        recbole_folder() / "model" / f"{kind}_recommender" / f"{name.lower()}.py" for kind in ("general", "sequential")
    )
    return next((file for file in files if file.is_file()), None)


def recbole_names() -> dict[str, str]:
    """RecBole's spelling of each of its general and sequential models, by lower-case name."""
    files = (recbole_folder() / "properties" / "model").glob("*.yaml")
    return {file.stem.lower(): file.stem for file in files if recbole_source(file.stem)}


def check_backbone(name: str) -> str:
    """The canonical spelling of a backbone: ours in lower case, RecBole's others as it spells them."""
    if name.lower() in BACKBONES:
        return name.lower()
    known = recbole_names() | {own: own for own in BACKBONES}
    if name.lower() not in known:
        raise InputError(f"Unknown backbone {name!r}. {did_you_mean(name.lower(), known)}")
    return known[name.lower()]


def catalog_columns(name: str) -> tuple[str, ...]:
    """The columns of the catalog that the backbone reads."""
    return _CATALOG_COLUMNS.get(name.lower(), ())


def is_sequential(name: str) -> bool:
    """Whether the backbone reads a user's history, and not their id alone."""
    source = recbole_source(name)
    return name.lower() == "grape" or (source is not None and source.parent.name.startswith("sequential"))
