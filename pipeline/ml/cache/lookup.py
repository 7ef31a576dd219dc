"""Looking a key up among certificates: a hit, or a miss that says which part differed."""

import functools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from ...exceptions import InputError
from ..candidates import environment
from ..candidates.bundle import Bundle, config_text
from ..candidates.candidate import Candidate, accepts
from ..gates.trial import NUMERICAL, DeviceId, Trial
from ..ops import ranges
from ..ops.cases import CONTIGUOUS, LAYOUTS
from ..ops.key import Key
from ..ops.op_choice import NamedOp, UnknownDefinition, file_and_call, find_op
from ..ops.spelling import ChosenOp, Shape, shape_ranges
from ..ops.tolerances import Tolerances
from . import cache_file, ranking
from .certified_kernel import CertifiedKernel
from .changes import changes_since

# A server may see any number of shapes.
_MOST_ANSWERS = 1 << 16


@dataclass(frozen=True)
class Request:
    key: Key
    tolerances: Tolerances
    layout: str = CONTIGUOUS
    tier: int | None = None
    #: Accept only these candidates, as their files are now. None accepts any in the cache.
    candidates: Sequence[Candidate] | None = None
    here: DeviceId | None = None
    same_device: bool = False
    batch_invariant: bool = False

    def __post_init__(self) -> None:
        if self.layout not in LAYOUTS:
            raise InputError(f"expected the layout {', '.join(LAYOUTS)}; found {self.layout!r}")


@dataclass(frozen=True)
class Hit:
    #: The trial that admitted the kernel. It says where, when, and at which tier.
    certificate: Trial
    timed_here: bool
    bundle: Bundle = field(repr=False)

    @property
    def candidate(self) -> str:
        return self.certificate.candidate

    @property
    def config(self) -> dict[str, Any]:
        return self.certificate.parameters

    @property
    def range(self) -> str | None:
        """The range of shapes that the certificate is for, or None if it is for one shape."""
        return self.certificate.shape if self.certificate.key.is_range else None

    @property
    def batch_invariant(self) -> bool:
        """Whether a row's bits did not depend on the other rows."""
        return bool(self.certificate.batch_invariant)

    @property
    def warm_ns(self) -> int | None:
        """The warm time, or None unless it was timed on this device. A range gives its bucket's."""
        return self.certificate.warm_ns if self.timed_here else None

    @property
    def files(self) -> dict[str, str]:
        """The source, by file name."""
        return {file[0]: file[1] for file in self.bundle.files}

    def load(self, device: str | None = None) -> CertifiedKernel:
        """Build the kernel in this process. No earlier step runs code from the cache."""
        return CertifiedKernel(self.certificate, self.bundle, device)


@dataclass(frozen=True)
class Miss:
    """A look-up that found nothing. It is false in a condition."""

    #: Which parts differed: any of the key's six; or `key`, if nothing is cached at all; or one of
    #: `oracle_version`, `tolerance`, `candidate`, `verdict`, `tier`, `layout`, `batch_invariant`
    #: and `device`.
    parts: tuple[str, ...]
    reason: str

    def __bool__(self) -> Literal[False]:
        return False

    def load(self, device: str | None = None) -> CertifiedKernel:
        raise InputError(f"the cache has no such kernel: {self.reason}")


class _Remembered(NamedTuple):
    answer: Hit | Miss
    #: The certificates of the key's callables, and what had changed for each at that time.
    watched: list[Trial]
    changes: list[str]


@dataclass(eq=False, repr=False)
class Cache:
    """An exported cache in memory. It remembers each answer until what a callable reads changes."""

    _contents: cache_file.Contents
    _tolerances: Tolerances
    _tier: int | None
    _here: DeviceId | None
    _same_device: bool
    _batch_invariant: bool

    def __post_init__(self) -> None:
        self._by_key = ranking.grouped(self._contents.certificates, lambda trial: trial.key)
        self._bundles = self._contents.bundles
        self._answers: dict[object, _Remembered] = {}

    def keys(self) -> list[Key]:
        return sorted(self._by_key)

    def lookup(
        self,
        backend: str,
        op: NamedOp,
        dtype: object,
        shape: Shape,
        batch: int = 1,
        quant: str = "none",
        layout: str = CONTIGUOUS,
        batch_invariant: bool = False,
    ) -> Hit | Miss:
        asked = op if isinstance(op, str) else find_op(op, ()).spelling
        question = backend, asked, dtype, shape, batch, quant, layout, batch_invariant
        try:
            answer, watched, changes = self._answers[question]
        except KeyError:
            pass
        except TypeError:
            if not isinstance(shape, list | np.ndarray):
                raise
            return self.lookup(backend, op, dtype, tuple(shape), *question[4:])
        else:
            if not watched or list(map(changes_since, watched)) == changes:
                return answer
        if isinstance(chosen := op_among(op, self._by_key), Miss):
            return chosen
        key = Key.of(backend, chosen, dtype, shape, batch, quant)
        request = Request(
            key, self._tolerances, layout, self._tier, None, self._here, self._same_device,
            batch_invariant or self._batch_invariant,
        )  # fmt: skip
        if len(self._answers) >= _MOST_ANSWERS:
            self._answers.clear()
        related = (t for k, its in self._by_key.items() if k.op == key.op for t in its)
        callables = (t for t in related if self._bundles[t.candidate_id].arrays)
        watched = list({(t.candidate_id, t.reads, t.switches): t for t in callables}.values())
        changes = list(map(changes_since, watched))
        answer = look_up(request, self._by_key, self._bundles)
        if not (isinstance(op, str) and file_and_call(op)[0]):  # A file may change.
            self._answers[question] = _Remembered(answer, watched, changes)
        return answer


def op_among(op: NamedOp, keys: Iterable[Key]) -> ChosenOp | Miss:
    """Find a shipped op, or a user's op among the keys, without running its definition."""
    try:
        return find_op(op, (key.interface for key in keys if "@" in key.op))
    except UnknownDefinition as unknown:
        return Miss(("op",), unknown.reason)


def look_up(
    request: Request, by_key: Mapping[Key, Sequence[Trial]], bundles: Mapping[str, Bundle]
) -> Hit | Miss:
    """A certificate for the key itself comes first, and then one for a range that holds it."""
    key, misses = request.key, []
    related = [t for k, its in by_key.items() if k._replace(shape=key.shape) == key for t in its]
    own = [trial for trial in related if trial.shape == key.shape]
    covering = (each for each in by_key if each == key or (each.is_range and each.covers(key)))
    for certified in sorted(covering, key=lambda k: (math.prod(map(len, k.ranges.values())), k)):
        trials = list(by_key[certified])
        if certified != key:
            trials = [t for t in trials if _applies(t, key, own, request.here, bundles)]
            trials = [
                t.in_bucket(key.sizes[ranges.ranged_dimensions(certified)[0]]) for t in trials
            ]
        if not trials:
            why = f"no candidate that was tried for {certified.shape} may be used at {key.shape}"
            misses.append(Miss(("shape",), f"shape differs: {why}"))
            continue
        answer = _answer(trials + ranking.wrong_inside(certified, related), request, bundles)
        if isinstance(answer, Hit):
            return answer
        misses.append(answer)
    return misses[0] if misses else _nearest(key, list(by_key))


def _applies(
    trial: Trial,
    key: Key,
    own: Sequence[Trial],
    here: DeviceId | None,
    bundles: Mapping[str, Bundle],
) -> bool:
    """Whether a range's trial says anything of a key in it. A failure at that key overrides it."""
    history = [
        t for t in own if (t.config_id, t.tolerance_id) == (trial.config_id, trial.tolerance_id)
    ]
    fits = functools.partial(accepts, bundles[trial.candidate_id], key, trial.parameters)
    is_failed = ranking.rejection(ranking.without_copies(t for t in history if t.is_current), here)
    return bool(ranges.ends(key, fits)) and not is_failed


def _answer(every: Sequence[Trial], request: Request, bundles: Mapping[str, Bundle]) -> Hit | Miss:
    current = [trial for trial in every if trial.is_current]
    if not current:
        return Miss(("oracle_version",), _other_version(_outdated_passes(every, request) or every))
    answer = _best(current, request, bundles)
    if isinstance(answer, Miss) and (outdated := _outdated_passes(every, request)):
        reason = f"{answer.reason}. Also, {_other_version(outdated)}"
        return Miss((*answer.parts, "oracle_version"), reason)
    return answer


def _best(trials: Sequence[Trial], request: Request, bundles: Mapping[str, Bundle]) -> Hit | Miss:
    """Narrow the trials by each part of the request. The first part that leaves none is a miss."""
    matrix, here = request.tolerances, request.here
    matrix_id = matrix.id_of(request.key.interface)
    if not (same_limits := [t for t in trials if t.tolerance_id == matrix_id]):
        cached = (f"{t.tolerance} ({t.tolerance_id[:8]})" for t in trials)
        return _differs("tolerance", cached, f"{matrix.name} ({matrix_id[:8]})")
    changes = list(_candidate_changes(same_limits, request, bundles))
    if not (same_code := [t for t, change in zip(same_limits, changes, strict=True) if not change]):
        return Miss(("candidate",), "candidate differs: " + "; ".join(sorted(set(changes))))
    if not (passes := ranking.valid_passes(same_code, here)):
        return Miss(("verdict",), _rejection(same_code))
    if not (at_tier := [t for t in passes if request.tier in (None, t.tier)]):
        return _differs("tier", (str(t.tier) for t in passes), request.tier)
    if not (laid_out := [t for t in at_tier if request.layout in t.layouts]):
        return _differs("layout", (", ".join(t.layouts) for t in at_tier), request.layout)
    if not (invariant := [t for t in laid_out if t.batch_invariant or not request.batch_invariant]):
        why = f"In the best, {laid_out[0].label}, a row's bits depend on the other rows"
        return Miss(("batch_invariant",), f"no admitted candidate is batch-invariant. {why}")
    if not (usable := [t for t in invariant if t.device_id == here or not request.same_device]):
        wanted = "{} ({})".format(*here) if here else "any device of this machine"
        return _differs("device", (f"{t.device} ({t.driver})" for t in invariant), wanted)
    return Hit(usable[0], usable[0].is_own(here), bundles[usable[0].candidate_id])


def _differs(part: str, cached: Iterable[str], wanted: object) -> Miss:
    listed = " or ".join(sorted(set(cached)))
    return Miss((part,), f"{part} differs: the cache has {listed}, not {wanted}")


def _candidate_changes(
    trials: Sequence[Trial], request: Request, bundles: Mapping[str, Bundle]
) -> Iterator[str]:
    """For each trial, how its candidate differs from what would run here. "" if it does not."""
    named, version = request.candidates, functools.cache(environment.version)
    configs = {
        each.bundle.id: set(map(config_text, each.configs(request.key)))
        for each in named or ()
        if not each.setting_conflict(request.key)
    }
    for trial in trials:
        bundle, name = bundles[trial.candidate_id], trial.candidate
        if named is None or trial.config in configs.get(bundle.id, ()):
            now = {library: version(library) for library in bundle.libraries}
            changes = environment.changes(bundle.libraries, now) or changes_since(trial)
            yield changes and f"for {name}, {changes}"
        elif same_name := [each for each in named if each.name == name]:
            changed = same_name[0].bundle.differences(bundle) or ["configs or settings"]
            yield f"{name} has changed in its {' and '.join(changed)}"
        else:
            yield f"{name} was not asked for"


def _outdated_passes(trials: Sequence[Trial], request: Request) -> list[Trial]:
    """The matching passes whose candidates were judged only under another version of the op."""
    named = None if request.candidates is None else {each.name for each in request.candidates}
    asked = [
        trial
        for trial in trials
        if trial.tolerance == request.tolerances.name
        and (named is None or trial.candidate in named)
    ]
    tried = {trial.candidate for trial in asked if trial.is_current}
    return [trial for trial in asked if trial.admitted and trial.candidate not in tried]


def _other_version(trials: Sequence[Trial]) -> str:
    last = max(trials, key=lambda trial: (trial.admitted, trial.tried_at))
    current = last.current_version or 0
    verdict = "admitted" if last.admitted else "rejected"
    age = "older" if last.oracle_version < current else "newer"
    remedy = "" if age == "older" else "upgrade ulpmap, or "
    return (
        f"{last.label} was {verdict} under {last.tolerance} on {last.device}, "
        f"{last.tried_at:%Y-%m-%d}, by {age} gates (oracle_version {last.oracle_version}, and this "
        f"ulpmap has {current}): {remedy}run `ulpmap tune` again"
    )


def _rejection(trials: Sequence[Trial]) -> str:
    failed = [trial for trial in trials if not trial.admitted]
    last = max(failed, key=lambda trial: (trial.problem == NUMERICAL, trial.tried_at))
    return f"no candidate is admitted. {last.label} was rejected on {last.device}: {last.reason}"


def _nearest(key: Key, known: Sequence[Key]) -> Miss:
    if not known:
        return Miss(("key",), "the cache is empty")

    def differing(other: Key) -> list[str]:
        parts = [part for part in Key._fields if getattr(other, part) != getattr(key, part)]
        pairs = zip(shape_ranges(key.shape), shape_ranges(other.shape), strict=False)
        is_inside = other.is_range and all(a[0] in b and a[-1] in b for a, b in pairs)
        return [part for part in parts if part != "shape" or not is_inside or len(parts) == 1]

    nearest = min(known, key=lambda k: (len(differing(k)), k.op_name != key.op_name, k))
    said = (
        f"{part} differs: the nearest key has {getattr(nearest, part)}, not {getattr(key, part)}"
        for part in differing(nearest)
    )
    return Miss(tuple(differing(nearest)), "; ".join(said))
