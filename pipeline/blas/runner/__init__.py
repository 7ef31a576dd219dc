"""Running cases on a library. suite.py is the way in, and each module uses the next:

suite.py      all the routines of one `ulpmap fixtures`, and storing them
checkers.py   one routine's cases and shrinking its failures, in this process or in a child
outcome.py    one case
judgement.py  whether that case's outputs are right
"""
