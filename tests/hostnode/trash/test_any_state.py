"""For any worktree state, delete, compaction, garbage collection and restore give the same worktree back."""

import os
import random
import shutil
from contextlib import suppress

from tests.support.git import commit, git, make_repository, write
from tests.support.trash_host import assert_sound, publish, state_of

QUICK_SEEDS = 6
NAMES = ["a", "b", "d/a", "d/b", "d/e/f", "g/h", "x.log", "with space", "-dash", "é", "line\nbreak", "run.bat", "d"]
REFS = ["main", "side", "HEAD~", "main~2"]
COMMANDS = [
    "add --all",
    "add --all",
    "add -- NAME",
    "add --force --intent-to-add -- NAME",
    "rm --cached -r -- NAME",
    "commit -m Work",
    "commit --all -m Work",
    "commit --amend -m Amended",
    "reset --soft REF",
    "reset REF",
    "checkout --detach",
    "checkout -B other REF",
    "checkout --orphan fresh",
    "checkout REF -- NAME",
    "merge --autostash --no-edit REF",
    "merge --no-commit --no-ff REF",
    "rebase --autostash REF",
    "rebase --apply --autostash REF",
    "rebase --exec false main~2",
    "cherry-pick main..side",
    "revert --no-commit HEAD",
    "stash push",
    "stash pop",
    "bisect start HEAD main~2",
    "update-ref refs/worktree/mark HEAD",
    "update-index --split-index",
    "update-index --assume-unchanged -- NAME",
    "update-index --skip-worktree -- NAME",
    "sparse-checkout set --sparse-index d",
    "write-tree",
]


def content(rng):
    return rng.choice([b"", b"line\r\n", rng.randbytes(40), *[b"%d\n" % rng.randrange(10**6)] * 5])


def change_a_file(rng, work):
    path = work / rng.choice(NAMES)
    with suppress(OSError):  # a file may be where a folder is wanted, or the reverse
        rng.choice(
            [
                *[lambda: path.is_symlink() or write(work, {path: content(rng)})] * 5,
                lambda: shutil.rmtree(path) if path.is_dir() else path.unlink(),
                lambda: path.chmod(rng.choice([0o700, 0o755, 0o750])),
                lambda: path.symlink_to(rng.choice(["a", "nowhere"])),
                lambda: (work / "empty" / path.name).mkdir(parents=True),
                lambda: os.utime(path, ns=(1, rng.randrange(10**18))),
            ]
        )()


def test_any_worktree_comes_back_the_same(host, tmp_path, seed):
    rng = random.Random(seed)
    first = {".gitignore": "*.log\n", ".gitattributes": "*.bat text eol=crlf\n"}
    repo = make_repository(tmp_path / "code", first, [f"--object-format={rng.choice(['sha1', 'sha1', 'sha256'])}"])
    for checkout in ("-B main", "-b side", "main"):
        git(repo, "checkout", *checkout.split())
        for _ in range(2):
            commit(repo, {name: content(rng) for name in rng.sample(NAMES[:-1], 6)})
    if seed % 2:
        publish(repo)
    work = host.worktree(repo)
    for _ in range(rng.randrange(5, 40)):
        if rng.random() < 0.5:
            change_a_file(rng, work)
        else:
            words = {"NAME": rng.choice(NAMES), "REF": rng.choice(REFS)}
            git(work, *(words.get(word, word) for word in rng.choice(COMMANDS).split()), check=False)
    git(repo, "branch", "-D", "side")
    before = state_of(work)
    is_unborn = not git(work, "rev-parse", "--quiet", "--verify", "HEAD", check=False)

    host.round_trip(work, repo, with_branch=not is_unborn and rng.random() < 0.5)

    assert state_of(work) == before
    assert_sound(repo)
