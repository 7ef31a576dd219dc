"""Running a job's independent, repeatable tasks: on this machine's cores, or on a Dask cluster."""

from .connection import reach, require_reachable, workers_at
from .local import LOCAL
from .tasks import Size, Task, Workers

__all__ = ["LOCAL", "Size", "Task", "Workers", "reach", "require_reachable", "workers_at"]
