"""The terms on which candidates are judged: the same for every trial of one command."""

from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from ..backends import Device
from ..candidates import placing
from ..ops.cases import LAYOUTS, Case, cases_for
from ..ops.key import Key
from ..ops.tolerances import Tolerances
from .tiers import Oracle, oracle_for


@dataclass(frozen=True)
class Terms:
    key: Key
    device: Device
    tolerances: Tolerances
    #: None for the highest that there is.
    tier: int | None
    timeout_s: float
    latency_budget_ns: int | None


@dataclass(frozen=True)
class Course:
    """The cases, with their golden outputs. It is made once, and only if something must run."""

    plain: Case
    directed: list[Case]
    #: The directed cases that the tolerance matrix leaves out.
    left_out: int
    shapes: list[Case]
    layouts: dict[str, list[Case]]
    oracle: Oracle


def course_for(terms: Terms, claimed: Collection[str]) -> Course:
    with ThreadPoolExecutor(1) as pool:
        working = pool.submit(placing.require_working, terms.device)
        course = _course(terms, claimed)
    working.result()
    return course


def _course(terms: Terms, claimed: Collection[str]) -> Course:
    cases = cases_for(terms.key)
    directed = [case for case in cases.directed if terms.tolerances.extremes or not case.is_extreme]
    layouts = {layout: cases.layouts[layout] for layout in LAYOUTS if layout in claimed}
    every = [*directed, *cases.shapes, *(case for some in layouts.values() for case in some)]
    oracle = oracle_for(terms.key, every, terms.tolerances.limit(terms.key.op_name), terms.tier)
    left_out = len(cases.directed) - len(directed)
    return Course(cases.plain, directed, left_out, cases.shapes, layouts, oracle)
