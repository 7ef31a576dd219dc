"""Taking one config through the six gates. A wrong number stops no later gate; a crash does."""

import json
import socket
import statistics
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

import numpy as np

from ...exceptions import InputError
from ...lanes.identity import content_id
from .. import ops
from ..candidates.bundle import Bundle, Config, config_text
from ..candidates.candidate import Candidate
from ..candidates.description import read_candidate
from ..candidates.runners.contract import Outcome
from ..candidates.worker import LIMIT, Mishap, Worker
from ..ops.cases import Case, Cases
from ..ops.key import Key
from ..ops.tolerances import PRACTICAL, STRICT, Tolerances, load_tolerances
from .device_limits import limit_behind
from .device_lock import Turns
from .durations import duration_text
from .golden import Allowance
from .scores import Scores
from .settings import Course, Terms
from .trial import FAIL, GATES, LATENCY, NOT_RUN, NUMERICAL, PASS, PRACTICAL_ADMITS, Gate, Trial

_REPLAYS = 3


def try_out(
    candidate: Candidate,
    config: Config,
    terms: Terms,
    course: Callable[[], Course],
    worker: Worker,
    turns: Turns,
) -> Trial:
    """`course` may still be in the making, so it is not asked for until the build is done."""
    attempt = _Attempt(candidate, config, terms, course, worker)
    with suppress(Mishap):
        with turns.together():
            attempt.build()
            for gate in (attempt.oracle, attempt.layout, attempt.shapes, attempt.replay):
                attempt.take(gate)
        with turns.alone():
            attempt.take(attempt.timing)
        attempt.take(attempt.cache_key)
    if attempt.has_trespassed:
        worker.restart()  # It may have written further than the guards.
    return attempt.record()


class _Failed(Exception):
    """With the problem and its detail."""


class _Attempt:
    """Each gate is a method that returns its evidence, or raises `_Failed`."""

    def __init__(
        self,
        candidate: Candidate,
        config: Config,
        terms: Terms,
        course: Callable[[], Course],
        worker: Worker,
    ) -> None:
        self._candidate, self._config, self._terms = candidate, config, terms
        self._course, self._worker = course, worker
        self._gates = {name: Gate(name, NOT_RUN, "") for name in GATES}
        self._problems: list[tuple[str, str]] = []
        self._measured: dict[str, Any] = {"switches": "{}"}
        self._doing = ""
        self._outcomes: dict[Case, Outcome] = {}
        #: For each suspect case, the limit of the device that spoilt it, or None if none did.
        self._limits: dict[Case, str | None] = {}
        self.has_trespassed = False

    def build(self) -> None:
        try:
            self._measured["build_ns"] = self._worker.build(self._candidate.bundle, self._config)
        except Mishap as mishap:
            self._problems.append((mishap.problem, f"build: {mishap}"))
            raise

    def take(self, gate: Callable[[], str]) -> None:
        name = gate.__name__
        try:
            self._gates[name] = Gate(name, PASS, gate())
        except _Failed as failed:
            self._fail(name, *failed.args)
        except Mishap as mishap:
            blamed = "timing" if mishap.problem == "timeout" else name
            self._fail(blamed, mishap.problem, f"{self._doing}: {mishap}")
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
        return f"{', '.join(str(case.sizes) for case in cases)}; {self._judge(cases)}"

    def replay(self) -> str:
        plain = self._cases.plain
        first = self._outcomes[plain].out
        problem = LIMIT if self._limits.get(plain) else NUMERICAL
        for turn in range(2, _REPLAYS + 2):
            again, _, trespass = self._run(plain)
            if trespass:
                raise _Failed(problem, f"in run {turn}, {trespass}")
            if differing := np.argwhere(again != first).tolist():
                at = tuple(differing[0])
                raise _Failed(
                    problem,
                    f"{len(differing):,} elements changed in run {turn}: "
                    f"out{differing[0]} was {first[at]:#x}, then {again[at]:#x}",
                )
        evidence = f"the same bits in {_REPLAYS + 1} runs"
        if self._problems:  # It is rejected already, and no look-up will ask.
            return evidence
        is_invariant = self._measured["batch_invariant"] = self._is_batch_invariant()
        if self.has_trespassed:
            raise _Failed(NUMERICAL, "with its rows regrouped, it wrote outside its output")
        return f"{evidence}; {'' if is_invariant else 'not '}batch-invariant"

    def timing(self) -> str:
        plain, budget = self._cases.plain, self._terms.latency_budget_ns
        self._doing = str(plain)
        cold, samples = self._outcomes[plain].elapsed_ns, self._worker.time(plain)
        warm = round(statistics.median(samples))
        self._measured |= {"cold_ns": cold, "warm_ns": warm, "samples_ns": samples}
        times = f"cold {duration_text(cold)}, warm {duration_text(warm)}"
        if warm <= 0:
            raise _Failed("error", f"{times}: the clock did not advance")
        if budget is not None and warm > budget:
            raise _Failed(LATENCY, f"{times}, over the budget of {duration_text(budget)}")
        return f"{times} (the median of {len(samples)})"

    def cache_key(self) -> str:
        clock, switches, leaks = self._worker.surroundings()
        self._measured |= {"clock": clock, "switches": json.dumps(switches, sort_keys=True)}
        candidate, key = self._candidate, self._terms.key
        if fault := "; ".join(
            filter(None, [candidate.clash(key), *leaks, _astray(candidate, key)])
        ):
            raise _Failed("identity", fault)
        return f"{key} leads to {candidate.bundle.id}"

    def record(self) -> Trial:
        terms, course, candidate = self._terms, self._course(), self._candidate
        admitted = all(gate.result == PASS for gate in self._gates.values())
        totals, op = self._scores.totals(), terms.key.op_name
        # A wrong number counts even if a crash kept its gate from finishing.
        blamed = self._scores.totals([case for case, limit in self._limits.items() if not limit])
        wrong = [(NUMERICAL, blamed["worst"])] if blamed["violations"] else []
        problems = [*self._problems, *wrong]
        problem, reason = min(problems, key=lambda p: p[0] != NUMERICAL, default=(None, None))
        if problem in (NUMERICAL, LIMIT) and self._would_practical_admit():
            reason = f"{reason}. {PRACTICAL_ADMITS}"
        return Trial(
            trial_id=content_id(uuid.uuid4().hex), **terms.key._asdict(),
            candidate=candidate.name, candidate_id=candidate.bundle.id,
            config=config_text(self._config), device=terms.device.name, driver=terms.device.driver,
            host=socket.gethostname(), tried_at=datetime.now(UTC),
            tolerance=terms.tolerances.name, tolerance_id=terms.tolerances.id_of(op),
            oracle_version=ops.VERSIONS[op], tier=course.oracle.tier,
            oracle_device=course.oracle.device.name if course.oracle.device else None,
            admitted=admitted, problem=problem, reason=reason, gates=list(self._gates.values()),
            layouts=candidate.bundle.layouts,
            shapes=[str(case.sizes) for case in (self._cases.plain, *self._cases.shapes)],
            timeout_s=terms.timeout_s, latency_budget_ns=terms.latency_budget_ns,
            **totals, **self._measured,
        )  # fmt: skip

    def _fail(self, gate: str, problem: str, detail: str) -> None:
        self._gates[gate] = Gate(gate, FAIL, detail)
        self._problems.append((problem, f"{gate}: {detail}"))

    @cached_property
    def _cases(self) -> Cases:
        return self._course().cases[self._candidate.bundle.id, config_text(self._config)]

    @cached_property
    def _scores(self) -> Scores:
        return self._scores_under(self._terms.tolerances)

    def _scores_under(self, matrix: Tolerances) -> Scores:
        key, course = self._terms.key, self._course()
        return Scores(key, Allowance.of(key, matrix), course.oracle.goldens, course.scored)

    def _run(self, case: Case) -> Outcome:
        self._doing = str(case)
        outcome = self._worker.run(case)
        self.has_trespassed |= bool(outcome.trespass)
        return outcome

    def _judge(self, cases: Sequence[Case]) -> str:
        for case in cases:
            if case not in self._outcomes:
                self._outcomes[case] = outcome = self._run(case)
                self._scores.add(case, outcome.out)
                if self._scores.totals([case])["violations"]:
                    self._seek_limit(case)  # Now, in case a later one crashes the worker.
        if not (objection := self._objection(cases)):
            return self._scores.evidence(cases)
        for case in cases:
            self._seek_limit(case)
        spoilt = [case for case in cases if self._limits[case]]
        if not spoilt:
            raise _Failed(NUMERICAL, objection)
        if own_fault := self._objection([case for case in cases if case not in spoilt]):
            raise _Failed(NUMERICAL, own_fault)
        raise _Failed(LIMIT, f"{self._limits[spoilt[0]]}: {objection}")

    def _objection(self, cases: Sequence[Case]) -> str | None:
        for case in cases:
            if trespass := self._outcomes[case].trespass:
                return f"{case}: {trespass}"
        return self._scores.objection(cases)

    def _seek_limit(self, case: Case) -> None:
        if case in self._limits:
            return
        limit = None
        if not self._candidate.bundle.arrays:
            self._doing, golden = str(case), self._course().oracle.goldens[case]
            limit = limit_behind(case, self._outcomes[case], golden, self._terms, self._worker)
        self._limits[case] = limit

    def _is_batch_invariant(self) -> bool:
        """Whether rows gave the same bits in every company that was tried."""
        regroupings = self._cases.regroupings
        source = self._run(regroupings[0].source).out[0]
        for case, _, lines, axis in regroupings:
            expected = np.stack([source.take(some, axis - 1) for some in lines])
            if not np.array_equal(self._run(case).out, expected):
                return False
        return True

    def _would_practical_admit(self) -> bool:
        """For a trial under the strict matrix, which has run all of the practical one's cases."""
        matrix, op = self._terms.tolerances, self._terms.key.op_name
        others = [self._gates[name].result for name in ("timing", "replay", "cache_key")]
        if matrix.id_of(op) != load_tolerances(STRICT).id_of(op):
            return False
        if set(others) != {PASS} or self.has_trespassed:
            return False
        scores = self._scores_under(load_tolerances(PRACTICAL))
        ordinary = [case for case in self._outcomes if not case.is_extreme]
        for case in ordinary:
            scores.add(case, self._outcomes[case].out)
        return scores.objection(ordinary) is None


def _astray(candidate: Candidate, key: Key) -> str | None:
    """Why the entry, once stored and read again, would not lead back to this candidate and key."""
    if Key.of(*key) != key or Bundle.from_text(candidate.bundle.text) != candidate.bundle:
        return "its entry does not read back as it was written"
    try:
        changed = read_candidate(candidate.path).bundle.differences(candidate.bundle)
    except InputError as error:
        return str(error)
    return f"its {' and '.join(changed)} changed while it was judged" if changed else None
