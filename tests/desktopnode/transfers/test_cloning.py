import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from msgspec.structs import replace

from stead import BadMessage, NameTaken, NotReady, PathTaken
from stead.desktopnode.transfers.commits import Shipment
from stead.hostnode.runtime import stream_files
from stead.hostnode.runtime.stream_files import StreamFiles
from tests.support.fixtures import Site
from tests.support.git import commit, git, make_repository, write
from tests.support.two_hosts import add_submodule, cloned, needs_lfs, refs, send_commits, task_on_box
from tests.support.waiting import until


def test_a_clone_in_a_state_folder_that_others_can_read_is_private(both, repo):
    both.host_home.chmod(0o755)
    assert cloned(both, repo)[1].parent.stat().st_mode & 0o777 == 0o700


def test_only_what_the_other_lacks_travels_either_way_and_no_ref_changes(both, repo):
    commit(repo, {"big": os.urandom(200_000)})
    project, there = cloned(both, repo)
    assert git(there, "status", "--porcelain") == "" and (there / "big").exists()
    here_tip, there_tip = commit(repo, {"a": "here"}), commit(there, {"b": "there"})
    before = refs(repo), refs(there)
    assert 0 < send_commits(both.desk, project, "local", "box", here_tip) < 2000
    assert 0 < send_commits(both.desk, project, "box", "local", there_tip) < 2000
    assert send_commits(both.desk, project, "local", "box", here_tip) == 0
    assert (git(there, "show", f"{here_tip}:a"), git(repo, "show", f"{there_tip}:b")) == ("here", "there")
    assert (refs(repo), refs(there)) == before


@needs_lfs
def test_nested_submodules_and_large_files_come_too_and_reach_worktrees(both, repo, tmp_path):
    git(repo, "lfs", "install")
    tracked = {".gitattributes": "*.bin filter=lfs -text\n"}
    inner = make_repository(tmp_path / "gone/inner", {"deep": "deep", **tracked, "inner.bin": "inner large"})
    middle = make_repository(tmp_path / "gone/middle")
    add_submodule(middle, inner, "inner")
    add_submodule(repo, middle, "libs/middle")
    commit(repo, {**tracked, "data.bin": "large"})
    shutil.rmtree(tmp_path / "gone")
    notes = []
    project, there = cloned(both, repo, on_note=notes.append)
    task = both.desk.tasks.create(project.id, "work", host="box")
    for root in (there, Path(both.desk.workspaces.get(task.workspace_id).path)):
        assert (root / "data.bin").read_text() == "large"
        assert (root / "libs/middle/inner/inner.bin").read_text() == "inner large"
        assert git(root, "status", "--porcelain") == ""
    assert notes == []

    inner_tip = commit(root / "libs/middle/inner", {"deep": "deeper"})
    commit(root / "libs/middle")
    send_commits(both.desk, project, "box", "local", tip := commit(root, {"data.bin": "larger"}))
    assert git(repo / "libs/middle/inner", "show", f"{inner_tip}:deep") == "deeper"
    assert git(repo, "cat-file", "--filters", f"{tip}:data.bin") == "larger"

    add_submodule(repo, make_repository(tmp_path / "later"), "later")
    shutil.rmtree(tmp_path / "later")
    assert Path(task_on_box(both, project, "newer").path, "later/README.md").exists()


def test_remotes_come_with_their_refs_and_without_logins_hooks_or_settings(both, repo, tmp_path):
    git(tmp_path, "clone", "--quiet", repo, source := tmp_path / "source")
    git(source, "tag", "--annotate", "--message", "One", "v1")
    git(source, "switch", "--quiet", "--create", "private")
    private = commit(source)
    git(source, "remote", "set-url", "origin", "https://ada:hunter2@git.invalid/app.git?token=hunter2")
    git(source, "remote", "add", "helper", "ext::sh -c hunter2")
    git(source, "config", "core.sshCommand", "hunter2")
    write(source, {".git/hooks/pre-push": "hunter2"})
    notes, progress = [], []
    project, there = cloned(both, source, on_note=notes.append, on_progress=lambda *sent: progress.append(sent))
    assert git(there, "remote", "get-url", "origin") == "https://git.invalid/app.git"
    assert refs(there) == "\n".join(line for line in refs(source).split("\n") if "private" not in line)
    assert git(there, "rev-parse", "--abbrev-ref", "HEAD", "@{upstream}").split() == ["main", "origin/main"]
    assert git(there, "symbolic-ref", "refs/remotes/origin/HEAD") == "refs/remotes/origin/main"
    assert git(there, "cat-file", "-t", private, check=False) == ""
    assert not any(b"hunter2" in file.read_bytes() for file in there.rglob("*") if file.is_file())
    assert notes == ["The remote helper was left out, because its URL could start a program."]
    assert progress[-1][0] == progress[-1][1] > 0
    assert both.desk.projects.clone(project.id, "box") == project
    with pytest.raises(NameTaken):
        both.desk.projects.clone(project.id, "box", tmp_path / "elsewhere")


def test_shallow_bare_sha256_empty_and_partial_sources(both, repo, tmp_path):
    tip = commit(repo, {"README.md": "newer"})
    git(repo, "config", "uploadpack.allowFilter", "true")
    for option in ("--depth=1", "--bare", "--filter=blob:none"):
        git(tmp_path, "clone", "--quiet", option, repo.as_uri(), option[2:6])
    for name in ("dept", "bare"):
        project, there = cloned(both, tmp_path / name)
        assert git(there, "rev-parse", "HEAD") == tip and git(there, "fsck") == ""
        assert task_on_box(both, project, name).git.head == tip
    with pytest.raises(NotReady, match="partial clone"):
        cloned(both, tmp_path / "filt")
    git(tmp_path / "filt", "fetch", "--refetch", "--no-filter")
    assert git(cloned(both, tmp_path / "filt")[1], "rev-parse", "HEAD") == tip
    long_ids = make_repository(tmp_path / "long", init_args=["--object-format=sha256"])
    assert git(cloned(both, long_ids)[1], "rev-parse", "HEAD") == git(long_ids, "rev-parse", "HEAD")
    git(tmp_path, "init", "--quiet", "--initial-branch=trunk", "empty")
    assert git(cloned(both, tmp_path / "empty")[1], "symbolic-ref", "HEAD") == "refs/heads/trunk"


def test_a_cut_leaves_no_half_repository_and_the_same_call_resumes(both, repo, tmp_path, monkeypatch):
    commit(repo, {"big": os.urandom(24 * 2**20)})
    target = tmp_path / "code/app"

    def cut(done, total):
        if done > 2**20:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cloned(both, repo, target, on_progress=cut)
    assert not target.parent.exists()
    until(lambda: not any(both.desk_home.glob("host/streams/*")))
    [begun] = (both.host_home / "host/streams").glob("*.part")
    both.stop_host()
    both.start_host()
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(both.desk.projects, "adopt", lambda *args, **options: 1 / 0)
        both.desk.projects.clone(both.desk.projects.list()[0].id, "box", target)
    assert not begun.exists() and not any(target.glob(".git/objects/tmp_*"))
    monkeypatch.delattr(Shipment, "send")
    assert cloned(both, repo, target)[1] == target and git(target, "status", "--porcelain") == ""


def test_a_pack_is_checked_while_it_travels_and_again_after_a_stall(both, repo, monkeypatch):
    project, there = cloned(both, repo)
    follow, followed = StreamFiles.follow_upload, []
    monkeypatch.setattr(StreamFiles, "follow_upload", lambda *args: followed.append(args) or follow(*args))
    for stall_s in (3, -1):
        monkeypatch.setattr(stream_files, "_STALL_S", stall_s)
        send_commits(both.desk, project, "local", "box", tip := commit(repo, {"big": os.urandom(8 * 2**20)}))
        assert git(there, "cat-file", "-s", f"{tip}:big") == str(8 * 2**20)
        assert list((both.host_home / "host/streams").iterdir()) == []
    assert len(followed) == 2


def test_commands_that_come_together_share_one_clone(both, repo):
    project = both.desk.projects.add(repo)
    with ThreadPoolExecutor() as pool:
        made = list(pool.map(lambda name: task_on_box(both, both.desk.projects.clone(project.id, "box"), name), "abc"))
    assert len({each.repository_id for each in made}) == len(os.listdir(both.host_home / "repositories")) == 1


def test_a_shallow_submodules_later_commit_reaches_a_worktree(both, repo, tmp_path):
    commit(inner := make_repository(tmp_path / "inner"))
    git(repo, "submodule", "--quiet", "add", "--depth=1", inner.as_uri(), "inner")
    commit(repo)
    shutil.rmtree(inner)
    project, _ = cloned(both, repo)
    tip = commit(repo / "inner", {"later": "later"})
    commit(repo)
    assert git(Path(task_on_box(both, project, "work").path, "inner"), "rev-parse", "HEAD") == tip


def test_a_remote_host_can_be_the_source_for_another_and_for_this_machine(both, repo, broker, tmp_path):
    commit(repo, {"big": os.urandom(200_000)})
    project = both.desk.projects.add(repo, host="box")
    with Site(tmp_path / "other-desk", tmp_path / "other", "other", broker.url):
        both.desk.hosts.add("other")
        for host in ("other", "local"):
            there = both.desk.projects.clone(project.id, host).repository_on(host).path
            assert refs(there) == refs(repo) and git(there, "status", "--porcelain") == ""


def test_a_source_that_lies_about_its_pack_puts_nothing_here(both, repo, tmp_path, monkeypatch):
    commit(repo, {"big": os.urandom(200_000)})
    project, streams = both.desk.projects.add(repo, host="box"), both.node.core.context.streams
    honest = streams.offer

    def endless(offer_id, offset, stream):
        while True:
            stream.write(bytes(2**16))

    def lying(**fields):
        return lambda *args: offer if (offer := honest(*args)).inline else replace(offer, **fields)

    for liar, name, lie in (
        (streams, "offer", lying(size=10**5)),
        (streams, "offer", lying(size=10**6)),
        (streams, "offer", lying(size=2**40)),
        (streams, "offer", lying(digest="0" * 64)),
        (streams.files, "send_offer", endless),
    ):
        with monkeypatch.context() as patch, pytest.raises(BadMessage):
            patch.setattr(liar, name, lie)
            both.desk.projects.clone(project.id, "local", tmp_path / "here")
        assert not (tmp_path / "here").exists()
    assert both.desk.projects.clone(project.id, "local", tmp_path / "here").repository_on("local")


def test_a_folder_that_holds_anything_is_left_alone(both, repo, tmp_path):
    write(tmp_path, {"taken/mine": "mine"})
    for path in ("taken", "taken/mine", "taken/mine/below"):
        with pytest.raises(PathTaken):
            cloned(both, repo, tmp_path / path)
    assert os.listdir(tmp_path / "taken") == ["mine"]


def test_a_refused_pack_leaves_nothing_at_the_path(both, repo, tmp_path):
    blob = git(repo, "rev-parse", "HEAD:README.md")
    tree = git(repo, "mktree", input=f"100644 blob {blob}\t.GIT\n".encode())
    git(repo, "update-ref", "HEAD", git(repo, "commit-tree", "-m", "Bad", tree))
    with pytest.raises(BadMessage, match="hasDotgit"):
        cloned(both, repo, tmp_path / "there")
    assert not (tmp_path / "there").exists()


def test_the_clone_of_a_deleted_project_is_named_when_another_goes_beside_it(both, repo):
    project, first = cloned(both, repo)
    both.desk.projects.delete(project.id)
    both.desk.sync()
    notes = []
    assert cloned(both, repo, on_note=notes.append)[1] != first and f"{first} " in notes[0]
