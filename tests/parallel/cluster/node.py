"""A Dask scheduler or worker on loopback, which prints its address. A worker may have a quirk."""

import asyncio
import itertools
import logging
import os
import signal
import sys

from distributed import Scheduler, Worker

LOOPBACK = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def dies_writing(spared):
    """When it has written a file, and is about to give it its name."""
    renames = itertools.count()

    def watch(event, arguments):
        is_draft = event == "os.rename" and os.fspath(arguments[0]).endswith(".draft")
        if is_draft and next(renames) == int(spared):
            die()

    sys.addaudithook(watch)


def dies_before_replying(spared):
    """When it has done all of a task, but has told nobody."""
    from ulpmap.parallel import dask_worker

    run_task, tasks = dask_worker.run_task, itertools.count()

    def run_and_die(*arguments):
        reply = run_task(*arguments)
        return die() if next(tasks) == int(spared) else reply

    dask_worker.run_task = run_and_die


def dies_sweeping(spared):
    """As its device reports progress."""
    from ulpmap.parallel import dask_worker

    reports = itertools.count()
    dask_worker.raise_if_cancelled = lambda: next(reports) == int(spared) and die()


def dies_listing(_):
    from ulpmap.backends import cluster_devices

    cluster_devices._list_devices = lambda *_: die()


def oracle(version):
    import ulpmap.oracle

    ulpmap.oracle.VERSION = int(version)


def lacks(package):
    sys.modules[package] = None


async def main(scheduler=None, *quirks):
    for name, value in (quirk.split("=") for quirk in quirks):
        globals()[name](value)
    if scheduler is None:
        node = Scheduler(port=0, **LOOPBACK)
    else:
        node = Worker(scheduler, nthreads=1, memory_limit=0, local_directory=".", **LOOPBACK)
    async with node:
        print(node.address, flush=True)
        await node.finished()


if __name__ == "__main__":
    logging.getLogger("distributed").setLevel(logging.ERROR)
    asyncio.run(main(*sys.argv[1:]))
