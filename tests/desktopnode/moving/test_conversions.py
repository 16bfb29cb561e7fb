"""Each host has its own line endings and filters."""

import os
import subprocess

from tests.support.git import commit, git
from tests.support.worktree_state import state

ROT13 = "tr a-z n-za-m"


def use_filter(repository, name, clean, smudge):
    git(repository, "config", f"filter.{name}.clean", clean)
    git(repository, "config", f"filter.{name}.smudge", smudge)


def contents(folder, *names):
    return [(folder / name).read_bytes() for name in names]


def test_line_endings_are_those_of_the_host_and_count_as_no_edit(pair):
    commit(pair.repos["local"], {"old.txt": "one\n"})
    git(pair.repos["local"], "config", "core.autocrlf", "true")
    task, path = pair.new()
    (path / "new.txt").write_bytes(b"first\r\n")
    pair.desk.checkpoints.take(task.workspace_id, "early")
    (path / "new.txt").write_bytes(b"second\r\n")
    for host, ending in (("box", b"\n"), ("local", b"\r\n")):
        moved, there = pair.move(task, host)
        assert git(there, "status", "--short") == "?? new.txt"
        assert contents(there, "old.txt", "new.txt") == [b"one" + ending, b"second\n"]
        before = pair.desk.checkpoints.take(moved.workspace.id)
        pair.desk.checkpoints.rewind(moved.workspace.id, "early")
        assert contents(there, "old.txt", "new.txt") == [b"one" + ending, b"first\n"]
        pair.desk.checkpoints.rewind(moved.workspace.id, before.id)
    (there / "new.txt").write_bytes(b"third\r\n"), (there / "mixed.txt").write_bytes(b"a\r\nb\n")
    git(pair.repos["box"], "config", "core.autocrlf", "true")
    before = state(there)
    assert state(pair.move(task, "box")[1]) == before


def test_what_a_filter_guards_stays_guarded_and_what_a_filter_drops_is_not_lost(pair):
    here = pair.repos["local"]
    use_filter(here, "crypt", ROT13, ROT13), use_filter(here, "strip", "sed /output/d", "cat")
    rules = "key filter=crypt\nnotebook filter=strip\n"
    commit(here, {".gitattributes": rules, "key": "first secret\n", "notebook": "code\n"})
    task, path = pair.new()
    pair.desk.checkpoints.take(task.workspace_id, "early")
    (path / "key").write_text("second secret\n")
    pair.desk.checkpoints.take(task.workspace_id)
    commit(path, {"notebook": "code\noutput\n"})
    moved, there = pair.move(task, "box")
    assert contents(there, "key", "notebook") == [b"frpbaq frperg\n", b"code\noutput\n"]
    held = pair.site.node.core.context.definitions[0].checkpoints.environment(moved.workspace.id)
    everything = subprocess.check_output(
        ["git", "-C", there, "cat-file", "--batch-all-objects", "--batch"], env=os.environ | held
    )
    assert b"output" in everything and b"secret" not in everything

    moved, back = pair.move(task, "local")
    assert contents(back, "key") == [b"second secret\n"]
    pair.desk.checkpoints.rewind(moved.workspace.id, "early")
    assert contents(back, "key") == [b"first secret\n"]
