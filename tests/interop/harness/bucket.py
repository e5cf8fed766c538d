"""An S3 bucket on a MinIO server of its own."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path

from minio import Minio

from harness.loopback import free_ports
from harness.network import LOOPBACK, Host
from harness.process import Command, Process
from harness.tools import installed
from harness.wait import PATIENCE_SECONDS, wait_for

ACCESS_KEY = "testkey"
SECRET_KEY = "testsecret123"
REGION = "us-east-1"
NAME = "interop"
PREFIX = "cluster"


class Bucket:
    url = f"s3://{NAME}/{PREFIX}"

    def __init__(self, endpoint: str) -> None:
        # Static keys and an endpoint, so that no client goes looking for a cloud.
        self.env = {
            "AWS_ACCESS_KEY_ID": ACCESS_KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
            "AWS_REGION": REGION,
            "AWS_ENDPOINT_URL": f"http://{endpoint}",
            "AWS_ALLOW_HTTP": "true",
        }
        self._client = Minio(endpoint, ACCESS_KEY, SECRET_KEY, secure=False, region=REGION)
        self._client.make_bucket(NAME)

    def segments(self, topic_id: str) -> dict[str, int]:
        """The size of each of the topic's segment objects, by key."""
        objects = self._client.list_objects(NAME, f"{PREFIX}/topics/{topic_id}/", recursive=True)
        sizes = {str(entry.object_name): entry.size or 0 for entry in objects}
        return {key: size for key, size in sizes.items() if "/segments/" in key}


@contextmanager
def minio_bucket(folder: Path, host: Host = LOOPBACK) -> Iterator[Bucket]:
    [port] = free_ports(1)
    endpoint = f"{host.address}:{port}"
    flags = ["--address", endpoint, "--certs-dir", str(folder / "certs"), "--quiet"]
    env = {
        "MINIO_ROOT_USER": ACCESS_KEY,
        "MINIO_ROOT_PASSWORD": SECRET_KEY,
        "MINIO_BROWSER": "off",
        "MINIO_CALLHOME_ENABLE": "off",
        "MINIO_UPDATE": "off",
    }
    command: Command = [*host.enter, installed("minio"), "server", folder / "data", *flags]
    with Process(command, env) as server:
        server.await_port(port, host.address)
        # It listens before it is ready, and tells a client that comes too soon to wait a minute.
        wait_for("MinIO to be ready", lambda: _is_ready(endpoint))
        yield Bucket(endpoint)


def _is_ready(endpoint: str) -> bool:
    with closing(HTTPConnection(endpoint, timeout=PATIENCE_SECONDS)) as connection:
        connection.request("GET", "/minio/health/cluster")
        return connection.getresponse().status == 200
