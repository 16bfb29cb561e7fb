import json
import subprocess

from stead.desktopnode.apps.cli.pager import painted
from tests.support.fixtures import STEAD
from tests.support.git import commit, git
from tests.support.review import edited
from tests.support.window import Window

HOSTILE = b"\x1b]0;title\x07\x1b[2J\r\xc2\x9b\x9b\tend\n"


def test_a_pipe_gets_the_exact_bytes_and_a_terminal_none_that_act(new, repo, monkeypatch):
    task = new("t", {"a": HOSTILE, "blob": b"\0\1"})
    git(repo, "config", "core.pager", "sed s/^/paged:/")
    git(repo, "config", "color.diff.new", "blue")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    assert subprocess.check_output([*STEAD, "diff", "t"]) == task.patch()
    as_json = json.loads(subprocess.check_output([*STEAD, "diff", "t", "--json"]))
    assert as_json["patch"].encode(errors="surrogateescape") == task.patch()
    with Window("diff", "t") as window:
        assert window.exit_code() == 0
    assert b"paged:\x1b[34m+\\x1b]0;title\\x07\\x1b[2J\\r\\x9b\\udc9b\tend\x1b[m" in window.seen
    assert b"Binary files /dev/null and b/blob differ" in window.seen


def test_a_line_keeps_its_colour_wherever_the_patch_is_cut():
    patch = "diff --git a/é b/é\n--- a/é\n+++ b/é\n@@ -1 +1 @@\n--- old\n+diff\n same\ndiff --git\n".encode()
    text = "".join(painted((bytes([byte]) for byte in patch), {"meta": "M", "frag": "F", "old": "O", "new": "N"}))
    assert [line[0] + line[-5] for line in text.splitlines()] == [slot * 2 for slot in "MMMFON M"]


def test_the_commands_name_files_and_tasks(new, repo, stead):
    one, two = new("one", {"a": edited(at1="one"), "lib/c": "1\n"}), new("two", {"a": edited(at1="two")})
    commit(repo, {"lib/c": "base\n"})
    listed = stead("diff", "one", "--stat", "--", "c", cwd=one.path / "lib").stdout
    assert listed == "modified  +1  -9  lib/c\n1 file, +1 -9\n"
    assert stead.json("conflicts") == [
        {"workspace_id": one.id, "with": "base", "paths": ["lib/c"]},
        {"workspace_id": one.id, "with": two.id, "paths": ["a"]},
    ]
    assert stead("conflicts", "two").stdout.split() == ["NAME", "WITH", "PATHS", "two", "one", "a"]
    advice = stead("conflicts").stderr
    assert "stead update one --resolve" in advice and "land one" in advice and "different hosts" not in advice
    shown = " ".join(stead("show", "one").stdout.split())
    assert "total 2 files, +2 -10 conflict with base: lib/c conflict with two: a" in shown
    two.git("switch", "--orphan", "apart", "--discard-changes")
    two.commit()
    assert "two: its conflicts are not all known. It has no history" in stead("conflicts", "--json", code=1).stderr
