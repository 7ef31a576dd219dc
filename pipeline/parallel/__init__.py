"""Running work elsewhere: on this machine's cores, in a child process, or on a Dask cluster."""

from .connection import check_cluster_option, connect_to_cluster, workers_at
from .local import LOCAL
from .tasks import Size, Task, Workers

__all__ = [
    "LOCAL", "Size", "Task", "Workers", "check_cluster_option", "connect_to_cluster", "workers_at",
]  # fmt: skip
