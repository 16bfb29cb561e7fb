"""The source's own packer is made to lie, and the target must refuse before it has made anything."""

import io
import random
import zlib
from collections import Counter
from contextlib import suppress

import pytest
from msgspec.structs import replace

from stead import SteadError, TooLarge
from stead.hostnode.checkpoints.capture import IndexEntry, SparseRules
from stead.hostnode.checkpoints.submodules import Submodule
from stead.hostnode.checkpoints.trees import FILE, Entry, Trees
from stead.hostnode.moving import unpacking
from stead.hostnode.moving.operations import screen
from stead.hostnode.moving.pack_sizes import claimed_sizes
from stead.hostnode.moving.packing import Packing
from stead.messages import codec
from stead.messages.errors import BadMessage
from tests.support.git import commit, git, write


def lies(capture, objects):
    trees, blob = Trees(objects), objects.write("blob", b"x" * 200)

    def adding(path, tree=capture.files, oid=blob):
        return trees.edit(tree, {path: Entry(FILE, oid)})

    def listing(value):
        return objects.write("blob", codec.encode(value))

    outside = listing({"sub": Submodule(capture.head, kept_in="modules/../../..")})
    return [
        ("hasDotdot", {"files": adding("../outside")}),
        ("hasDotgit", {"files": adding("a/.GIT/config")}),
        ("hasDotgit", {"staged": adding(".git/hooks/post-checkout")}),
        ("git operation", {"operation": adding("config.worktree", trees.empty)}),
        ("git operation", {"operation": adding("hooks/pre-commit", trees.empty)}),
        ("ref of a git operation", {"operation_refs": {"refs/heads/main": capture.head}}),
        ("id of a git object", {"operation_refs": {"ORIG_HEAD": f"{capture.head}\ndelete refs/heads/main"}}),
        ("path inside", {"special_entries": listing([IndexEntry("../outside", FILE, blob, flags=1)])}),
        ("malformed entry", {"special_entries": listing([IndexEntry("a", 0o104755, blob)])}),
        ("sparse setting", {"sparse": SparseRules(b"/*", {"core.fsmonitor": "true"})}),
        ("path inside", {"submodules": adding("states", trees.empty, outside)}),
        ("branch", {"branch": "--force"}),
        ("the limit is 100", {"files": adding("large")}),
    ]


def test_each_lie_is_refused_and_leaves_the_task_where_it_was(pair, monkeypatch):
    task, path = pair.new()
    write(path, {"draft": "draft"})
    checkpoints = pair.local.core.context.definitions[0].checkpoints
    objects = checkpoints.reader(task.workspace_id, checkpoints.environment(task.workspace_id))
    honest, refs = Packing._saved, git(pair.repos["box"], "for-each-ref")
    for refusal, changes in lies(checkpoints.current(task.workspace_id), objects):

        def lying(packing, changes=changes):
            *earlier, last = honest(packing)
            return [replace(last, capture=replace(last.capture, **changes)), *earlier, last]

        with monkeypatch.context() as patched, pytest.raises(SteadError, match=refusal):
            patched.setattr(Packing, "_saved", lying)
            patched.setattr(unpacking, "MAX_FILE_BYTES", 100 if "limit" in refusal else 1000)
            pair.move(task, "box")
    assert pair.desk.tasks.get(task.id) == task and pair.worktrees("box") == 0
    assert git(pair.repos["box"], "for-each-ref") == refs and not any(pair.site.host_home.glob("host/moving/*"))
    assert pair.desk.trash.list() == []


@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("rebase-merge/git-rebase-todo", b" \tx\tharm\nexec harm\r\nu refs/heads/harm\n"),
        ("sequencer/todo", b"exec harm"),
        ("sequencer/opts", b"[options]\n\tstrategy = harm\n"),
        ("sequencer/opts", b"[include]\n\tpath = harm\n"),
        ("rebase-apply/apply-opt", b" '--build-fake-ancestor=harm'"),
        ("rebase-merge/refs-to-delete", b"refs/rewritten/../heads/harm\n"),
        ("rebase-merge/update-refs", b"refs/heads/harm\n"),
        ("rebase-merge/unknown", b"harm"),
    ],
)
def test_an_operation_keeps_nothing_that_runs_a_program_or_reaches_beyond_it(path, content):
    kept = screen({path: content}, b"#").files.get(path, b"")
    assert not [line for line in kept.split(b"\n") if b"harm" in line and not line.startswith(b"#")]


def test_an_oversized_file_is_refused_before_git_unpacks_anything(pair, monkeypatch):
    task, path = pair.new()
    write(path, {"draft": "draft", "large": "x" * 5000})
    monkeypatch.setattr(unpacking, "MAX_FILE_BYTES", 4999)
    unpacked, take_pack = [], unpacking.take_pack
    monkeypatch.setattr(unpacking, "take_pack", lambda *args, **kw: unpacked.append(take_pack(*args, **kw)))
    with pytest.raises(TooLarge, match="5,000 bytes as one blob, and the limit is 4,999"):
        pair.move(task, "box")
    assert unpacked == [] and pair.worktrees("box") == 0


@pytest.mark.parametrize("deltas", [["--delta-base-offset"], []])
def test_the_sizes_that_a_pack_claims_are_those_that_git_finds(repo, tmp_path, deltas):
    noise = random.Random(1).randbytes(60_000).hex()
    for number in range(3):
        commit(repo, {"noise": noise + "more" * number, "zeros": "0" * (3 * 2**20 + number), "empty": ""})
    name = git(repo, "pack-objects", "--revs", *deltas, tmp_path / "p", input=b"HEAD\n")
    content = (tmp_path / f"p-{name}.pack").read_bytes()
    found = git(repo, "cat-file", "--batch-all-objects", "--batch-check=%(objectsize)").split()
    claimed = list(claimed_sizes(io.BytesIO(content), 20))
    assert Counter(map(int, found)) <= Counter(size for _, size in claimed)
    assert len(claimed) == len(found) + [kind for kind, _ in claimed].count("object") // 2 > len(found)
    for length in range(0, len(content), 997):
        cut_short = []
        with suppress(BadMessage):
            cut_short.extend(claimed_sizes(io.BytesIO(content[:length]), 20))
        assert cut_short == claimed[: len(cut_short)]


@pytest.mark.parametrize(
    "first",
    [b"\xb0" + b"\x80" * 9 + b"\0" + zlib.compress(b""), b"\x70" + bytes(20) + zlib.compress(b"")],
    ids=["a padded size", "an empty delta"],
)
def test_damage_that_git_reads_past_hides_no_later_object(first):
    with pytest.raises(BadMessage, match="damaged"):
        list(claimed_sizes(io.BytesIO(b"PACK\0\0\0\2\0\0\0\2" + first + b"\x30" + zlib.compress(b"")), 20))
