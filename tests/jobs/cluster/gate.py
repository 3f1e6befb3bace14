"""Holds workers just before a read or a write, so that a fault strikes in the middle of a stage however fast it is."""

import os
import re
from pathlib import Path

from tests.fixtures.processes import parent_of, wait_until


class Gate:
    def __init__(self, folder):
        self.folder = folder
        (folder / "log").touch()

    def variables(self):
        """For the environment of the nodes."""
        path = [str(Path(__file__).with_name("hook")), *filter(None, [os.environ.get("PYTHONPATH")])]
        return {"GREENTILT_TEST_GATE": str(self.folder), "PYTHONPATH": os.pathsep.join(path)}

    def close(self, rule):
        """`rule` is a regular expression on "read PATH" and "write PATH"."""
        (self.folder / "rule").write_text(rule)

    def open(self):
        (self.folder / "rule").unlink(missing_ok=True)

    def passed(self, rule):
        """What workers have read or written so far."""
        return [event for event in (self.folder / "log").read_text().splitlines() if re.search(rule, event)]

    def held(self):
        return set(filter(parent_of, (int(file.name.removeprefix("held-")) for file in self.folder.glob("held-*"))))

    def admit_one(self, driver):
        """Let one worker through, and wait until it has read or written."""
        rule = (self.folder / "rule").read_text()
        before = len(self.passed(rule))
        (self.folder / "permit").touch()
        wait_until(lambda: len(self.passed(rule)) > before, driver)

    def wait_for(self, workers, driver):
        return wait_until(lambda: held if len(held := self.held()) >= workers else None, driver)
