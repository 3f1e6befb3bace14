"""The models that RecBole has installed, found without importing it or torch."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path

from greentilt.errors import InputError


def recbole_folder() -> Path:
    """Where RecBole is installed."""
    spec = find_spec("recbole")
    if spec is None or spec.origin is None:
        raise InputError("RecBole is not installed. Run: pip install recbole==1.2.0")
    return Path(spec.origin).parent


@cache
def recbole_sources() -> dict[str, Path]:
    """The source file of each general and sequential model, by its name as RecBole spells it."""
    folder, sources = recbole_folder(), {}
    for defaults in (folder / "properties" / "model").glob("*.yaml"):
        for kind in ("general", "sequential"):
            if (source := folder / "model" / f"{kind}_recommender" / f"{defaults.stem.lower()}.py").is_file():
                sources[defaults.stem] = source
    return sources


def recbole_names() -> dict[str, str]:
    """RecBole's spelling of each of those models, by lower-case name."""
    return {name.lower(): name for name in recbole_sources()}
