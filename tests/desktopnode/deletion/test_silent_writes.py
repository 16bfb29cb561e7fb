"""Writes that raise no event are found before a delete."""

import mmap
import os

import pytest

from tests.support.git import commit


@pytest.mark.parametrize("way", ["hard link", "memory map"])
def test_a_delete_warns_of_a_write_that_raised_no_event(desk, new, tmp_path, way):
    task, path = new()
    file = path / "README.md"
    os.link(file, link := tmp_path / "link")
    with (
        open(link if way == "hard link" else file, "r+b", buffering=0) as opened,
        mmap.mmap(opened.fileno(), 0) as mapped,
    ):
        desk.refresh()
        desk.refresh()
        if way == "hard link":
            opened.write(b"X")
        else:
            mapped[:1] = b"X"
        assert "1 changed file" in desk.tasks.preview_delete(task).removals[0].risks


def test_in_a_large_worktree_it_is_found_by_the_files_details(desk, new, repo, tmp_path):
    commit(repo, {f"many/{number}.txt": "text\n" for number in range(1200)})
    task, path = new()
    os.link(path / "many/7.txt", link := tmp_path / "link")
    desk.refresh()
    assert desk.tasks.preview_delete(task).removals[0].risks == ()
    link.write_text("written through the link\n")
    desk.refresh()
    assert not desk.workspaces.get(desk.tasks.get(task).workspace_id).git.dirty
    assert "1 changed file" in desk.tasks.preview_delete(task).removals[0].risks
