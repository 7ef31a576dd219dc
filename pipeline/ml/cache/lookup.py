"""Looking a key up among certificates: a hit, or a miss that says which part differed."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from ...exceptions import InputError
from ..candidates import environment
from ..candidates.bundle import Bundle, config_text
from ..candidates.candidate import Candidate
from ..gates.trial import NUMERICAL, DeviceId, Trial
from ..ops.cases import CONTIGUOUS, LAYOUTS
from ..ops.key import Key
from ..ops.tolerances import Tolerances
from . import ranking
from .certified_kernel import CertifiedKernel, changes_since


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
    def batch_invariant(self) -> bool:
        """Whether a row's bits did not depend on the other rows."""
        return bool(self.certificate.batch_invariant)

    @property
    def warm_ns(self) -> int | None:
        """The warm time, or None unless the kernel was timed on this device."""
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


def look_up(
    request: Request, by_key: Mapping[Key, Sequence[Trial]], bundles: Mapping[str, Bundle]
) -> Hit | Miss:
    every = by_key.get(request.key)
    if not every:
        return _nearest(request.key, list(by_key))
    trials: Sequence[Trial] = [trial for trial in every if trial.is_current]
    if not trials:
        return Miss(("oracle_version",), _other_version(_outdated_passes(every, request) or every))
    for part, narrow, explain in _filters(request, bundles):
        if not (kept := narrow(trials)):
            if outdated := _outdated_passes(every, request):
                reason = f"{explain(trials)}. Also, {_other_version(outdated)}"
                return Miss((part, "oracle_version"), reason)
            return Miss((part,), explain(trials))
        trials = kept
    return Hit(trials[0], trials[0].is_own(request.here), bundles[trials[0].candidate_id])


_Trials = Sequence[Trial]
#: The miss's part, a function that keeps the trials that fit, and one that explains why none does.
_Filter = tuple[str, Callable[[_Trials], _Trials], Callable[[_Trials], str]]


def _filters(request: Request, bundles: Mapping[str, Bundle]) -> Iterator[_Filter]:
    def by_field(
        part: str, wanted: object, fits: Callable[[Trial], bool], has: Callable[[Trial], object]
    ) -> _Filter:
        def explain(trials: _Trials) -> str:
            cached = " or ".join(sorted({str(has(trial)) for trial in trials}))
            return f"{part} differs: the cache has {cached}, not {wanted}"

        return part, lambda trials: list(filter(fits, trials)), explain

    matrix, here = request.tolerances, request.here
    matrix_id = matrix.id_of(request.key.op_name)
    yield by_field(
        "tolerance", f"{matrix.name} ({matrix_id[:8]})",
        lambda t: t.tolerance_id == matrix_id, lambda t: f"{t.tolerance} ({t.tolerance_id[:8]})",
    )  # fmt: skip
    difference = _Differences(request, bundles)
    yield (
        "candidate",
        lambda trials: [trial for trial in trials if not difference.of(trial)],
        lambda trials: "candidate differs: " + "; ".join(sorted(set(map(difference.of, trials)))),
    )
    yield "verdict", lambda trials: ranking.valid_passes(trials, here), _rejection
    yield by_field("tier", request.tier, lambda t: request.tier in (None, t.tier), lambda t: t.tier)
    layout = request.layout
    yield by_field("layout", layout, lambda t: layout in t.layouts, lambda t: ", ".join(t.layouts))
    if request.batch_invariant:
        yield (
            "batch_invariant",
            lambda trials: [t for t in trials if t.batch_invariant],
            _not_invariant,
        )
    if request.same_device:
        wanted = "{} ({})".format(*here) if here else "any device of this machine"
        yield by_field(
            "device", wanted, lambda t: t.device_id == here, lambda t: f"{t.device} ({t.driver})"
        )


class _Differences:
    """Describes how a trial's candidate differs from what would run here. "" if it does not."""

    def __init__(self, request: Request, bundles: Mapping[str, Bundle]) -> None:
        self._named, self._bundles = request.candidates, bundles
        self._spaces = {
            each.bundle.id: set(map(config_text, each.configs(request.key)))
            for each in self._named or ()
            if not each.setting_conflict(request.key)
        }
        self._library_changes: dict[str, str] = {}

    def of(self, trial: Trial) -> str:
        bundle = self._bundles[trial.candidate_id]
        if self._named is not None and trial.config not in self._spaces.get(bundle.id, ()):
            same_name = [each for each in self._named if each.name == trial.candidate]
            if not same_name:
                return f"{trial.candidate} was not asked for"
            changed = same_name[0].bundle.differences(bundle) or ["configs or settings"]
            return f"{trial.candidate} has changed in its {' and '.join(changed)}"
        if bundle.arrays is None:
            return ""
        if bundle.id not in self._library_changes:
            now = {name: environment.version(name) for name in bundle.libraries}
            self._library_changes[bundle.id] = environment.changes(bundle.libraries, now)
        changes = self._library_changes[bundle.id] or changes_since(trial)
        return changes and f"for {trial.candidate}, {changes}"


def _outdated_passes(trials: _Trials, request: Request) -> list[Trial]:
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


def _other_version(trials: _Trials) -> str:
    last = max(trials, key=lambda trial: (trial.admitted, trial.tried_at))
    current = last.key.declaration.version
    verdict = "admitted" if last.admitted else "rejected"
    age, remedy = (
        ("older", "") if last.oracle_version < current else ("newer", "upgrade ulpmap, or ")
    )
    return (
        f"{last.label} was {verdict} under {last.tolerance} on {last.device}, "
        f"{last.tried_at:%Y-%m-%d}, by {age} gates (oracle_version {last.oracle_version}, and this "
        f"ulpmap has {current}): {remedy}run `ulpmap tune` again"
    )


def _not_invariant(trials: _Trials) -> str:
    return (
        f"no admitted candidate is batch-invariant. In the best, {trials[0].label}, a row's bits "
        f"depend on the other rows"
    )


def _rejection(trials: _Trials) -> str:
    failed = [trial for trial in trials if not trial.admitted]
    last = max(failed, key=lambda trial: (trial.problem == NUMERICAL, trial.tried_at))
    return f"no candidate is admitted. {last.label} was rejected on {last.device}: {last.reason}"


def _nearest(key: Key, known: Sequence[Key]) -> Miss:
    if not known:
        return Miss(("key",), "the cache is empty")

    def differing(other: Key) -> list[str]:
        return [part for part in Key._fields if getattr(other, part) != getattr(key, part)]

    nearest = min(known, key=lambda k: (len(differing(k)), k.op_name != key.op_name, k))
    said = (
        f"{part} differs: the nearest key has {getattr(nearest, part)}, not {getattr(key, part)}"
        for part in differing(nearest)
    )
    return Miss(tuple(differing(nearest)), "; ".join(said))
