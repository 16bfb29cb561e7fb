import os
import re
import subprocess
from pathlib import Path

import pytest

from stead.messages.hints import UNPRINTABLE, from_host, pasteable


@pytest.mark.parametrize("name", ["a b", "it's $HOME `x` !1", "~", "*", "=ls", "a\nb\\n'7\x1b1", "caf\udce9 é", "🚀"])
def test_a_shell_reads_a_hint_back_as_the_name(name):
    hint = pasteable("printf %s", name)
    assert not UNPRINTABLE.search(hint)
    assert subprocess.run(["bash", "-c", hint], capture_output=True, check=True).stdout == os.fsencode(name)


def test_a_name_that_begins_with_a_hyphen_is_never_an_option():
    assert pasteable("stead rm", "x", delete_branch=True, host=None) == "stead rm x --delete-branch"
    assert pasteable("stead rm", "x", "-rf", delete_branch=True) == "stead rm --delete-branch -- x -rf"
    assert pasteable("stead new", "x", project="-p", then=["ls", "-l"]) == "stead new x --project=-p -- ls -l"
    assert pasteable("stead run", "-x", then=["ls", "-l"]) == "stead run -- -x ls -l"


@pytest.mark.parametrize(
    ("hint", "at_a_desktop"),
    [
        ("git init /srv/app", "On box: git init /srv/app"),
        ("stead project add /srv/app", "stead project add --host box /srv/app"),
        ("stead new NAME --in-place --repo /srv/app", "stead new NAME --host box --in-place --repo /srv/app"),
        ("stead rm '/srv/a b'", "stead rm 'box:/srv/a b'"),
        ("stead ls", "stead ls"),
        ("", ""),
    ],
)
def test_a_hint_about_another_machine_says_which(hint, at_a_desktop):
    assert from_host("box", hint) == from_host("box", at_a_desktop) == at_a_desktop
    assert from_host("local", hint) == hint


def test_no_module_quotes_a_hint_by_itself():
    root = Path(__file__).parents[2]
    by_hand = re.compile(r"(hint ?=|stead ).*shlex\.(quote|join)|shlex\.join\(\[.(stead|git)")
    files = [file for part in ("actors", "desktopnode", "hostnode") for file in (root / part).rglob("*.py")]
    assert [str(file) for file in files if by_hand.search(file.read_text())] == []
