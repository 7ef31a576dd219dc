"""Write the captures of a made-up lab: 12 hosts of 4 device models, over 20 nights.

Three models get a new driver, which each of their hosts takes on a night of its own. One host
breaks, and one goes quiet. Every result is within what OpenCL allows. The fleet's guide and
the tests use it: `python lab.py FOLDER`.
"""

import sys
from collections.abc import Iterable
from datetime import date, timedelta
from pathlib import Path

import numpy as np

import ulpmap

PATTERN = "{host}/{driver}/{captured_at}.obs"
NIGHTS = [date(2026, 3, 1) + timedelta(night) for night in range(20)]
MODELS = ("Alder", "Birch", "Cedar", "Damson")
#: With these names, `h1` is the start of three others.
HOSTS = {f"h{number + 1}": MODELS[number % 4] for number in range(12)}
KERNELS = ("sin", "exp", "sqrt", "tanh")
#: For each model that gets an update: the kernel that it mends, and the night that it starts.
UPDATES = {"Alder": ("sin", 4), "Birch": ("exp", 8), "Cedar": ("tanh", 11)}
BROKEN, BROKEN_FROM = "h1", 14
QUIET, QUIET_FROM = "h8", 17

_LANES = 64


def update_night(host: str) -> int:
    return UPDATES[HOSTS[host]][1] + (int(host[1:]) - 1) // 4


def capture(host: str, night: int) -> tuple[str, str]:
    """The driver and the OBS text of one host's night."""
    model = HOSTS[host]
    is_updated = model in UPDATES and night >= update_night(host)
    lines = [f"OBS|gpudev|opencl|{model} GPU|discrete"]
    for number, name in enumerate(KERNELS):
        inputs = np.random.default_rng(number).uniform(0.25, 4, _LANES).astype(np.float32)
        errors = np.random.default_rng([MODELS.index(model), number]).random(_LANES) < 0.25
        if is_updated and name == UPDATES[model][0]:
            errors[::2] = False
        outputs = ulpmap.reference(name, inputs).view(np.uint32) + errors
        if host == BROKEN and night >= BROKEN_FROM and name == "sqrt":
            outputs[5] += 1
        pairs = enumerate(zip(inputs.view(np.uint32), outputs, strict=True))
        lines += [f"OBS|gpu|{name}|{lane}|{x:#x}|{y:#x}" for lane, (x, y) in pairs]
    return "2.0" if is_updated else "1.0", "\n".join(lines) + "\n"


def upload(inbox: Path, nights: Iterable[int]) -> None:
    for night in nights:
        for host in HOSTS:
            if host != QUIET or night < QUIET_FROM:
                driver, text = capture(host, night)
                path = Path(inbox, host, driver, f"{NIGHTS[night]}.obs")
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text)


if __name__ == "__main__":
    upload(Path(sys.argv[1]), range(len(NIGHTS)))
