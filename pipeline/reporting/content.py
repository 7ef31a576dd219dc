"""All the data of a page, apart from its curves. assets/data.js says how the scripts use it."""

from collections import defaultdict
from typing import NamedTuple

from ..analysis.behaviour import NOT_DETERMINED, TRAITS
from ..floats import FORMATS
from ..floats.distance import ERROR_BINS, Class
from ..lanes.times import moment_text
from ..warehouse import Run
from . import fleet, replay
from .fixtures import fixtures
from .kernels import kernels
from .scope import KernelsByRun, Row, Scope, label, label_of
from .tuning import keys

#: What the page needs to know of a format, to show its values and its binades.
_FORMAT_FIELDS = ("name", "width", "fraction_width", "bias", "binades", "top", "infinity")


class Content(NamedTuple):
    data: Row
    #: The results that the data has. The runs whose curves matter most come first.
    shown: KernelsByRun


def content(scope: Scope) -> Content:
    timelines, status = scope.rows("timelines"), fleet.status(scope)
    latest = fleet.latest(scope)
    histories = fleet.histories(timelines, fleet.regressions(scope) if timelines else [])

    troubled = {row["timeline"] for row in status if row["evidence"]}
    in_order = sorted(latest, key=lambda run_id: label_of(scope.run(run_id)) not in troubled)
    shown = defaultdict(set, {run_id: set(latest[run_id]) for run_id in in_order})
    changes = [change for history in histories for change in history["changes"]]
    for change in sorted(changes, key=lambda change: change["time"], reverse=True):
        shown[change["run_id"]].add(change["kernel"])
        shown[change["previous_run_id"]].add(change["kernel"])

    numbers = {run_id: number for number, run_id in enumerate(shown)}
    traits = _traits(scope, latest)
    data = {
        "formats": {
            name: {field: getattr(dtype, field) for field in _FORMAT_FIELDS}
            for name, dtype in FORMATS.items()
        },
        "classes": list(Class),
        "bins": ERROR_BINS,
        "traits": TRAITS,
        "not_determined": NOT_DETERMINED,
        "common_options": replay.command(scope, []).removeprefix("ulpmap "),
        "timelines": [label(row["device"], row["variant"], row["host"]) for row in timelines],
        "hosts": sorted({row["host"].lower() for row in timelines if row["host"]}),
        "status": status,
        "runs": [_run(scope, scope.run(run_id)) | {"traits": traits[run_id]} for run_id in shown],
        "kernels": kernels(scope, shown, latest, numbers),
        "histories": histories,
        "fixtures": [] if scope.only else fixtures(scope),
        "tuning": [] if scope.only else keys(scope),
    }
    return Content(data, shown)


def _run(scope: Scope, run: Run) -> Row:
    return {
        "id": run.run_id,
        "timeline": label_of(run),
        "driver": run.provenance.driver_or_name,
        "time": moment_text(run.time),
        "replay": replay.of_lanes(scope, run),
    }


def _traits(scope: Scope, latest: KernelsByRun) -> dict[str, list[list[object]]]:
    found = defaultdict(list)
    for row in scope.rows_for("behaviour", latest):
        columns = ("trait", "finding", "remaining", "kernels")
        found[row["run_id"]].append([row[name] for name in columns])
    return found
