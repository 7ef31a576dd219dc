"""What a profile allows on whole segments of a unary kernel's inputs, with proof.

`judging.lane_verdicts.judge` defines every verdict, one lane at a time. This package bounds what
that function allows from the inside and from the outside, so that a sweep can judge most lanes on
the device. Whatever cannot be proven is left to `judge`. Start at limits.py.
"""
