"""An S3 bucket on a MinIO server of its own."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from minio import Minio

from harness.loopback import HOST, free_ports
from harness.process import Process
from harness.tools import installed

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
def minio_bucket(folder: Path) -> Iterator[Bucket]:
    [port] = free_ports(1)
    endpoint = f"{HOST}:{port}"
    flags = ["--address", endpoint, "--certs-dir", str(folder / "certs"), "--quiet"]
    env = {
        "MINIO_ROOT_USER": ACCESS_KEY,
        "MINIO_ROOT_PASSWORD": SECRET_KEY,
        "MINIO_BROWSER": "off",
        "MINIO_CALLHOME_ENABLE": "off",
        "MINIO_UPDATE": "off",
    }
    with Process([installed("minio"), "server", folder / "data", *flags], env) as server:
        server.await_port(port)
        yield Bucket(endpoint)
