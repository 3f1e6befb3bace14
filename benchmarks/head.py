"""A Ray head from `ray start`, on loopback and with a token, for as long as a benchmark needs it."""

import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from greentilt.jobs.placement.cluster import private_environment

RAY = str(Path(sys.executable).with_name("ray"))


class Head(NamedTuple):
    pid: int
    environment: dict[str, str]  # in which commands and `ray job submit` find it


@contextmanager
def ray_head(cpus: int) -> Iterator[Head]:
    with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as other:
        port, dashboard = one.getsockname()[1], other.getsockname()[1]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        inherited = {name: value for name, value in os.environ.items() if name != "RAY_ADDRESS"}
        token = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
        environment = inherited | private_environment(Path(folder)) | token | {"RAY_TMPDIR": folder}
        command = [RAY, "start", "--head", "--block", f"--num-cpus={cpus}", f"--port={port}"]
        command += [f"--dashboard-port={dashboard}", "--dashboard-agent-listen-port=0"]
        log = Path(folder, "head.log")
        unbuffered = environment | {"PYTHONUNBUFFERED": "1"}
        with log.open("w") as file, subprocess.Popen(command, stdout=file, stderr=file, env=unbuffered) as head:
            try:
                while "block forever" not in log.read_text():
                    if head.poll() is not None:
                        raise SystemExit(f"ray start failed:\n{log.read_text()}")
                    time.sleep(0.2)
                time.sleep(3)  # the agent that takes jobs comes up last
                addresses = {
                    "RAY_ADDRESS": f"127.0.0.1:{port}",
                    "RAY_API_SERVER_ADDRESS": f"http://127.0.0.1:{dashboard}",
                }
                yield Head(head.pid, environment | addresses)
            finally:
                head.terminate()
