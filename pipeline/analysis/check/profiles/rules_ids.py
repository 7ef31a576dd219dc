"""The id of one kernel's rules under a profile, which is stored with each verdict.

An id covers everything that can change that kernel's verdict, and nothing about other kernels. So
adding a kernel or a row of a profile leaves every other stored verdict valid.

An example is `r2-0f3a...:cos.1,divf.1,sin.1,tan.1`. Its parts are the version of the judging code,
a hash of the clauses (with the format and the definition, unless the kernel is a shipped float32
one), and the version of each kernel that the verdict depends on.
"""

from collections.abc import Callable, Iterable

from ....catalogue import shipped_version
from ....lanes.identity import content_id

#: Raise this whenever the judging code can give another verdict under an unchanged profile.
JUDGE_VERSION = 2
#: Stands for a user's kernel among the versions, since its own name may be a shipped kernel's.
USERS_KERNEL = "*"


def rules_id(rules: object, kernels: Iterable[str]) -> str:
    """`rules` is anything that JSON can hold. `kernels` are all that the rules depend on."""
    versions = ",".join(map(_with_version, sorted(kernels)))
    return f"r{JUDGE_VERSION}-{content_id(rules)}:{versions}"


def has_current_versions(stored_id: str) -> bool:
    """Whether the judging code and the kernels still have the versions that a stored id states.

    This is all that can be checked without the profile's file. The first release's ids state no
    versions, so they are never current.
    """
    head, _, versions = stored_id.partition(":")
    return head.startswith(f"r{JUDGE_VERSION}-") and all(
        stated == _with_version(stated.rpartition(".")[0]) for stated in versions.split(",")
    )


def reachable(kernels: Iterable[str], uses: Callable[[str], Iterable[str]]) -> list[str]:
    """These kernels and all that they use, directly or through others, in sorted order."""
    found, pending = set[str](), [*kernels]
    while pending:
        if (name := pending.pop()) not in found:
            found.add(name)
            pending += uses(name)
    return sorted(found)


def _with_version(kernel: str) -> str:
    return f"{kernel}.{shipped_version(kernel)}"
