"""After any sequence of file and git operations, the observation equals what git itself reports."""

import os
import random
import shutil
import sys
from contextlib import nullcontext, suppress
from pathlib import Path

import pytest

from stead.hostnode.observation import untracked
from tests.hostnode.observation.bench import add_worktree, with_each_watcher
from tests.support.git import commit, git, make_repository, write

QUICK_SEEDS = 2
ROUNDS = 25
FOLDERS = ["", "", "src", "src/deep", "docs", "build", "build/kept", "sub", "sub/lib", "a", "a/b", "SRC"]
NAMES = ["a", "A", "b", "app.py", "x.log", "data.bin", "*", ":(top)x", "-n", "two\nlines", "é"]
NAMES += ["caf\udce9"] * (sys.platform == "linux")
PATTERNS = ["build/", "*.log", "!x.log", "a", "/docs", "deep/", "*", "!*/", "b/", "!build/", "lib", "src/*"]
ATTRIBUTES = ["*.py -diff", "*.bin diff", "a binary", "* diff", "*.log -diff"]


class User:
    """Many of its attempts fail, as a person's do. What matters is what they leave on the disk."""

    def __init__(self, seed, roots, outside):
        self.random, self.roots, self.outside = random.Random(seed), roots, outside
        self.root = roots[0]

    def act(self):
        self.root = self.random.choice(self.roots)
        weights = {
            self.save: 10,
            self.append: 5,
            self.remove: 4,
            self.rename: 5,
            self.move_out_or_in: 2,
            self.make_folder: 1,
            self.link: 1,
            self.change_mode: 1,
            self.change_rules: 4,
            self.nest_repository: 1,
            self.use_index: 4,
            self.use_refs: 4,
            self.work_in_submodule: 1,
        }
        (action,) = self.random.choices(list(weights), list(weights.values()))
        with suppress(OSError):
            print(self.root.name, action.__name__, ascii(action()))

    def folder(self):
        return self.root / self.random.choice(FOLDERS)

    def new_path(self):
        path = self.folder() / self.random.choice(NAMES) if self.random.random() < 0.8 else self.folder()
        if path == self.root or path.parent.resolve() != path.parent:
            raise OSError
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def old_path(self):
        found = []
        for folder, folders, files in os.walk(self.root):
            folders[:] = [name for name in folders if name != ".git"]
            found += [Path(folder, name) for name in folders + files if name != ".git"]
        # Git refuses to report on a tree whose submodule has moved or become a link.
        return self.random.choice(sorted(set(found) - {self.root / "sub"}) or [self.root / "a"])

    def text(self):
        lines = [f"line {self.random.randrange(9)}\n" for _ in range(self.random.randrange(8))]
        return "".join(lines) + self.random.choice(["", "", "", "no newline", "\0", "\r\n"])

    def git(self, *args, folder=None):
        git(folder or self.root, "--literal-pathspecs", "-c", "core.editor=true", *args, check=False)
        return args

    def save(self):
        (path := self.new_path()).write_text(self.text())
        return path

    def append(self):
        with open(path := self.old_path(), "a") as file:
            file.write(self.text())
        return path

    def remove(self):
        path = self.old_path()
        shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
        return path

    def rename(self):
        source, target = self.old_path(), self.new_path()
        return source, target != self.root / "sub" and source.rename(target)

    def move_out_or_in(self):
        if os.path.lexists(parked := self.outside / "parked"):
            return (target := self.new_path()) != self.root / "sub" and parked.rename(target)
        return (source := self.old_path()), source.rename(parked)

    def make_folder(self):
        (path := self.new_path()).mkdir()
        return path

    def link(self):
        if (path := self.new_path()) != self.root / "sub":
            path.symlink_to(self.random.choice(["src", "../src", "nowhere", "a"]))
        return path

    def change_mode(self):
        if (path := self.old_path()).is_file():
            path.chmod(self.random.choice([0o644, 0o755]))
        return path

    def change_rules(self):
        info = self.roots[0] / ".git/info"
        file, lines = self.random.choice(
            [
                (self.root / ".gitignore", PATTERNS),
                (self.folder() / ".gitignore", PATTERNS),
                (info / "exclude", PATTERNS),
                (Path.home() / ".config/git/ignore", PATTERNS),
                (self.outside / "excludes", PATTERNS),
                (self.folder() / ".gitattributes", ATTRIBUTES),
                (info / "attributes", ATTRIBUTES),
            ]
        )
        write(file.parent, {file.name: "\n".join(chosen := self.random.sample(lines, self.random.randrange(3)))})
        if file.name == "excludes":
            self.git("config", *self.random.choice([("core.excludesFile", file), ("--unset", "core.excludesFile")]))
        return file, chosen

    def nest_repository(self):
        folder = self.root / self.random.choice(["a", "a/b", "docs"])
        if (folder / ".git").is_dir():
            return folder, shutil.rmtree(folder / ".git")
        return folder.resolve() == folder and self.git("init", "--quiet", folder)

    def use_index(self):
        path = self.old_path()
        commands = [
            ("add", "--all"),
            ("add", "--force", "--", path),
            ("add", "--intent-to-add", "--", path),
            ("rm", "-r", "--cached", "--", path),
            ("mv", "--", path, self.folder() / "moved"),
            ("reset",),
            ("checkout", "--", "."),
            ("clean", "-fd"),
            ("status",),
            ("update-index", self.random.choice(["--assume-unchanged", "--split-index", "--skip-worktree"]), path),
        ]
        return self.git(*self.random.choice(commands))

    def use_refs(self):
        branch = self.random.choice(["main", "task", "one", "team/two"])
        commands = [
            *[("commit", "--all", "--allow-empty", "--message", self.text().strip("\0") or "Empty")] * 4,
            ("switch", "--create", branch),
            ("switch", branch),
            ("switch", "--detach"),
            ("branch", "--delete", "--force", branch),
            ("branch", "--force", branch),
            ("merge", branch),
            ("rebase", branch),
            (self.random.choice(["merge", "rebase"]), "--abort"),
            ("reset", self.random.choice(["--soft", "--mixed", "--hard"]), "HEAD~"),
            ("stash", self.random.choice(["push", "pop"])),
            ("tag", "--force", "--message", "Tag", "v1"),
            ("push", "--force", "--set-upstream", "origin", "HEAD"),
            ("push", "--delete", "origin", branch),
            ("pack-refs", "--all"),
        ]
        return self.git(*self.random.choice(commands))

    def work_in_submodule(self):
        commands = [("commit", "--all", "--allow-empty", "-m", "Inside"), ("add", "--all"), ("reset", "HEAD~")]
        return (self.root / "sub/.git").exists() and self.git(*self.random.choice(commands), folder=self.root / "sub")


def make_roots(tmp_path, seed):
    init_args = ["--object-format=sha256"] * (seed % 5 == 4)
    text = "".join(f"line {number}\n" for number in range(12))
    files = {"a/b/a": text, "src/app.py": text * 2, "src/deep/b": "b\n", "docs/a": "a\n", "build/kept/a": "kept\n"}
    repo = make_repository(tmp_path / "app", files, init_args)
    commit(repo, {".gitignore": "build/\n*.log\n"})
    if seed % 3 == 1:
        git(repo, "config", "core.ignoreCase", "true")
    git(tmp_path, "init", "--quiet", "--bare", *init_args, "origin")
    git(repo, "remote", "add", "origin", tmp_path / "origin")
    task = add_worktree(repo, "task")
    if seed % 2 and not init_args:
        git(task, "submodule", "--quiet", "add", make_repository(tmp_path / "library", {"lib/a": text}), "sub")
    return repo, task


@with_each_watcher
@pytest.mark.timeout(600)
@pytest.mark.long
def test_observation_equals_git_after_any_operations(seed, tmp_path, start_bench, monkeypatch):
    monkeypatch.setattr(untracked, "COARSEST_TIMESTAMP_NS", 50_000_000)  # so that line counts get reused
    repo, task = make_roots(tmp_path, seed)
    # The tighter budgets run out as folders appear, and make the two worktrees take watches from each other.
    bench = start_bench(watch_budget=[None, 24, None, None, None, 17][seed % 6])
    bench.track(repo)
    bench.track(task, base="refs/heads/main")
    user = User(seed, [repo, task], tmp_path)
    for _ in range(ROUNDS):
        loses_events = sys.platform == "linux" and user.random.random() < 0.08
        with bench.losing_events(repo / ".git") if loses_events else nullcontext():
            for _ in range(user.random.choice([1, 1, 2, 6])):
                user.act()
        if user.random.random() < 0.2:
            bench.observer.touch(str(user.root))
        for root in (repo, task):
            bench.agreed(root)
        print("agreed")
