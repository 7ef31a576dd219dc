"""One HTML file that holds the report's data, its scripts and Plotly."""

import base64
import gzip
import json
import logging
from datetime import UTC, datetime
from importlib import resources

from ..wording import plural
from . import curves
from .content import content
from .scope import KernelsByRun, Scope

log = logging.getLogger(__name__)

_SCRIPTS = (
    "elements", "address", "data", "floats", "verdicts", "plots", "summary", "overview",
    "kernel_charts", "kernel", "history", "behaviour", "fixtures", "tuning", "start",
)  # fmt: skip
#: Curves are most of a large report, so they get the room that the rest leaves under this size.
_MAX_BYTES = 9_800_000


def html(scope: Scope, title: str) -> str:
    import jinja2
    from plotly.offline import get_plotlyjs

    data, shown = content(scope)
    packed = {"plotly": _packed(get_plotlyjs()), "data": _packed(_json(data))}
    room = _MAX_BYTES - sum(map(len, packed.values()))
    packed["curves"] = _packed(_curves_within(room, scope, shown))

    assets = resources.files(__package__) / "assets"
    templates = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    return templates.from_string((assets / "report.html").read_text(encoding="utf-8")).render(
        title=title,
        made_at=datetime.now(UTC),
        style=(assets / "report.css").read_text(encoding="utf-8"),
        script="\n".join((assets / f"{name}.js").read_text(encoding="utf-8") for name in _SCRIPTS),
        packed=packed,
    )


def _curves_within(room: int, scope: Scope, shown: KernelsByRun) -> str:
    """As JSON. Runs with the same results share one entry of `sets`, numbered in `of_runs`."""
    numbers: dict[str, int] = {}
    of_runs: dict[str, int] = {}
    for run_id, its_curves in curves.by_run(scope, shown):
        if (text := _json(its_curves)) not in numbers:
            room -= len(_packed(text))
            if room < 0:
                left_out = plural(len(shown) - len(of_runs), "run")
                log.info("to keep the page under 10 MB, it has no charts of %s", left_out)
                break
        of_runs[run_id] = numbers.setdefault(text, len(numbers))
    return f'{{"sets":[{",".join(numbers)}],"of_runs":{_json(of_runs)}}}'


def _json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), allow_nan=False)


def _packed(text: str) -> str:
    """Gzip keeps the page small, and base64 has no character that is special in HTML."""
    return base64.b64encode(gzip.compress(text.encode(), 6, mtime=0)).decode()
