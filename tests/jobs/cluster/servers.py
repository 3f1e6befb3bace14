"""Processes that tests start, and end by their ids, and a real S3 store on loopback."""

import json
import os
import secrets
import signal
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from pyarrow import fs

PATIENCE_SECONDS = 900  # for a busy machine


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def wait_until(condition, *alive):
    """The condition's first true value. The processes in `alive` must last until then."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := condition()):
        assert all(process.poll() is None for process in alive), "a process ended too early"
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.25)
    return value


def listens(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def parent_of(pid):
    """None once the process has ended."""
    try:
        state, parent, *_ = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except (OSError, ValueError):
        return None
    return None if state == "Z" else int(parent)


def have_ended(pids):
    return not any(map(parent_of, pids))


def family(pid):
    """A process and its descendants."""
    parents = {int(name): parent_of(name) for name in os.listdir("/proc") if name.isdigit()}
    found = [pid]
    for member in found:
        found += [child for child, parent in parents.items() if parent == member]
    return found


def kill(pids):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


@contextmanager
def running(command, log, **options):
    """A process that writes to the file `log`. Whatever is left of it and its descendants is killed."""
    with log.open("w") as file, subprocess.Popen(command, **{"stdout": file, "stderr": file} | options) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                kill(family(process.pid))


@contextmanager
def s3_server(folder, bucket):
    """SeaweedFS with one bucket. Yields the variables with which a user would reach it."""
    key, secret = secrets.token_hex(8), secrets.token_hex(16)
    user = {"name": "test", "credentials": [{"accessKey": key, "secretKey": secret}], "actions": ["Admin"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [user]}))
    names = [f"{server}.port{kind}" for server in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    flags = (
        "-ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -dir=. -master.volumeSizeLimitMB=256 -volume.max=32 "
        "-master.peers=none -volume.minFreeSpace=0 -s3 -s3.config=s3.json -s3.port.iceberg=0 "
        "-filer.localSocket=filer.sock -s3.localSocket=s3.sock"
    )
    command = ["weed", "server", *flags.split(), *(f"-{name}={port}" for name, port in ports.items())]
    endpoint = f"http://127.0.0.1:{ports['s3.port']}"
    with running(command, folder / "log", cwd=folder) as server:
        wait_until(lambda: listens(ports["s3.port"]), server)
        store = fs.S3FileSystem(
            access_key=key, secret_key=secret, endpoint_override=endpoint, allow_bucket_creation=True
        )
        store.create_dir(bucket)
        yield {"AWS_ENDPOINT_URL": endpoint, "AWS_ACCESS_KEY_ID": key, "AWS_SECRET_ACCESS_KEY": secret}
