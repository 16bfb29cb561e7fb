"""Checks the branch and the base that another host reports for a task against what its user asked for."""

import re

from stead.messages.branch import BRANCHES, REMOTES
from stead.messages.naming import slug
from stead.messages.updating import AskedRefs


def is_asked_branch(asked: AskedRefs, branch: str, *, exists: bool) -> bool:
    """The host adds a number to a name that is taken there. That must not lead to a branch that already `exists`."""
    stem = asked.branch or (asked.name and asked.branch_prefix + slug(asked.name))
    if not stem or (branch in asked.reserved and not asked.branch):
        return False
    is_numbered = re.fullmatch(rf"{re.escape(stem)}-[0-9]+", branch) is not None
    return branch == stem or (is_numbered and not exists)


def is_asked_base(asked: AskedRefs, base: str | None) -> bool:
    return asked.base is not None and base in (asked.base, BRANCHES + asked.base, REMOTES + asked.base)
