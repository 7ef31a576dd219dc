"""Small nightly captures of a lab, and what `status` says of them."""

import os
import time
from pathlib import Path

import ulpmap
from support import ONE, bits

TWO, THREE = bits(2.0), bits(3.0)
PATTERN = "{host}/{captured_at}.obs"


def roots(*steps_off):
    exact = [(1.0, ONE), (4.0, TWO), (9.0, THREE)]
    return [("sqrt", x, root + off) for (x, root), off in zip(exact, steps_off, strict=False)]


def states(**keywords):
    return dict(ulpmap.status(**keywords).rows.select("host", "state").rows())


def row_of(host, **keywords):
    return ulpmap.status(host=host, **keywords).rows.row(0, named=True)


def drop(name, text):
    path = Path("inbox", name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    os.utime(path, (time.time() - 3600,) * 2)


def one_round(pattern=PATTERN):
    return [r.status for r in ulpmap.refresh(inbox="inbox", path_pattern=pattern).ingested]
