"""One key's cases for every config, and their golden outputs, which are computed when needed."""

import functools
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from ...parallel.tasks import cores
from ..candidates.candidate import CandidateConfig, accepts
from ..ops.cases import Case, CaseMaker, Cases
from ..ops.operands import values_of
from ..ops.reference import reference
from . import declaration_checks
from .golden import Allowance, Golden
from .scores import ScoreCache
from .settings import TrialSettings
from .tiers import THEORETICAL, HardwareTier, tier_of

#: Golden outputs are kept for later configs up to this size. The rest are computed again.
_MOST_KEPT_BYTES = 1 << 30
_MOST_AHEAD = 8


class KeptBytes:
    """How much memory the golden outputs of all keys hold."""

    def __init__(self) -> None:
        self._lock, self._bytes = threading.Lock(), 0

    def add(self, count: int) -> bool:
        """Return False, and add nothing, if there is no room."""
        with self._lock:
            has_room = self._bytes + count <= _MOST_KEPT_BYTES
            self._bytes += count * has_room
        return has_room


class CaseSet:
    """Any number of trials may use it at once."""

    def __init__(
        self, settings: TrialSettings, configs: Sequence[CandidateConfig], kept: KeptBytes
    ) -> None:
        self._key, self._kept, self._own_bytes = settings.key, kept, 0
        self._allowance = Allowance.of(settings.key, settings.tolerances)
        self._maker = CaseMaker(settings.key, extremes=settings.tolerances.extremes)
        self._unconstrained = functools.cache(self._maker.cases)
        self._cases = {each.id: self._cases_for(each) for each in configs}
        self.scores: ScoreCache = {}
        self._goldens: dict[int, Future[Golden]] = {}
        self._lock = threading.Lock()
        first = self._cases[configs[0].id]
        self._hardware = HardwareTier.best(settings.key, first.plain, settings.tier)
        #: The hardware that gives the golden outputs, or None at tier 4.
        self.device = self._hardware.device if self._hardware else None
        self.tier = (self.device and tier_of(self.device)) or THEORETICAL
        self._pool = ThreadPoolExecutor(min(cores(), _MOST_AHEAD))
        if settings.key.interface.is_users:
            every = [first.plain, *first.shapes, *first.directed]
            try:
                declaration_checks.require_independence(settings.key, first)
                declaration_checks.require_telling(settings, self.with_goldens(every))
            except BaseException:
                self.close()
                raise

    def cases(self, config: CandidateConfig) -> Cases:
        return self._cases[config.id]

    def _cases_for(self, each: CandidateConfig) -> Cases:
        bundle, values = each.candidate.bundle, each.config.values()
        tiles = tuple(v for v in values if isinstance(v, int)) if self._key.is_range else ()
        if not bundle.size_constraints:
            return self._unconstrained(layouts=tuple(bundle.layouts), tiles=tiles)
        fits = functools.partial(accepts, bundle, self._key, each.config)
        return self._maker.cases(fits, bundle.layouts, tiles)

    def with_goldens(self, cases: Sequence[Case]) -> Iterator[tuple[Case, Golden]]:
        """The next few golden outputs are computed while the caller works on one."""
        ahead = deque[tuple[Case, Future[Golden]]]()
        for case in cases:
            ahead.append((case, self._started(case)))
            if len(ahead) > min(cores(), _MOST_AHEAD):
                earlier, future = ahead.popleft()
                yield earlier, future.result()
        while ahead:
            earlier, future = ahead.popleft()
            yield earlier, future.result()

    def _started(self, case: Case) -> Future[Golden]:
        # Cases that differ only in their layout or their copies have the same operands.
        with self._lock:
            if id(case.operands) not in self._goldens:
                self._goldens[id(case.operands)] = self._pool.submit(self._golden, case)
            return self._goldens[id(case.operands)]

    def _golden(self, case: Case) -> Golden:
        values = values_of(self._key, case.operands)
        right = reference(self._key, values, is_exact=case.is_exact, is_random=case.is_random)
        declaration_checks.require_shape(self._key, case, right)
        hardware = self._hardware.output(case) if self._hardware else None
        golden = Golden.of(self._allowance, right, hardware)
        with self._lock:
            if self._kept.add(golden.nbytes):
                self._own_bytes += golden.nbytes
            else:
                del self._goldens[id(case.operands)]
        return golden

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
        self._kept.add(-self._own_bytes)
        if self._hardware:
            self._hardware.close()
