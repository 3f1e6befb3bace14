"""Real servers on loopback: Ray nodes and an S3 store. Each is ended by its process ids."""

import json
import secrets
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager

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
        time.sleep(0.1)
    return value


def listens(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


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
    with (folder / "log").open("w") as log, subprocess.Popen(command, cwd=folder, stdout=log, stderr=log) as server:
        try:
            wait_until(lambda: listens(ports["s3.port"]), server)
            store = fs.S3FileSystem(
                access_key=key, secret_key=secret, endpoint_override=endpoint, allow_bucket_creation=True
            )
            store.create_dir(bucket)
            yield {"AWS_ENDPOINT_URL": endpoint, "AWS_ACCESS_KEY_ID": key, "AWS_SECRET_ACCESS_KEY": secret}
        finally:
            server.kill()
