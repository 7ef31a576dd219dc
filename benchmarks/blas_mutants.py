"""How many wrong BLAS routines the default fixtures reject.

Mutants are made by the seeded rules in blas_faults.py. They get the cases and the judge of
`ulpmap fixtures`, with no shrinking, and each stops at its first failure.
"""

import argparse
import sys
from collections.abc import Iterator, Sequence

import numpy as np
from blas_faults import CHOICES, RULES, Mutant, mutant, right
from harness import heading, verdict

from ulpmap.blas.runner.checkers import plan
from ulpmap.blas.runner.judgement import judge
from ulpmap.blas.runner.outcome import run_case
from ulpmap.commands.fixtures import DEFAULT_RUNS
from ulpmap.routines import BLAS


def mutants_of(name: str, seeds: Sequence[int]) -> list[Mutant]:
    return list(filter(None, (mutant(name, rule, seed) for seed in seeds for rule in RULES)))


def survivors(name: str, mutants: list[Mutant]) -> list[Mutant]:
    """The same routine with no fault must pass every case."""
    for planned in plan(BLAS[name], CHOICES, DEFAULT_RUNS, 0, False):
        case = planned.case
        if (control := run_case(right(name), case)).failed:
            raise RuntimeError(f"{name} fails with no fault, on {case}: {control.judgement.detail}")
        if showing := [each for each in mutants if each.shows(case.scalars)]:
            rejected = list(_rejected(showing, case))
            mutants = [each for each in mutants if each not in rejected]
    return mutants


def _rejected(mutants: list[Mutant], case) -> Iterator[Mutant]:
    """An exception is not caught, since it shows a mistake in a rule, not a caught fault."""
    call = case.call()
    for each in mutants:
        arguments = call.arguments()
        with np.errstate(all="ignore"):
            returned = each(**arguments)
        if judge(case, call, arguments, returned).problem:
            yield each


def mutation(seeds: Sequence[int], names: Sequence[str]) -> bool:
    heading(f"BLAS mutants under the default fixtures, seed {', '.join(map(str, seeds))}")
    total = survived = 0
    for name in names:
        made = mutants_of(name, seeds)
        total += len(made)
        for each in survivors(name, made):
            survived += 1
            print(f"  survived: {each}", flush=True)
    print(f"  {len(RULES)} rules, in {len(names)} routines")
    return all(
        [
            verdict("mutants", str(total), "at least 100", total >= 100),
            verdict("rejected", str(total - survived), "at least 99%", survived <= total / 100),
        ]
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, nargs="+", default=[0])
    parser.add_argument("--routine", nargs="+", choices=list(BLAS), default=list(BLAS))
    given = parser.parse_args()
    sys.exit(not mutation(given.seed, given.routine))
