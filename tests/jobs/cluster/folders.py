"""What the tests hold a run folder to."""

import hashlib

from pyarrow import fs


def paths_under(folder):
    found = folder.filesystem.get_file_info(fs.FileSelector(folder.path, recursive=True, allow_not_found=True))
    return sorted(file.path.removeprefix(f"{folder.path}/") for file in found if file.is_file)


def finished_stages(out):
    """Each finished stage's manifest, by its folder."""
    manifests = [path for path in paths_under(out) if path.endswith("/manifest.json") and "/work/" not in path]
    return {path.removesuffix("/manifest.json"): (out / path).read_json() for path in manifests}


def assert_sound(out):
    """Every stage that counts as done holds exactly the files of its manifest."""
    for name, manifest in finished_stages(out).items():
        files = [file for file in (out / name).files() if file.name != "manifest.json"]
        hashes = {file.name: hashlib.sha256(file.read_bytes()).hexdigest() for file in files}
        assert hashes == {file: entry["sha256"] for file, entry in manifest["files"].items()}
