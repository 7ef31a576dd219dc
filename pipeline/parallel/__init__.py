"""Running a job's independent, repeatable tasks: on this machine's cores, or on a Dask cluster."""

from .contract import Size, Task, Workers
from .local import LOCAL
from .reaching import reach, require_reachable, workers_at

__all__ = ["LOCAL", "Size", "Task", "Workers", "reach", "require_reachable", "workers_at"]
