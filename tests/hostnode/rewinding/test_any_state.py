"""After any file and git operations, and a pruning of all that git can prune, a rewind gives back a checkpoint."""

import os
import random
import shutil
from contextlib import suppress

from tests.support.git import commit, git, make_repository, write
from tests.support.rewinding import Task, left_alone
from tests.support.worktree_state import git_state, on_disk, prune_everything

QUICK_SEEDS = 2

NAMES = ("a", "a/b", "a/b/c", "d/e.txt", "d/f.log", "g.txt", "h.log", ":(top)*", "-n\n\udcff é", "k/.gitignore", "k/l")
CONTENTS = (b"", b"one\n", b"one\r\ntwo\r\n", b"one\ntwo\n", b"\0\1\2\r\n")
RULES = {
    ".gitignore": ("", "*.log\n", "d/\n", "*.log\n!h.log\n", "/a\n"),
    ".gitattributes": ("", "*.txt text eol=crlf\n", "* text=auto\n", "*.txt filter=shout\n"),
}


class Agent:
    def __init__(self, path, seed):
        self.path, self.random = path, random.Random(seed)

    def act(self):
        self.random.choices(*zip(*self.actions().items(), strict=True))[0]()

    def actions(self):
        name, pick = self.random.choice(NAMES), self.random.choice

        def run(*args):
            return lambda: git(self.path, "--literal-pathspecs", "-c", "core.editor=true", *args, check=False)

        return {
            lambda: self.write(name): 14,
            lambda: self.clear(name): 3,
            lambda: self.link(name): 2,
            lambda: self.flip_mode(name): 2,
            lambda: write(self.path, {(file := pick([*RULES])): pick(RULES[file])}): 3,
            run("add", "--all"): 3,
            run("add", "--force", "--", name): 3,
            run("add", "--intent-to-add", "--", pick([name, "."])): 2,
            run("rm", "--cached", "--force", "-r", "--", name): 1,
            run("update-index", pick(["--skip-worktree", "--assume-unchanged", "--no-skip-worktree"]), "--", name): 3,
            run("update-index", pick(["--split-index", "--index-version=4", "--untracked-cache"])): 1,
            run("commit", "--all", "--message", "Work"): 5,
            run("commit", "--amend", "--message", "Again"): 1,
            run("reset", pick(["--hard", "--soft", "--mixed"]), pick(["HEAD", "HEAD~", "main"])): 3,
            run("clean", "-fd"): 1,
            run("stash", pick(["push", "pop", "clear"])): 2,
            run("switch", "--detach"): 1,
            run("switch", "task"): 1,
            run("sparse-checkout", *pick([("set", "a"), ("set", "--sparse-index", "d"), ("disable",)])): 1,
            run(*pick([("merge",), ("rebase",), ("rebase", "--apply"), ("cherry-pick",)]), "other"): 4,
            run(pick(["merge", "rebase"]), "--autostash", "other"): 2,
            run(pick(["merge", "rebase", "cherry-pick"]), pick(["--abort", "--continue"])): 2,
        }

    def write(self, name):
        self.make_room(name)
        write(self.path, {name: self.random.choice([*CONTENTS, b"%d\n" % self.random.getrandbits(30)])})

    def link(self, name):
        self.make_room(name)
        os.symlink(self.random.choice(["..", "d", "nowhere"]), self.path / name)

    def flip_mode(self, name):
        if name in on_disk(self.path) and not (file := self.path / name).is_symlink():
            file.chmod(file.stat().st_mode ^ 0o111)

    def make_room(self, name):
        self.clear(name)
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)

    def clear(self, name):
        file = self.path / name
        for place in (*reversed(file.parents[: name.count("/")]), file):
            with suppress(FileNotFoundError, IsADirectoryError, PermissionError):
                place.unlink()
        shutil.rmtree(file, ignore_errors=True)


def held(path):
    """The files that are tracked or not ignored."""
    listed = git(path, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")
    return {name: content for name, content in on_disk(path).items() if name in listed}


def test_a_rewind_gives_back_files_index_and_head(host, tmp_path, seed):
    repo = make_repository(tmp_path / "app", {"g.txt": "base\n", "d/e.txt": "base\n", "a/b": "base\n"})
    git(repo, "config", "filter.shout.clean", "tr A-Z a-z")
    git(repo, "config", "filter.shout.smudge", "tr a-z A-Z")
    if seed % 2:
        git(tmp_path, "clone", "--quiet", "--bare", repo, "origin")
        git(repo, "remote", "add", "--fetch", "origin", tmp_path / "origin")
    git(repo, "switch", "--quiet", "--create", "other")
    commit(repo, {"g.txt": "other\n", "k/l": "other\n"})
    git(repo, "switch", "--quiet", "main")
    task = Task(host, host.create(host.register(repo), "task"))
    commit(task.path, {"g.txt": "task\n"})
    agent, saved = Agent(task.path, seed), []
    for _ in range(3):
        for _ in range(agent.random.randint(1, 12)):
            agent.act()
        saved.append((task.save(), held(task.path), git_state(task.path)))
    for _ in range(6):
        agent.act()

    for checkpoint, files, wanted in agent.random.sample(saved, len(saved)):
        before, held_before = on_disk(task.path), held(task.path)
        prune_everything(task.path)

        left = left_alone(task.rewind(checkpoint))

        after = on_disk(task.path)
        assert git_state(task.path) == wanted
        assert set(left.values()) <= {"ignored-then", "in-the-way"}
        unheld = before.keys() - held_before
        assert {name: after.get(name) for name in unheld} == {name: before[name] for name in unheld}
        for name, reason in left.items():
            if reason == "in-the-way":
                assert any(f"{one}/".startswith(f"{name}/") or name.startswith(f"{one}/") for one in (*unheld, *left))
        named = {*left, *(unheld - files.keys())}
        assert {name: after[name] for name in after.keys() - named} == {
            name: files[name] for name in files.keys() - named
        }
        git(task.path, "fsck", "--no-dangling", "--no-reflogs")


def test_a_rewind_gives_back_the_inside_of_a_submodule(host, repo, tmp_path, seed):
    library = make_repository(tmp_path / "library", {"g.txt": "base\n", "d/e.txt": "base\n", "a/b": "base\n"})
    git(repo, "submodule", "add", "--quiet", library, "library")
    commit(repo)
    task = Task(host, host.create(host.register(repo), "task"))
    agent, saved = Agent(inner := task.path / "library", seed), []
    for _ in range(4):
        for _ in range(agent.random.randint(1, 10)):
            agent.act()
        saved.append((task.save(), held(inner), git_state(inner)))

    for checkpoint, files, wanted in agent.random.sample(saved, len(saved)):
        unheld = on_disk(inner).keys() - held(inner)

        left = {path.removeprefix("library/") for path in left_alone(task.rewind(checkpoint))}

        after, found, named = on_disk(inner), git_state(inner), left | (unheld - files.keys())
        assert (found["head"], found["index"], found["staged"]) == (wanted["head"], wanted["index"], wanted["staged"])
        assert unheld <= after.keys()
        assert {name: after[name] for name in after.keys() - named} == {
            name: files[name] for name in files.keys() - named
        }
