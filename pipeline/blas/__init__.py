"""`ulpmap fixtures`: testing a BLAS library against float64 references.

routines/    what each routine takes, computes and must meet
cases/       making arguments for a routine, random and directed
libraries/   calling the library under test
runner/      running cases, judging their outputs and shrinking failures
results.py   what is reported; facts.py has its columns in the warehouse
"""
