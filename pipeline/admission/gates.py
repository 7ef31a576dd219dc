"""Taking one config through the six gates. A wrong number stops no later gate; a crash does."""

import json
import socket
import statistics
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import numpy as np

from .. import ops
from ..candidates.bundle import Bundle, Config, config_text
from ..candidates.candidate import Candidate
from ..candidates.reading import read_candidate
from ..candidates.runners.contract import Outcome
from ..candidates.worker import Mishap, Worker
from ..exceptions import InputError
from ..ops.cases import Case
from ..ops.key import Key
from ..records.identity import content_id
from .durations import duration_text
from .golden import Comparison
from .terms import Course, Terms
from .trial import FAIL, GATES, LATENCY, NOT_RUN, NUMERICAL, PASS, Gate, Trial
from .turns import Turns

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
    if any(outcome.trespass for outcome in attempt.outcomes.values()):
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
        self._compared: dict[Case, Comparison] = {}
        self._measured: dict[str, Any] = {"switches": "{}"}
        self._doing = ""
        self.outcomes: dict[Case, Outcome] = {}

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
        course = self._course()
        left_out = f"; {course.left_out} extreme left out" if course.left_out else ""
        evidence = self._judge([course.plain, *course.directed])
        return f"random and {len(course.directed)} directed cases{left_out}; {evidence}"

    def layout(self) -> str:
        claimed = self._candidate.bundle.layouts
        cases = [case for layout in claimed for case in self._course().layouts[layout]]
        return f"{', '.join(claimed)}; {self._judge(cases)}"

    def shapes(self) -> str:
        cases = [self._course().plain, *self._course().shapes]
        return f"{', '.join(str(case.sizes) for case in cases)}; {self._judge(cases)}"

    def replay(self) -> str:
        plain = self._course().plain
        self._doing, first = str(plain), self.outcomes[plain].out
        for turn in range(2, _REPLAYS + 2):
            again = self._worker.run(plain).out
            if differing := np.argwhere(again != first).tolist():
                at = tuple(differing[0])
                raise _Failed(
                    NUMERICAL,
                    f"{len(differing):,} elements changed in run {turn}: "
                    f"out{differing[0]} was {first[at]:#x}, then {again[at]:#x}",
                )
        return f"the same bits in {_REPLAYS + 1} runs"

    def timing(self) -> str:
        plain, budget = self._course().plain, self._terms.latency_budget_ns
        cold, samples = self.outcomes[plain].elapsed_ns, self._worker.time(plain)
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
        wrong = [
            f"{case}: {each.worst.text}" for case, each in self._compared.items() if each.violations
        ]
        problems = [*self._problems, *((NUMERICAL, text) for text in wrong)]
        problem, reason = min(problems, key=lambda p: p[0] != NUMERICAL, default=(None, None))
        return Trial(
            trial_id=content_id(uuid.uuid4().hex), **terms.key._asdict(),
            candidate=candidate.name, candidate_id=candidate.bundle.id,
            config=config_text(self._config), device=terms.device.name, driver=terms.device.driver,
            host=socket.gethostname(), tried_at=datetime.now(UTC),
            tolerance=terms.tolerances.name, tolerance_id=terms.tolerances.id,
            oracle_version=ops.VERSION, tier=course.oracle.tier,
            oracle_device=course.oracle.device.name if course.oracle.device else None,
            admitted=admitted, problem=problem, reason=reason, gates=list(self._gates.values()),
            layouts=candidate.bundle.layouts,
            shapes=[str(case.sizes) for case in (course.plain, *course.shapes)],
            timeout_s=terms.timeout_s, latency_budget_ns=terms.latency_budget_ns,
            **_totals(self._compared), **self._measured,
        )  # fmt: skip

    def _fail(self, gate: str, problem: str, detail: str) -> None:
        self._gates[gate] = Gate(gate, FAIL, detail)
        self._problems.append((problem, f"{gate}: {detail}"))

    def _judge(self, cases: Sequence[Case]) -> str:
        for case in cases:
            if case not in self.outcomes:
                self._doing = str(case)
                self.outcomes[case] = outcome = self._worker.run(case)
                self._compared[case] = self._course().oracle.goldens[case].compare(outcome.out)
        for case in cases:
            if trespass := self.outcomes[case].trespass:
                raise _Failed(NUMERICAL, f"{case}: {trespass}")
        totals = _totals({case: self._compared[case] for case in cases})
        if totals["violations"]:
            failed = ", ".join(case.name for case in cases if self._compared[case].violations)
            counts = f"{totals['violations']:,} of {totals['elements']:,} elements are wrong"
            raise _Failed(NUMERICAL, f"{counts} ({failed}); the worst is in {totals['worst']}")
        return f"{totals['elements']:,} elements, at most {totals['golden_max_ulp']:,} ulp"


def _totals(compared: dict[Case, Comparison]) -> dict[str, Any]:
    totals: dict[str, Any] = dict.fromkeys(("worst", "worst_bits", "worst_golden_bits"))
    for name in ("elements", "tier4_elements", "violations", "incomparable"):
        totals[name] = sum(getattr(each, name) for each in compared.values())
    for name in ("max_ulp", "golden_max_ulp"):
        distances = (getattr(each, name) for each in compared.values())
        totals[name] = max((steps for steps in distances if steps is not None), default=None)
    if compared:
        case = max(compared, key=lambda case: compared[case].worst.share)
        _, text, bits, golden_bits = compared[case].worst
        totals |= {"worst": f"{case}: {text}", "worst_bits": bits, "worst_golden_bits": golden_bits}
    return totals


def _astray(candidate: Candidate, key: Key) -> str | None:
    """Why the entry, once stored and read again, would not lead back to this candidate and key."""
    if Key.of(*key) != key or Bundle.from_text(candidate.bundle.text) != candidate.bundle:
        return "its entry does not read back as it was written"
    try:
        changed = read_candidate(candidate.path).bundle.differences(candidate.bundle)
    except InputError as error:
        return str(error)
    return f"its {' and '.join(changed)} changed while it was judged" if changed else None
