"""What a host does with input that another host has got wrong."""

import hashlib
from pathlib import Path

import pytest

from stead import BadMessage, NotReady
from stead.hostnode.git import fork_point
from stead.hostnode.git.checkout import checkout_at
from stead.hostnode.git.reader import RefReader
from stead.hostnode.transfers import layouts, named_files
from stead.hostnode.transfers.large_files import LargeFileStores
from stead.hostnode.transfers.objects import find_lack, take_pack, write_pack
from stead.hostnode.transfers.stores import Copies, begin
from stead.messages.transfers import Lack, Layout, Remote, Sample
from tests.support.git import commit, git, make_repository, write


@pytest.fixture
def target(tmp_path):
    return make_repository(tmp_path / "target", {"other": "history"}) / ".git"


def packed(source, tip, known=()):
    ends = write_pack(source / ".git", Lack([tip], [*known]), file := source.parent / "sent.pack")
    return file, [tip], ends


def stored(git_dir):
    return sorted((git_dir / "objects").rglob("*"))


def test_a_damaged_or_incomplete_pack_leaves_nothing(repo, target, tmp_path):
    first, tip, before = git(repo, "rev-parse", "HEAD"), commit(repo, {"a": "a"}), stored(target)
    with pytest.raises(BadMessage):
        take_pack(target, *packed(repo, tip, known=[first]))
    file, _, _ = packed(repo, first)
    with pytest.raises(BadMessage, match="not whole"):
        take_pack(target, file, [tip])
    file.write_bytes(file.read_bytes()[:-30])
    with pytest.raises(BadMessage):
        take_pack(target, file, [first])
    git(tmp_path, "clone", "--quiet", "--depth=1", repo.as_uri(), "shallow")
    with pytest.raises(NotReady, match="shallow"):
        take_pack(target, *packed(tmp_path / "shallow", tip))
    assert stored(target) == before and not (target / "shallow").exists()


def test_few_objects_arrive_loose_as_in_a_fetch_and_many_as_a_pack(repo, target):
    first = git(repo, "rev-parse", "HEAD")
    take_pack(target, *packed(repo, first))
    few = commit(repo, {"README.md": "changed"})
    assert fork_point._tip(reader := RefReader(target), few) is None
    take_pack(target, *packed(repo, few, known=[first]))
    assert not [*target.glob("objects/pack/*")] and fork_point._tip(reader, few) == few
    many = commit(repo, {str(number): str(number) for number in range(100)})
    take_pack(target, *packed(repo, many, known=[few]))
    assert len([*target.glob("objects/pack/*.pack")]) == 1
    git(target, "fsck", many)


@pytest.mark.parametrize("where", ["pack", "alternate"])
def test_few_objects_that_are_there_already_arrive_without_a_second_copy(repo, target, where):
    head = git(repo, "rev-parse", "HEAD")
    if where == "pack":
        take_pack(target, *packed(repo, head), is_new=True)
    else:
        write(target, {"objects/info/alternates": f"{repo}/.git/objects\n"})
    before = stored(target)
    take_pack(target, *packed(repo, head))
    assert stored(target) == before
    git(target, "fsck", head)


def test_old_harmless_faults_pass(repo, target):
    def literally(kind, content):
        return git(repo, "hash-object", "-w", "--literally", "-t", kind, "--stdin", input=content)

    tree = literally("tree", b"040000 src\0" + bytes.fromhex(git(repo, "rev-parse", "HEAD:src")))
    old = literally("commit", f"tree {tree}\nauthor <a@b>1 +05\ncommitter A <a@b> 01 +051800\n\nOld\n".encode())
    tag = literally("tag", f"object {tree}\ntype tree\ntag v2.6.11-tree\n\nNo tagger\n".encode())
    for tip in (old, tag):
        take_pack(target, *packed(repo, tip))
    assert find_lack(target, [old, tag], Sample("sha1", [])).tips == []


def test_a_commit_that_is_here_without_its_files_is_lacking(repo, target):
    tip = git(repo, "rev-parse", "HEAD")
    text = git(repo, "cat-file", "commit", tip) + "\n"
    assert git(target, "hash-object", "-w", "-t", "commit", "--stdin", input=text.encode()) == tip
    assert find_lack(target, [tip], Sample("sha1", [])).tips == [tip]


def test_a_submodules_name_leads_neither_outside_nor_into_another(target):
    copies = Copies([checkout_at(target.parent)])
    copies.receiving_submodule("libs/a", "sha1")
    for name in ("../hooks", "/absolute", "", "a/../../b", "..\\b", "libs/a/hooks", "libs/a/new", "libs"):
        with pytest.raises(BadMessage):
            copies.receiving_submodule(name, "sha1")


def test_an_lfs_object_must_match_its_id(target, tmp_path):
    (tmp_path / "batch").write_bytes(b"other")
    with pytest.raises(BadMessage):
        LargeFileStores([target]).take_batch(tmp_path / "batch", [(hashlib.sha256(b"meant").hexdigest(), 5)])
    assert not any(map(Path.is_file, (target / "lfs").rglob("*")))


def test_a_layout_sets_no_other_ref_and_no_remote_that_starts_a_program(tmp_path):
    begin(git_dir := tmp_path / "new/.git", "sha1")
    for name in ("refs/heads/other", "refs/replace/a", "HEAD", "refs/tags/a\0b"):
        with pytest.raises(BadMessage):
            layouts.apply_layout(git_dir, Layout("main", None, None, {name: "1" * 40}, {}, []), [])
    bad = [
        "ext::true",
        "fd::3",
        "odd://a/b",
        "-u:b",
        "ssh://-o/b",
        "a@-o:b",
        "a:-b",
        "./in.git",
        "/proc/self/cwd/in.git",
    ]
    bad += [f"{tmp_path}/new/in.git", f"file://{tmp_path}/x/../new/in.git", "https://a.invalid/\nb"]
    good = ["git@a.invalid:b/c.git", "ssh://git@a.invalid:22/b", "https://a.invalid/b", f"{tmp_path}/other.git"]
    remotes = [Remote(f"r{number}", [url], [], ["+refs/*:refs/*"]) for number, url in enumerate([*good, *bad])]
    notes = layouts.apply_layout(git_dir, Layout("main", None, None, {}, {}, remotes), [git_dir.parent])
    assert [git(git_dir, "remote", "get-url", name) for name in git(git_dir, "remote").split()] == good
    assert len(notes) == len(bad) and git(git_dir, "config", "remote.r0.fetch") == "+refs/heads/*:refs/remotes/r0/*"


@pytest.mark.parametrize("path", ["../a", "/a", "a//b", ".git/config", "a/.GIT./b", "GIT~1/a", "a\nb", ".g\u200cit/a"])
def test_a_files_path_stays_among_the_checkouts_files(path):
    with pytest.raises(BadMessage):
        named_files._checked(path)
