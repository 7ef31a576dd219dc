"""The terms on which candidates are judged: the same for every trial of one command."""

import functools
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from ...backends import Device
from ..candidates import device_choice
from ..candidates.bundle import Config, config_text
from ..candidates.candidate import Candidate
from ..ops.cases import Case, CaseMaker, Cases
from ..ops.key import Key
from ..ops.tolerances import Tolerances
from .golden import Allowance
from .scores import Scored
from .tiers import Oracle, oracle_for

Entrant = tuple[Candidate, Config]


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
    """Every entrant's cases, with their golden outputs. It is made once, if something must run."""

    #: By `Trial.subject`.
    cases: Mapping[tuple[str, str], Cases]
    oracle: Oracle
    scored: Scored = field(default_factory=dict)


def course_for(terms: Terms, entrants: Sequence[Entrant]) -> Course:
    with ThreadPoolExecutor(1) as pool:
        working = pool.submit(device_choice.require_working, terms.device)
        course = _course(terms, entrants)
    working.result()
    return course


def _course(terms: Terms, entrants: Sequence[Entrant]) -> Course:
    key, maker = terms.key, CaseMaker(terms.key, extremes=terms.tolerances.extremes)
    unconstrained = functools.cache(maker.cases)
    by_subject, judged = {}, dict[Case, None]()
    for candidate, config in entrants:
        bundle = candidate.bundle
        fits = functools.partial(candidate.accepts, key, config)
        cases = maker.cases(fits) if bundle.size_constraints else unconstrained()
        by_subject[bundle.id, config_text(config)] = cases
        laid_out = (case for layout in bundle.layouts for case in cases.layouts[layout])
        judged |= dict.fromkeys([*cases.directed, *cases.shapes, *laid_out])
    allowance = Allowance.of(key, terms.tolerances)
    return Course(by_subject, oracle_for(key, list(judged), allowance, terms.tier))
