"""The HTML report: one file, made from the aggregate tables, that needs nothing else."""

import base64
import gzip
import json
from datetime import UTC, datetime
from importlib import resources

from ..analysis.behaviour import TRAITS
from . import charts, driver_history, overview
from .content import Content

__all__ = ["Content", "render"]

_SCRIPTS = ("page.js", "overview.js", "plots.js", "kernel.js", "routines.js", "start.js")


def render(content: Content) -> str:
    import jinja2
    from plotly.offline import get_plotlyjs

    assets = resources.files(__package__) / "assets"
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, "assets"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["error"] = overview.error_text
    grid = overview.grid(content)
    return templates.get_template("report.html").render(
        content=content,
        made_at=datetime.now(UTC),
        grid=grid,
        shades=overview.SHADES,
        histories=driver_history.of(content),
        traits=TRAITS,
        behaviour=overview.behaviour(content),
        style=(assets / "report.css").read_text(encoding="utf-8"),
        script="\n".join((assets / name).read_text(encoding="utf-8") for name in _SCRIPTS),
        plotly=_packed(get_plotlyjs()),
        data=_packed(json.dumps(charts.data(content), separators=(",", ":"), allow_nan=False)),
    )


def _packed(text: str) -> str:
    """Small, and with no character that HTML could mistake."""
    return base64.b64encode(gzip.compress(text.encode(), 6, mtime=0)).decode()
