"""Taking one config through the six gates. They go on after a wrong number, but not a crash."""

import json
import socket
import statistics
import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

import numpy as np

from ...exceptions import InputError
from ...lanes.identity import content_id
from ..candidates.bundle import Bundle, Config, config_text
from ..candidates.candidate import Candidate, CandidateConfig
from ..candidates.description import read_candidate
from ..candidates.runners.contract import Outcome
from ..candidates.worker import LIMIT, CandidateError, Worker
from ..ops.cases import Case, Cases
from ..ops.copies import Copies, copied, for_each_block
from ..ops.interface import OUT
from ..ops.key import Key
from ..ops.sizes import Sizes
from ..ops.tolerances import PRACTICAL, Tolerances, load_tolerances
from .case_set import CaseSet
from .device_limits import limit_behind
from .golden import Allowance, Golden
from .scores import Scores
from .settings import TrialSettings, duration_text
from .trial import (
    FAIL,
    GATES,
    LATENCY,
    NOT_RUN,
    NUMERICAL,
    PASS,
    PRACTICAL_ADMITS,
    Bucket,
    Gate,
    Trial,
)

_REPLAYS = 3


class DeviceLock:
    """Any number of workers may build and check on a device, but timing is exclusive."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._working = self._timing = 0
        self._timer = threading.Lock()

    @contextmanager
    def shared(self) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: not self._timing)
            self._working += 1
        try:
            yield
        finally:
            with self._changed:
                self._working -= 1
                self._changed.notify_all()

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        with self._changed:
            self._timing += 1
            self._changed.wait_for(lambda: not self._working)
        try:
            with self._timer:
                yield
        finally:
            with self._changed:
                self._timing -= 1
                self._changed.notify_all()


class _GateFailed(Exception):
    """Its arguments are the `problem` and a description."""


@dataclass
class TrialRun:
    """Each gate is a method that returns its evidence, or raises `_GateFailed`."""

    _candidate: Candidate
    _config: Config
    _settings: TrialSettings
    #: Starts to make the key's cases, unless another trial has.
    _start_cases: Callable[[], Future[CaseSet]]
    _worker: Worker

    def __post_init__(self) -> None:
        self._gates = {name: Gate(name, NOT_RUN, "") for name in GATES}
        self._problems: list[tuple[str, str]] = []
        self._measured: dict[str, Any] = {"switches": "{}"}
        self._current_case = ""
        #: Outputs may be large, so only the plain case's is kept.
        self._first: Outcome | None = None
        self._memory_faults: dict[Case, str | None] = {}
        #: For each failing case, the device limit that explains it, or None if none does.
        self._limits: dict[Case, str | None] = {}
        self._has_memory_fault = False

    def run(self, lock: DeviceLock) -> Trial:
        with suppress(CandidateError):
            with lock.shared():
                self._start_cases()
                self._build()
                for gate in (self.oracle, self.layout, self.shapes, self.replay):
                    self._run_gate(gate)
            with lock.exclusive():
                self._run_gate(self.timing)
            self._run_gate(self.cache_key)
        if self._has_memory_fault:
            self._worker.restart()  # The candidate may have written beyond the guards.
        return self._record()

    def _build(self) -> None:
        try:
            source = self._settings.key, self._candidate.bundle, self._config
            self._measured["build_ns"] = self._worker.build(*source)
        except CandidateError as error:
            self._problems.append((error.problem, f"build: {error}"))
            raise

    def _run_gate(self, gate: Callable[[], str]) -> None:
        name = gate.__name__
        try:
            self._gates[name] = Gate(name, PASS, gate())
        except _GateFailed as failed:
            self._fail(name, *failed.args)
        except CandidateError as error:
            at_fault = "timing" if error.problem == "timeout" else name
            self._fail(at_fault, error.problem, f"{self._current_case}: {error}")
            raise

    def oracle(self) -> str:
        cases = self._cases
        left_out = f", and {cases.left_out} extreme ones left out" if cases.left_out else ""
        judged = [cases.plain, *cases.directed]
        kinds = len({case.name for case in judged})
        return f"{kinds} kinds of input{left_out}; {self._judge(judged)}"

    def layout(self) -> str:
        claimed = self._candidate.bundle.layouts
        cases = [case for layout in claimed for case in self._cases.layouts[layout]]
        return f"{', '.join(claimed)}; {self._judge(cases)}"

    def shapes(self) -> str:
        cases = [self._cases.plain, *self._cases.shapes]
        tried, key = self._tried_sizes, self._settings.key
        listed = [str(sizes) for sizes in tried if not (key.is_range and key.contains(sizes))]
        listed[:0] = [f"{len(tried) - len(listed)} shapes in the range"] * key.is_range
        return f"{', '.join(listed)}; {self._judge(cases)}"

    def replay(self) -> str:
        assert self._first
        plain, first = self._cases.plain, self._first.out
        problem = LIMIT if self._limits.get(plain) else NUMERICAL
        for number in range(2, _REPLAYS + 2):
            again, _, memory_fault = self._run_case(plain)
            if memory_fault:
                raise _GateFailed(problem, f"in run {number}, {memory_fault}")
            if (differs := again != first).any():
                at = tuple(map(int, np.unravel_index(differs.argmax(), first.shape)))
                raise _GateFailed(
                    problem,
                    f"{differs.sum():,} elements changed in run {number}: "
                    f"out{list(at)} was {first[at]:#x}, then {again[at]:#x}",
                )
        evidence = f"the same bits in {_REPLAYS + 1} runs"
        # If the config is rejected already, no look-up needs the next test.
        if self._problems or not self._cases.regroupings:
            return evidence
        is_invariant = self._measured["batch_invariant"] = self._is_batch_invariant()
        if self._has_memory_fault:
            raise _GateFailed(NUMERICAL, "with the rows regrouped, there was a stray write")
        return f"{evidence}; {'' if is_invariant else 'not '}batch-invariant"

    def timing(self) -> str:
        assert self._first
        plain, buckets = self._cases.plain, self._cases.buckets
        medians, budget = {}, self._settings.latency_budget_ns
        for case in (*(each for each in buckets.values() if each is not plain), plain):
            self._current_case = str(case)
            samples = self._worker.time(case)
            medians[case] = round(statistics.median(samples))
        cold, warm = self._first.elapsed_ns, medians[plain]
        self._measured |= {"cold_ns": cold, "warm_ns": warm, "samples_ns": samples}
        times = f"cold {duration_text(cold)}, warm {duration_text(warm)}"
        if buckets:
            timed = [Bucket(last, c.sizes.shape, medians[c]) for last, c in buckets.items()]
            self._measured["buckets"] = timed
            listed = (f"{duration_text(medians[c])} at {c.sizes.shape}" for c in buckets.values())
            times = f"cold {duration_text(cold)}, warm {', '.join(listed)}"
        if min(medians.values()) <= 0:
            raise _GateFailed("error", f"{times}: the clock did not advance")
        if budget is not None and max(medians.values()) > budget:
            raise _GateFailed(LATENCY, f"{times}, over the budget of {duration_text(budget)}")
        return f"{times} (the median of {len(samples)})"

    def cache_key(self) -> str:
        clock, switches, untracked = self._worker.conditions()
        self._measured |= {"clock": clock, "switches": json.dumps(switches, sort_keys=True)}
        candidate, key = self._candidate, self._settings.key
        faults = [candidate.setting_conflict(key), *untracked, _identity_fault(candidate, key)]
        if any(faults):
            raise _GateFailed("identity", "; ".join(filter(None, faults)))
        return f"{key} is cached as candidate {candidate.bundle.id}"

    def _record(self) -> Trial:
        settings, golden, candidate = self._settings, self._case_set, self._candidate
        key, device = settings.key, settings.device
        admitted = all(gate.result == PASS for gate in self._gates.values())
        totals, op = self._scores.totals(), key.interface
        # A wrong number counts even if a crash kept its gate from finishing.
        at_fault = self._scores.totals([case for case, limit in self._limits.items() if not limit])
        wrong = [(NUMERICAL, at_fault["worst"])] if at_fault["violations"] else []
        problems = [*self._problems, *wrong]
        problem, reason = min(problems, key=lambda p: p[0] != NUMERICAL, default=(None, None))
        if problem in (NUMERICAL, LIMIT) and self._would_practical_admit():
            reason = f"{reason}. {PRACTICAL_ADMITS}"
        return Trial(
            trial_id=content_id(uuid.uuid4().hex), **key._asdict(),
            candidate=candidate.name, candidate_id=candidate.bundle.id,
            config=config_text(self._config), device=device.name, driver=device.driver,
            host=socket.gethostname(), tried_at=datetime.now(UTC),
            tolerance=settings.tolerances.name, tolerance_id=settings.tolerances.id_of(op),
            oracle_version=key.declaration.version, tier=golden.tier,
            oracle_device=golden.device.name if golden.device else None,
            admitted=admitted, problem=problem, reason=reason, gates=list(self._gates.values()),
            layouts=candidate.bundle.layouts,
            shapes=list(map(str, self._tried_sizes)), op_interface=op.text if op.is_users else None,
            timeout_s=settings.timeout_s, latency_budget_ns=settings.latency_budget_ns,
            **totals, **self._measured,
        )  # fmt: skip

    def _fail(self, gate: str, problem: str, detail: str) -> None:
        self._gates[gate] = Gate(gate, FAIL, detail)
        self._problems.append((problem, f"{gate}: {detail}"))

    @cached_property
    def _case_set(self) -> CaseSet:
        return self._start_cases().result()

    @cached_property
    def _cases(self) -> Cases:
        return self._case_set.cases(CandidateConfig(self._candidate, self._config))

    @property
    def _tried_sizes(self) -> list[Sizes]:
        return list(dict.fromkeys(c.sizes for c in (self._cases.plain, *self._cases.shapes)))

    @cached_property
    def _scores(self) -> Scores:
        return self._scores_under(self._settings.tolerances)

    @cached_property
    def _practical_scores(self) -> Scores | None:
        """Only a trial under `strict` has them, since it runs all of `practical`'s cases."""
        is_strict = self._settings.tolerances.is_strict_for(self._settings.key.interface)
        return self._scores_under(load_tolerances(PRACTICAL)) if is_strict else None

    def _scores_under(self, matrix: Tolerances) -> Scores:
        key = self._settings.key
        return Scores(key, Allowance.of(key, matrix), self._case_set.scores)

    def _run_case(self, case: Case) -> Outcome:
        self._current_case = str(case)
        outcome = self._worker.run(case)
        self._has_memory_fault |= bool(outcome.memory_fault)
        return outcome

    def _judge(self, cases: Sequence[Case]) -> str:
        new = [case for case in dict.fromkeys(cases) if case not in self._memory_faults]
        for case, golden in self._case_set.with_goldens(new):
            outcome = self._run_case(case)
            self._first, self._memory_faults[case] = self._first or outcome, outcome.memory_fault
            comparison = self._scores.add(case, outcome.out, golden)
            if comparison.violations:  # Do this now, since a later case may crash the worker.
                self._find_device_limit(case, (outcome, golden))
            # An element that `strict` allows is allowed by `practical` too.
            needs_a_look = comparison.violations or comparison.masked_as or case.is_random
            if self._practical_scores and needs_a_look and not case.is_extreme:
                self._practical_scores.add(case, outcome.out, golden)
        if not (failure := self._failure(cases)):
            return self._scores.evidence(cases)
        for case in cases:
            self._find_device_limit(case)
        limited = [case for case in cases if self._limits[case]]
        if not limited:
            raise _GateFailed(NUMERICAL, failure)
        if own_fault := self._failure([case for case in cases if case not in limited]):
            raise _GateFailed(NUMERICAL, own_fault)
        raise _GateFailed(LIMIT, f"{self._limits[limited[0]]}: {failure}")

    def _failure(self, cases: Sequence[Case]) -> str | None:
        for case in cases:
            if memory_fault := self._memory_faults[case]:
                return f"{case}: {memory_fault}"
        return self._scores.failure(cases)

    def _find_device_limit(self, case: Case, wrong: tuple[Outcome, Golden] | None = None) -> None:
        if case in self._limits:
            return
        limit = None
        if not self._candidate.bundle.arrays:
            self._current_case = str(case)
            limit = limit_behind(case, wrong, self._settings, self._worker)
        self._limits[case] = limit

    def _is_batch_invariant(self) -> bool:
        """Whether each row gave the same bits, whichever other rows were in the call."""
        regroupings, axes = self._cases.regroupings, self._settings.key.axes_of(OUT)
        source = self._run_case(regroupings[0].source).out

        def is_the_same(case: Case, rows: Copies) -> bool:
            out = self._run_case(case).out
            return all(
                for_each_block(
                    lambda block: (out[block] == copied(source, axes, rows, block)).all(), out.shape
                )
            )

        return all(is_the_same(case, rows) for case, _, rows in regroupings)

    def _would_practical_admit(self) -> bool:
        others = [self._gates[name].result for name in ("timing", "replay", "cache_key")]
        scores = self._practical_scores
        if not scores or set(others) != {PASS} or self._has_memory_fault:
            return False
        return scores.failure(list(scores.compared)) is None


def _identity_fault(candidate: Candidate, key: Key) -> str | None:
    """Why the stored entry would not lead back to this candidate and key, or None if it would."""
    if key.respelt() != key or Bundle.from_text(candidate.bundle.text) != candidate.bundle:
        return "the cache entry does not read back as it was written"
    try:
        changed = read_candidate(candidate.path).bundle.differences(candidate.bundle)
    except InputError as error:
        return str(error)
    return f"its {' and '.join(changed)} changed while it was judged" if changed else None
