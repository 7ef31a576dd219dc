"""Sweeping the very same outputs with the device's judge and with the host's."""

import numpy as np
import pytest

from ulpmap.backends.sweep_protocol import has_table
from ulpmap.sweeps import results
from ulpmap.sweeps.checkpoint import Checkpoint
from ulpmap.sweeps.kernel_sweep import KernelSweeper
from ulpmap.sweeps.tables import tables_for


def assert_device_equals_host(session, plan, variant, folder):
    kernel = plan.kernel
    (sweeper,) = session.compile_sweeps([kernel], variant, 1, has_verdicts=False).values()
    table = tables_for({kernel: np.unique(plan.binades)} if has_table(kernel) else {}).get(kernel)

    def facts(on_host):
        result = KernelSweeper(sweeper, plan, table).sweep(
            lambda lanes: None, checkpoint=Checkpoint(folder / str(on_host)), on_host=on_host
        )
        return result.judged_on, results.statistics(result).to_pylist(), results.checksums(result)

    where, rows, checksums = facts(on_host=False)
    _, expected_rows, expected_checksums = facts(on_host=True)
    assert where == "device"
    assert checksums == expected_checksums
    counts = "lanes", "exact", "diverged", "incomparable", "max_ulp", "mean_ulp", "classes"
    counts += "backward_steps", "backward_inputs"
    for row, expected in zip(rows, expected_rows, strict=True):
        for count in counts:
            assert row[count] == expected[count], (count, row, expected)
        largest = expected["max_error"] and pytest.approx(expected["max_error"], 1e-12, 1e-7)
        assert row["max_error"] == largest
        assert row["incomparable_inputs"] == expected["incomparable_inputs"]
        if kernel.is_float:
            assert row["histogram"][0] == expected["histogram"][0]
            assert sum(row["histogram"]) == sum(expected["histogram"])
    assert rows[0] | {"histogram": 0} == expected_rows[0] | {"histogram": 0, "judged_on": "device"}
    return rows, expected_rows
