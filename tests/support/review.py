"""Tasks to review, and what plain git says of them."""

import os
import shutil
import subprocess
from pathlib import Path

from tests.support.git import commit, git, write

LINES = "".join(f"line {number}\n" for number in range(30))


def edited(**lines):
    """LINES, with `at3="text"` in place of line 3."""
    return "".join(f"{lines.get(f'at{number}', f'line {number}')}\n" for number in range(30))


class Task:
    def __init__(self, desk, workspace_id):
        self.desk, self.id = desk, workspace_id
        self.path = Path(self.mirrored.path)

    @classmethod
    def new(cls, desk, project, name, files=None, **options):
        task = cls(desk, desk.tasks.create(project.id, name, **options).workspace_id)
        task.write(files or {})
        return task

    @property
    def mirrored(self):
        return self.desk.workspaces.get(self.id)

    def write(self, files):
        write(self.path, files)

    def commit(self, files=None):
        return commit(self.path, files)

    def git(self, *args, **options):
        return git(self.path, *args, **options)

    def diff(self, **options):
        return self.desk.review.diff(self.id, **options)

    def changed(self, **options):
        return [file.path for file in self.diff(**options).files]

    def patch(self, **options):
        return b"".join(self.desk.review.patch(self.diff(**options)))

    def conflicts(self):
        """After a refresh."""
        self.desk.refresh()
        found = self.mirrored.conflicts
        return None if found is None else {each.with_: [*each.paths] for each in found}

    def with_index(self, index, *args, input=None):
        environment = os.environ | {"GIT_INDEX_FILE": str(index)}
        result = subprocess.run(["git", *args], cwd=self.path, env=environment, input=input, capture_output=True)
        assert result.returncode == 0, result.stderr
        return result.stdout.decode().strip()

    def added_tree(self, scratch):
        shutil.copy2(self.git("rev-parse", "--path-format=absolute", "--git-path", "index"), scratch / "added")
        self.with_index(scratch / "added", "add", "--all")
        return self.with_index(scratch / "added", "write-tree")

    def assert_patch_gives_worktree(self, scratch, start):
        assert self.diff().start == start
        self.with_index(scratch / "patched", "read-tree", start)
        self.with_index(scratch / "patched", "apply", "--cached", "--allow-empty", input=self.patch())
        assert self.with_index(scratch / "patched", "write-tree") == self.added_tree(scratch)
