"""The file that `cache export` writes: JSON, with every candidate's source and a checksum."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from ...exceptions import InputError
from ..candidates.bundle import Bundle
from ..candidates.reads import Reads
from ..gates.tiers import TIERS
from ..gates.trial import GATES, NUMERICAL, PASS, Bucket, Trial
from . import ranking

#: Format 2 added fields to certificates and candidates. In format 1 they take their defaults.
FORMAT = 2

_KIND = "ulpmap autotune cache"
_NO_TIMES: dict[str, Any] = dict.fromkeys(("build_ns", "cold_ns", "warm_ns", "clock"))
#: The fields of a trial that a file leaves out.
_LOCAL: dict[str, Any] = {**_NO_TIMES, "samples_ns": [], "imported_from": None}


class Contents(msgspec.Struct, frozen=True):
    #: Passes, each with its `rank` on its own device, and numerical rejections.
    certificates: list[Trial]
    bundles: dict[str, Bundle] = msgspec.field(name="candidates")
    sha256: str


@dataclass(frozen=True)
class CacheSummary:
    """What a cache file holds."""

    keys: int
    passes: int
    #: Numerical rejections, which override passes from other devices.
    rejections: int
    #: For an import: how many of the certificates the warehouse lacked.
    new: int | None = None


def summary(certificates: list[Trial], new: int | None = None) -> CacheSummary:
    keys, passes = {t.key for t in certificates}, sum(t.admitted for t in certificates)
    return CacheSummary(len(keys), passes, len(certificates) - passes, new)


def exportable(trials: Iterable[Trial]) -> list[Trial]:
    """The trials that count on other devices, with ranks in place of their times."""
    chosen = []
    groups = ranking.grouped(ranking.without_copies(trials), lambda t: (t.key, t.tolerance_id))
    for group in groups.values():
        chosen += [trial for trial in group if trial.problem == NUMERICAL]
        histories = ranking.grouped(group, lambda trial: (trial.config_id, trial.reads))
        passes = (t for history in histories.values() for t in ranking.latest_passes(history))
        for device, its in ranking.grouped(passes, lambda trial: trial.device_id).items():
            failed = {c for c, history in histories.items() if ranking.rejection(history, device)}
            its.sort(key=lambda t: ((t.config_id, t.reads) in failed, *ranking.order_on_device(t)))
            chosen += [_ranked(trial, rank, its) for rank, trial in enumerate(its, 1)]
    return list(map(_untimed, chosen))


def _ranked(trial: Trial, rank: int, in_order: list[Trial]) -> Trial:
    """Give the trial its place among a device's passes, and likewise each of its buckets."""

    def rank_in(bucket: Bucket) -> int:
        there = sorted(in_order, key=lambda t: ranking.order_on_device(t.in_bucket(bucket.last)))
        return there.index(trial) + 1

    buckets = trial.buckets and [replace(each, rank=rank_in(each)) for each in trial.buckets]
    return replace(trial, rank=rank, buckets=buckets)


def encoded(certificates: Iterable[Trial], bundles: Mapping[str, Bundle]) -> bytes:
    listed = sorted(certificates, key=lambda t: (t.key, t.tolerance_id, t.rank or 0, t.trial_id))
    candidates = {t.candidate_id: msgspec.to_builtins(bundles[t.candidate_id]) for t in listed}
    content = {"certificates": list(map(_as_json, listed)), "candidates": candidates}
    whole = {"kind": _KIND, "format": FORMAT, "sha256": _checksum(content), **content}
    return (json.dumps(whole, indent=1) + "\n").encode()


def read(path: Path) -> Contents:
    """Read and check the whole file, or raise InputError. No code in the file is run."""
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
        local = _LOCAL | {"imported_from": sha256}
        whole |= {"sha256": sha256, "certificates": [t | local for t in whole["certificates"]]}
        contents = msgspec.convert(whole, Contents)
        for certificate in contents.certificates:
            _require_consistent(certificate, contents.bundles)
    except OSError as error:
        raise InputError(f"cannot read the cache file {path}: {error.strerror}") from None
    except (json.JSONDecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f"the cache file {path} is damaged, or is not one: {error}") from None
    except (ValueError, InputError) as error:
        raise InputError(f"the cache file {path} cannot be used: {error}") from None
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"the cache file {path} is damaged: {error!r}") from None
    return contents


def _as_json(trial: Trial) -> dict[str, Any]:
    fields = msgspec.to_builtins(trial) | {"tried_at": trial.tried_at.isoformat()}
    return {name: value for name, value in fields.items() if name not in _LOCAL}


def _untimed(trial: Trial) -> Trial:
    gates = [replace(gate, detail="") if gate.gate == "timing" else gate for gate in trial.gates]
    buckets = trial.buckets and [replace(bucket, warm_ns=None) for bucket in trial.buckets]
    return replace(trial, gates=gates, samples_ns=[], buckets=buckets, **_NO_TIMES)


def _require_consistent(trial: Trial, bundles: Mapping[str, Bundle]) -> None:
    passed = [(gate.gate, gate.result) for gate in trial.gates] == [(name, PASS) for name in GATES]
    has_evidence = passed and trial.elements > 0 and not trial.violations and not trial.problem
    claims = {
        "candidate": bundles[trial.candidate_id].id == trial.candidate_id,
        "key": trial.key.respelt() == trial.key,
        "config": all(isinstance(v, int | float | str) for v in trial.parameters.values()),
        "switches": all(len(both) == 2 for both in json.loads(trial.switches).values()),
        "reads": trial.reads is None or bool(Reads.from_text(trial.reads)),
        "verdict": has_evidence if trial.admitted else trial.problem == NUMERICAL,
        "tier": trial.tier in TIERS,
    }
    if broken := [name for name, holds in claims.items() if not holds]:
        raise ValueError(f"the certificate {trial.trial_id} is wrong in its {broken[0]}")


def _checksum(content: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True, allow_nan=False).encode()).hexdigest()
