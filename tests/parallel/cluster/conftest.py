import importlib.util
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest


class Nodes:
    """Real processes, in a folder of their own."""

    def __init__(self, folder):
        if not importlib.util.find_spec("distributed"):
            (pytest.fail if os.environ.get("CI") else pytest.skip)("needs the cluster extra")
        self.folder, self.workers = folder, []
        self.scheduler = self._start()
        self.address = self.scheduler.stdout.readline().strip()

    def add(self, *quirks, **environment):
        """A worker for each text of quirks. Each has its `address` once it has joined."""
        started = [self._start(self.address, *words.split(), **environment) for words in quirks]
        self.workers += started
        for worker in started:
            worker.address = worker.stdout.readline().strip()
            assert worker.address
        return started

    def keep(self, count):
        leaving, self.workers = self.workers[count:], self.workers[:count]
        for worker in leaving:
            end(worker)
        if leaving and self.scheduler.poll() is None:
            import distributed

            with distributed.Client(self.address, set_as_default=False) as client:
                while len(client.nthreads()) > count:
                    time.sleep(0.05)

    def close(self):
        for process in (*self.workers, self.scheduler):
            end(process)

    def _start(self, *arguments, **environment):
        words = [sys.executable, Path(__file__).with_name("node.py"), *arguments]
        return subprocess.Popen(
            words, stdout=subprocess.PIPE, text=True, cwd=self.folder, env=os.environ | environment
        )


def end(process):
    process.kill()
    process.wait()
    process.stdout.close()


@pytest.fixture(scope="module")
def _standing(tmp_path_factory):
    nodes = Nodes(tmp_path_factory.mktemp("nodes"))
    try:
        nodes.add("")
        yield nodes
    finally:
        nodes.close()


@pytest.fixture
def cluster(_standing):
    """A scheduler with one sound worker. Those that a test adds go when it ends."""
    yield _standing
    _standing.keep(1)


@pytest.fixture
def bare(tmp_path_factory):
    """A scheduler with no workers."""
    nodes = Nodes(tmp_path_factory.mktemp("nodes"))
    yield nodes
    nodes.close()
