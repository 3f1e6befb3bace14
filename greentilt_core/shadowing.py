"""Our packages have short names, and a user's own `jobs.py` would be imported in place of one."""

from pathlib import Path

from greentilt_core.errors import InputError

PACKAGES = "jobs", "pcf", "rerank", "grace"


def refuse_shadowing(folder: str) -> None:
    """`folder` is one that Python searches before the installed packages."""
    root = Path(folder).resolve()
    if (root / "greentilt_core").is_dir():
        return
    for package in PACKAGES:
        for file in (root / f"{package}.py", root / package / "__init__.py"):
            if file.is_file():
                raise InputError(f"{file} hides greentilt's {package!r} package. Rename it, or run elsewhere.")
