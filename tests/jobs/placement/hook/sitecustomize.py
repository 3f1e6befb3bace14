"""Put on the path of a test cluster, this holds Ray's workers at the `Gate` of ../conftest.py."""

import os
import re
import sys
import time
from contextlib import suppress
from importlib.machinery import PathFinder
from pathlib import Path


def gated(method, verb):
    gate = Path(os.environ["GREENTILT_TEST_GATE"])

    def may_pass(event):
        try:
            if not re.search((gate / "rule").read_text(), event):
                return True
        except FileNotFoundError:
            return True
        with suppress(FileNotFoundError):
            (gate / "permit").unlink()  # only one worker can take it
            return True
        return False

    def wrapper(location, *arguments):
        event, held = f"{verb} {location}", gate / f"held-{os.getpid()}"
        while not may_pass(event):
            held.touch()
            time.sleep(0.05)
        held.unlink(missing_ok=True)
        result = method(location, *arguments)
        with (gate / "log").open("a") as log:
            print(event, file=log)
        return result

    return wrapper


def gate_storage(module):
    module.Location.read_bytes = gated(module.Location.read_bytes, "read")
    module.Location.write_bytes = gated(module.Location.write_bytes, "write")


def store_every_epoch(module):
    module.SECONDS_BETWEEN_CHECKPOINTS = module.WORK_PER_STORING = 0


PATCHES = {"greentilt.store.locations": gate_storage, "greentilt.models.checkpointing": store_every_epoch}


class Patcher:
    """Patches a module as it is imported, since importing it here would slow every process down."""

    def find_spec(self, name, path, target=None):
        if name not in PATCHES:
            return None
        spec = PathFinder.find_spec(name, path)
        load = spec.loader.exec_module
        spec.loader.exec_module = lambda module: (load(module), PATCHES[name](module))
        return spec


if any(argument.endswith("default_worker.py") for argument in sys.orig_argv):
    sys.meta_path.insert(0, Patcher())
