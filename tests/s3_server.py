"""A real S3 server on loopback: SeaweedFS, with one user and one bucket."""

import json
import socket
import subprocess
import time
import uuid
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import pyarrow.fs

KEY, SECRET = "AKIDLABTESTS", "very-secret-words"
_PORTS = ("master", "volume", "filer", "s3")
_START_S = 120


@dataclass
class Server:
    port: int
    prefix: str = ""

    @property
    def settings(self):
        return f"endpoint_override=127.0.0.1:{self.port}&scheme=http&region=us-east-1"

    def url(self, name, secret=SECRET):
        return f"s3://{KEY}:{secret}@{self.path(name)}?{self.settings}"

    def path(self, name):
        return f"ulpmap/{self.prefix}/{name}"

    def files(self):
        return pyarrow.fs.S3FileSystem(
            access_key=KEY, secret_key=SECRET, endpoint_override=f"127.0.0.1:{self.port}",
            scheme="http", region="us-east-1", allow_bucket_creation=True,
            retry_strategy=pyarrow.fs.AwsStandardS3RetryStrategy(1),
        )  # fmt: skip

    def with_new_prefix(self):
        return Server(self.port, uuid.uuid4().hex)


@contextmanager
def running(program, folder):
    user = {"credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [{"name": "lab", **user}]}))
    free = iter(_free_ports(2 * len(_PORTS)))
    ports = {f"-{name}.port{kind}": next(free) for name in _PORTS for kind in ("", ".grpc")}
    words = [
        program, "server", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3",
        f"-s3.config={folder / 's3.json'}", "-master.volumeSizeLimitMB=64", "-volume.max=20",
        "-s3.port.iceberg=0", "-master.telemetry=false",
        *(f"{option}={port}" for option, port in ports.items()),
    ]  # fmt: skip
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(words, cwd=folder, stdout=log, stderr=log) as process,
    ):
        try:
            server = Server(ports["-s3.port"])
            _wait_until_writable(server, process, folder / "log")
            yield server
        finally:
            process.kill()


def _wait_until_writable(server, process, log):
    deadline = time.monotonic() + _START_S
    while process.poll() is None and time.monotonic() < deadline:
        try:
            server.files().create_dir("ulpmap")
            with server.files().open_output_stream("ulpmap/ready") as file:
                file.write(b"yes")
            return
        except OSError:
            time.sleep(0.5)
    raise RuntimeError(f"the S3 server did not start:\n{log.read_text()[-3000:]}")


def _free_ports(count):
    with ExitStack() as stack:
        servers = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [server.getsockname()[1] for server in servers]
