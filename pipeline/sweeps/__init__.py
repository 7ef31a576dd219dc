"""Judging billions of lanes: the device screens them, and the host's oracle certifies the result.

Calls go one way, and only the last two of these modules call a backend:

    job.py           one whole sweep, from a `Request` to a stored run
    shards.py        divides the kernels into steps, and merges the results
    runners.py       opens the device, here or on a cluster's workers, and runs the steps
    kernel_sweep.py  launches one kernel's blocks

tables/ proves the exact values that the device compares a unary kernel's outputs with.

`analysis.check` is slow to import, so it is imported only for a sweep that has a profile.
"""
