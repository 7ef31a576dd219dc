"""`ulpmap fixtures`: testing a BLAS library against float64 references.

routines/    what each routine takes, computes and must meet
cases/       making arguments for a routine, random and directed
libraries/   calling the library under test
runner/      running cases, judging their outputs and shrinking failures
results.py   what is reported; storage.py and facts.py keep it in the warehouse
"""
