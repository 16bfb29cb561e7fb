import random
import subprocess

import pytest

from stead.hostnode.creation.naming import check_branch_name
from stead.messages.errors import InvalidInput
from stead.messages.naming import slug

PIECES = [*"a/.-@{~^:?*[\\ \né🎉", ".lock", "HEAD", "b"]


def git_allows(name):
    return subprocess.run(["git", "check-ref-format", "--branch", name], capture_output=True).returncode == 0


@pytest.mark.parametrize(
    ("name", "expected"),
    [("Fix  login!", "fix-login"), ("../x", "x"), ("❤️", "task"), ("Größe 2", "größe-2"), ("Head", "task-head")],
)
def test_a_slug_keeps_the_words(name, expected):
    assert slug(name) == expected


def test_branch_names_are_judged_as_git_judges_them(seed):
    chance = random.Random(seed)
    for _ in range(60):
        name = "a".join(chance.choices(["", *PIECES], k=2)) + "".join(chance.choices(PIECES, k=chance.randrange(2)))
        assert git_allows(slug(name))
        if git_allows(name):
            check_branch_name(name)
        else:
            with pytest.raises(InvalidInput):
                check_branch_name(name)
