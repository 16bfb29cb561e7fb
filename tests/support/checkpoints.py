"""A task's worktree, and checks of its captures against the disk and against git."""

import os
import shutil
import subprocess
from pathlib import Path

from stead.hostnode.checkpoints.capture import IndexFlag
from stead.hostnode.rewinding.contents import Contents
from tests.support.git import git
from tests.support.waiting import until


class Task:
    def __init__(self, host, repo, name="work", *, awaits_first=True):
        self.host, self.repo = host, repo
        self.id = host.create(host.register(repo), name)
        self.path = host.path(self.id)
        if awaits_first:
            self.checkpoints.current(self.id)
            until(self.history)

    @property
    def checkpoints(self):
        return self.host.workspaces.checkpoints

    @property
    def folder(self):
        return self.checkpoints.folders.root / self.id

    def history(self):
        return self.checkpoints.history(self.id)

    def take(self, label=""):
        return self.checkpoints.take(self.id, "manual", label, thorough=False)

    def capture(self, checkpoint):
        return self.checkpoints.capture_of(self.id, checkpoint)

    def ask(self, *args, input=None, **env):
        """Git in the worktree, reading the checkpoints too and writing no object to the repository."""
        environment = os.environ | self.checkpoints.scratch_environment(self.id) | env
        result = subprocess.run(["git", "-C", self.path, *args], env=environment, capture_output=True, input=input)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def listing(self, tree):
        lines = os.fsdecode(self.ask("ls-tree", "-r", "-z", tree)).split("\0")[:-1]
        return {line.partition("\t")[2]: (line[:6], line.partition("\t")[0].split()[2]) for line in lines}

    def files(self, capture):
        """Each with its mode and bytes."""
        entries = {path: entry for path, entry in self.listing(capture.files).items() if entry[0] != "160000"}
        output = self.ask("cat-file", "--batch", input="".join(f"{oid}\n" for _, oid in entries.values()).encode())
        found = {}
        for path, (mode, _) in entries.items():
            header, _, output = output.partition(b"\n")
            size = int(header.split()[2])
            found[path], output = (mode, output[:size]), output[size + 1 :]
        return found

    def text(self, checkpoint, path):
        return self.files(self.capture(checkpoint)).get(path, (None, None))[1]

    def on_disk(self):
        found = {}
        for name in git(self.path, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")[:-1]:
            file = self.path / name
            if os.path.realpath(file.parent) != str(file.parent):
                continue
            if file.is_symlink():
                found[name] = "120000", os.fsencode(os.readlink(file))
            elif file.is_file():
                found[name] = "100755" if file.stat().st_mode & 0o100 else "100644", file.read_bytes()
        return found

    def gits_view(self):
        index = Path(git(self.path, "rev-parse", "--absolute-git-dir"), "index")
        copy = self.repo.parent / "index-copy"
        shutil.copy2(index, copy) if index.exists() else copy.unlink(missing_ok=True)
        self.ask("-c", "core.splitIndex=false", "add", "-A", GIT_INDEX_FILE=str(copy))
        return self.ask("-c", "core.splitIndex=false", "write-tree", GIT_INDEX_FILE=str(copy)).decode().strip()

    def index(self, capture):
        """As `git ls-files --stage -v` lists it."""
        entries = {(path, 0): ("H", *entry) for path, entry in self.listing(capture.staged).items()}
        for each in self.special_entries(capture):
            tag = "M" if each.stage else "S" if each.flags & IndexFlag.SKIP_WORKTREE else "H"
            tag = tag.lower() if each.flags & IndexFlag.ASSUME_UNCHANGED else tag
            entries[each.path, each.stage] = tag, f"{each.mode:o}", each.oid
        return {f"{' '.join(entry)} {stage}\t{path}" for (path, stage), entry in entries.items()}

    def special_entries(self, capture):
        return [
            each for stages in Contents(self.checkpoints, self.id).special_entries(capture).values() for each in stages
        ]

    def assert_true(self, **options):
        """Returns the present capture."""
        capture = self.checkpoints.current(self.id, **options)
        assert self.files(capture) == self.on_disk()
        assert capture.view == (view := self.gits_view()), (self.listing(capture.view), self.listing(view))
        assert self.index(capture) == set(git(self.path, "ls-files", "--stage", "-v", "-z").split("\0")[:-1])
        assert capture.head == (git(self.path, "rev-parse", "-q", "--verify", "HEAD", check=False) or None)
        assert capture.branch == (git(self.path, "symbolic-ref", "-q", "--short", "HEAD", check=False) or None)
        return capture

    def assert_whole(self, capture):
        """Every object that it needs is there, without any that a check has written."""
        environment = os.environ | self.checkpoints.environment(self.id)
        tips = [capture.commit, *capture.contents, *capture.commits]
        subprocess.run(["git", "-C", self.repo, "rev-list", "--objects", "--quiet", *tips], env=environment, check=True)

    def holds(self, oid):
        environment = os.environ | self.checkpoints.environment(self.id)
        return subprocess.run(["git", "-C", self.repo, "cat-file", "-e", oid], env=environment).returncode == 0


def collect_garbage(repository):
    git(repository, "reflog", "expire", "--expire=now", "--all")
    git(repository, "gc", "--quiet", "--prune=now")
