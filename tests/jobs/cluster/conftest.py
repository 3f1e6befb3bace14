import os
import shutil
import uuid

import pytest

from greentilt_core.storage import Location
from tests.cluster.servers import s3_server

BUCKET = "greentilt-test"


@pytest.fixture(scope="package")
def s3(loopback_only, tmp_path_factory):
    """A bucket on a server of our own. While it is up, `s3://` means that server, here and in what tests start."""
    if not shutil.which("weed"):
        pytest.skip("SeaweedFS (weed) is not on PATH; .ci/run installs it")
    with s3_server(tmp_path_factory.mktemp("s3"), BUCKET) as variables, pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        for name, value in (variables | {"AWS_EC2_METADATA_DISABLED": "true"}).items():
            patch.setenv(name, value)
        yield Location.parse(f"s3://{BUCKET}")


@pytest.fixture(params=["disk", pytest.param("s3", marks=pytest.mark.slow)])
def anywhere(request, tmp_path):
    """An empty folder."""
    return Location.parse(tmp_path) if request.param == "disk" else request.getfixturevalue("s3") / uuid.uuid4().hex
