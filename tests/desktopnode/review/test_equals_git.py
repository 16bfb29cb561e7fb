"""After random work in two tasks and on their base, each patch and each conflict is the one that plain git gives."""

import os
import random
import re
import shutil

from stead import DiffTotal
from stead.hostnode.review import work
from tests.support.git import commit, git, write
from tests.support.review import LINES

QUICK_SEEDS = 2
NAMES = [
    "a",
    "b",
    "lib/c",
    "lib/d",
    "lib/new",
    "lib/deep/e",
    "x",
    "x/y",
    "moved/new",
    "log.union",
    "y.bat",
    "o d\nd\udcff",
]
FOLDERS = ["lib", "lib/deep", "moved", "x"]


def change(rng, root):
    name = rng.choice(NAMES)
    path = root / name
    action = rng.choice(["edit"] * 5 + ["binary", "delete", "rename", "rename", "folder", "mode", "link"])
    source = root / rng.choice(FOLDERS if action == "folder" else NAMES)
    if path.is_symlink() or (path.is_dir() and action != "folder"):
        path.unlink() if path.is_symlink() else shutil.rmtree(path)
    if not path.parent.is_dir() and os.path.lexists(path.parent):
        path.parent.unlink()
    if action == "edit":
        lines = (path.read_bytes() if path.exists() else LINES.replace("line", ascii(name)).encode()).splitlines(True)
        lines[rng.choice([0, len(lines) // 2, -1])] = b"%d%b" % (rng.randrange(3), rng.choice([b"\n", b"\r\n"]))
        write(root, {name: b"".join(lines)})
    elif action == "binary":
        write(root, {name: b"\0" + rng.randbytes(9)})
    elif action == "folder" and source.is_dir() and not os.path.lexists(target := root / rng.choice(["moved", "x"])):
        source.rename(target)
    elif action == "rename" and source.is_file():
        path.parent.mkdir(parents=True, exist_ok=True)
        source.rename(path)
    elif action == "mode" and path.is_file():
        path.chmod(0o755)
    elif action in ("delete", "link"):
        path.unlink(missing_ok=True)
        if action == "link" and path.parent.is_dir():
            path.symlink_to(rng.choice(["here", "there"]))


def merged(scratch, ours, theirs):
    """The unmerged paths of a real merge, or None if it is clean."""
    git(scratch, "checkout", "--quiet", "--force", "--detach", ours)
    git(scratch, "clean", "-qfdx")
    said = git(scratch, "merge", "--no-commit", "--no-ff", theirs, check=False)
    paths = {entry.partition("\t")[2] for entry in git(scratch, "ls-files", "-uz").split("\0")[:-1]}
    return sorted({re.sub(r"~(HEAD|[0-9a-f]{40})$", "", path) for path in paths}) if "CONFLICT" in said else None


def test_patches_and_conflicts_are_those_of_git(seed, new, repo, tmp_path, monkeypatch):
    if seed % 2:
        monkeypatch.setattr(work, "LARGE_LINES", 0)
    rng = random.Random(seed)
    rules = "*.union merge=union\n*.bat text eol=crlf\n"
    fork = commit(repo, {".gitattributes": rules, "log.union": "log\n" * 9, "y.bat": "bat\n" * 9, "lib/deep/e": "e\n"})
    git(tmp_path, "clone", "--quiet", "--shared", repo, "scratch")
    one, two = sorted([new("one"), new("two")], key=lambda task: task.id)
    for _ in range(3):
        for root in (one.path, two.path, repo):
            for _ in range(rng.randrange(3 if root == repo else 4)):
                change(rng, root)
                if root == repo or rng.random() < 0.25:
                    commit(root, message=root.name)
                elif rng.random() < 0.25:
                    git(root, "add", "--all")
        found = {task: task.conflicts() for task in (one, two)}
        commits = {"base": git(repo, "rev-parse", "HEAD")}
        for task in (one, two):
            task.assert_patch_gives_worktree(tmp_path, fork)
            diff = task.diff()
            counts = [line.split("\t") for line in task.git("diff", "--numstat", fork, diff.end).splitlines()]
            lines = (sum(int(count[column].replace("-", "0")) for count in counts) for column in (0, 1))
            assert task.mirrored.git.total == diff.total == DiffTotal(len(counts), *lines)
            commits[task.id] = task.git("commit-tree", "-m", "All", "-p", "HEAD", diff.end)
        for task, other in ((one, "base"), (two, "base"), (one, two.id)):
            real = merged(tmp_path / "scratch", commits[task.id], commits[other])
            # Git's conflict can also be of a folder alone.
            assert found[task].get(other) == real or (real == [] and found[task][other])
        assert found[one].get(two.id) == found[two].get(one.id)
