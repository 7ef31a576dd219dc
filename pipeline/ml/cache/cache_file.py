"""The file that `cache export` writes: JSON, with every candidate's source and a checksum."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from ...exceptions import InputError
from ..candidates.bundle import Bundle
from ..candidates.reads import Reads
from ..candidates.typed import from_json
from ..gates.tiers import TIERS
from ..gates.trial import GATES, NUMERICAL, PASS, Trial
from ..ops.key import Key
from . import ranking

#: Format 2 added fields, which a certificate or a candidate of format 1 has the defaults of.
FORMAT = 2

_KIND = "ulpmap autotune cache"
_NO_TIMES: dict[str, Any] = dict.fromkeys(("build_ns", "cold_ns", "warm_ns", "clock"))
_LOCAL: dict[str, Any] = {**_NO_TIMES, "samples_ns": [], "imported_from": None}


@dataclass(frozen=True)
class Contents:
    #: Passes, each with its `rank` on its own device; and numerical rejections.
    certificates: list[Trial]
    bundles: dict[str, Bundle]
    sha256: str


def travelling(trials: Iterable[Trial]) -> list[Trial]:
    """What counts elsewhere. The order of a device's passes is all that is left of their times."""
    chosen = []
    contests = ranking.grouped(ranking.each_once(trials), lambda t: (t.key, t.tolerance_id))
    for contest in contests.values():
        chosen += [trial for trial in contest if trial.problem == NUMERICAL]
        histories = ranking.grouped(contest, lambda trial: (trial.subject, trial.reads))
        passes = (t for history in histories.values() for t in ranking.latest_passes(history))
        for place, rivals in ranking.grouped(passes, lambda trial: trial.place).items():
            doubted = {s for s, history in histories.items() if ranking.objection(history, place)}
            rivals.sort(key=lambda t: ((t.subject, t.reads) in doubted, *ranking.on_its_device(t)))
            chosen += [replace(trial, rank=rank) for rank, trial in enumerate(rivals, 1)]
    return list(map(_untimed, chosen))


def encoded(certificates: Iterable[Trial], bundles: Mapping[str, Bundle]) -> bytes:
    listed = sorted(certificates, key=lambda t: (t.key, t.tolerance_id, t.rank or 0, t.trial_id))
    content = {
        "certificates": [
            {name: value for name, value in asdict(trial).items() if name not in _LOCAL}
            | {"tried_at": trial.tried_at.isoformat()}
            for trial in listed
        ],
        "candidates": {t.candidate_id: asdict(bundles[t.candidate_id]) for t in listed},
    }
    whole = {"kind": _KIND, "format": FORMAT, "sha256": _checksum(content), **content}
    return (json.dumps(whole, indent=1) + "\n").encode()


def read(path: Path) -> Contents:
    """All of it, or an InputError. Nothing in it is run."""
    try:
        whole = json.loads(path.read_bytes())
        if not isinstance(whole, dict) or whole.pop("kind", None) != _KIND:
            raise ValueError("it is not a file that `ulpmap cache export` wrote")
        if (found := whole.pop("format")) not in range(1, FORMAT + 1):
            raise ValueError(
                f"it has format {found}, and this ulpmap reads up to {FORMAT}: upgrade ulpmap"
            )
        if (sha256 := whole.pop("sha256")) != _checksum(whole):
            raise ValueError("it is damaged: its checksum does not match")
        bundles = {name: from_json(Bundle, each) for name, each in whole["candidates"].items()}
        local = _LOCAL | {"imported_from": sha256}
        certificates = [from_json(Trial, each | local) for each in whole["certificates"]]
        for certificate in certificates:
            _require_sound(certificate, bundles)
    except OSError as error:
        raise InputError(f"cannot read the cache file {path}: {error.strerror}") from None
    except (json.JSONDecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f"the cache file {path} is damaged, or is not one: {error}") from None
    except (ValueError, InputError) as error:
        raise InputError(f"the cache file {path} cannot be used: {error}") from None
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"the cache file {path} is damaged: {error!r}") from None
    return Contents(certificates, bundles, sha256)


def _untimed(trial: Trial) -> Trial:
    gates = [replace(gate, detail="") if gate.gate == "timing" else gate for gate in trial.gates]
    return replace(trial, gates=gates, samples_ns=[], **_NO_TIMES)


def _require_sound(trial: Trial, bundles: Mapping[str, Bundle]) -> None:
    passed = [(gate.gate, gate.result) for gate in trial.gates] == [(name, PASS) for name in GATES]
    has_evidence = passed and trial.elements > 0 and not trial.violations and not trial.problem
    numbers = [value for value in vars(trial).values() if type(value) is int]
    bits = (trial.worst_bits or 0, trial.worst_golden_bits or 0)
    claims = {
        "candidate": bundles[trial.candidate_id].id == trial.candidate_id,
        "key": Key.of(*trial.key) == trial.key,
        "config": all(isinstance(v, int | float | str) for v in trial.parameters.values()),
        "switches": all(len(both) == 2 for both in json.loads(trial.switches).values()),
        "reads": trial.reads is None or bool(from_json(Reads, json.loads(trial.reads))),
        "verdict": has_evidence if trial.admitted else trial.problem == NUMERICAL,
        "tier": trial.tier in TIERS,
        "numbers": all(0 <= number < 2**63 for number in numbers) and max(bits) < 2**32,
    }
    if unsound := [name for name, holds in claims.items() if not holds]:
        raise ValueError(f"the certificate {trial.trial_id} is wrong in its {unsound[0]}")


def _checksum(content: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True, allow_nan=False).encode()).hexdigest()
