"""The manual's first cluster works, and cannot be reached from another machine."""

import os
import re
import shlex
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

import ulpmap
from support import INPUTS, ROOT


@pytest.mark.slow
def test_the_first_recipe_listens_only_on_loopback():
    distributed, psutil = pytest.importorskip("distributed"), pytest.importorskip("psutil")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    recipe = re.search(r"(?s)```bash\n(.*?)```", (ROOT / "docs/reference/cluster.md").read_text())[
        1
    ]
    lines = recipe.replace("\\\n", " ").replace("8786", port).splitlines()
    commands = [shlex.split(line.rstrip("&")) for line in lines if line.startswith("dask ")]
    assert [words[1] for words in commands] == ["scheduler", "worker"]
    for words in commands:  # A recipe that has become unsafe is not run.
        assert words[words.index("--host") + 1] == "127.0.0.1"
        assert words[words.index("--dashboard-address") + 1] == "127.0.0.1:0"

    address, program = f"tcp://127.0.0.1:{port}", Path(sys.executable).with_name("dask")
    environment = os.environ | {"DASK_TEMPORARY_DIRECTORY": str(Path.cwd())}
    started = [
        psutil.Popen([program, *words[1:]], env=environment, stderr=subprocess.DEVNULL)
        for words in commands
    ]

    def processes():
        return [*(child for each in started for child in each.children(recursive=True)), *started]

    try:
        with distributed.Client(address, timeout=120, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        assert ulpmap.ingest(INPUTS / "clean.obs", cluster=address)[0].status == "new"
        sockets = (each for process in processes() for each in process.net_connections())
        listening = [each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN]
    finally:
        for process in processes():
            with suppress(psutil.NoSuchProcess):
                process.kill()
        for process in started:
            process.wait()
    # The scheduler and each worker have a port and an HTTP port, and each worker has a nanny.
    assert listening == ["127.0.0.1"] * 8
