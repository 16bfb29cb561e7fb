import os
import random
import shutil

import pytest

from stead import DiffTotal, FileChange, InvalidInput, NotFound, NotReady
from stead.hostnode.kinds.workspaces import Workspaces
from tests.support.git import commit, git, make_repository, write
from tests.support.review import LINES, Task, edited

ODD_NAMES = ["-dash", "sp ace", "tab\t", "new\nline", 'quo"te', ":(glob)*", "é", os.fsdecode(b"\xff")]


def test_the_patch_holds_all_the_work_whatever_the_settings(site, repo, tmp_path):
    fork = commit(repo, {".gitattributes": "a diff=shout\n"})
    task = Task.new(site.desk, site.desk.projects.add(repo, host=site.host), "t")
    task.commit({"a": edited(at1="committed")})
    task.git("mv", "b", "renamed")
    task.write({"large": random.Random(1).randbytes(200_000), "crlf": "1\r\n2", **dict.fromkeys(ODD_NAMES, "odd\n")})
    (task.path / "lib/c").chmod(0o755)
    (task.path / "lib/d").unlink()
    (task.path / "lib/d").symlink_to("c")
    commit(repo, {"theirs": "1"})
    plain = task.patch()
    settings = "diff.noprefix=true diff.external=false diff.shout.textconv=rev color.ui=always diff.context=0"
    for setting in [*settings.split(), "diff.renames=false", "diff.relative=true", "diff.mnemonicPrefix=true"]:
        git(repo, "config", *setting.split("="))
    assert task.patch() == plain
    task.assert_patch_gives_worktree(tmp_path, fork)
    files = {file.path: file for file in task.diff().files}
    assert files["renamed"] == FileChange("renamed", "b", "renamed", 0, 0, False)
    assert files["large"] == FileChange("large", None, "added", 0, 0, True)
    assert files["lib/d"].status == "type_changed"
    site.desk.refresh()
    assert task.mirrored.git.total == task.diff().total == DiffTotal(14, 12, 10)


def test_paths_and_a_checkpoint_narrow_it(new, local_site):
    task = new("t", {"a": "1\n", "lib/c": "1\n", "*": "1\n"})
    assert task.changed(paths=["lib/"]) == task.changed(paths=[f"{task.path}/x/../lib/c"]) == ["lib/c"]
    assert task.changed(paths=["*"]) == ["*"]
    assert task.changed(paths=["."]) == ["*", "a", "lib/c"]
    assert task.patch(paths=["nothing"]) == b""
    for path in ("../app", "/etc", "a\0"):
        with pytest.raises(InvalidInput, match="not a path inside"):
            task.diff(paths=[path])
    local_site.node.core.context.definition(Workspaces).checkpoints.take(task.id, "manual", "before")
    task.write({"a": "2\n"})
    assert task.patch(since="before").endswith(b"@@ -1 +1 @@\n-1\n+2\n")
    with pytest.raises(NotFound):
        task.diff(since="never")


def test_only_its_own_work_counts_while_it_takes_in_its_base(new, repo):
    task = new("t")
    task.commit({"a": edited(at1="mine")})
    commit(repo, {"a": edited(at1="theirs"), "theirs": "1"})
    for operation in ("merge", "rebase"):
        task.git(operation, "main", check=False)
        assert task.changed() == ["a"]
        task.write({"a": edited(at1="both")})
        task.git("add", "a")
        assert task.conflicts() == {}
        assert task.mirrored.git.total == DiffTotal(1, 1, 1)
        task.git(operation, "--abort")
        assert task.conflicts() == {"base": ["a"]}
    task.git("merge", "-Xours", "--no-edit", "main")
    task.git("switch", "--detach")
    assert task.changed() == ["a"]


def test_a_stacked_task_outlives_a_rewritten_or_deleted_base(new, repo):
    parent = new("parent")
    parent.commit({"a": edited(at1="parent")})
    child = new("child", {"mine": "1\n"}, base="parent")
    assert (child.changed(), child.diff().base, child.diff().notes) == (["mine"], "refs/heads/parent", ())
    first = parent.git("rev-parse", "HEAD")
    child.git("merge", parent.commit({"later": "1\n"}))
    parent.git("commit", "--amend", "--message", "Reworded")
    assert child.changed() == ["mine"]
    child.git("reset", "--keep", first)
    parent.git("switch", "--detach")
    parent.git("branch", "-D", "parent")
    assert child.changed() == ["a", "mine"] and "deleted without landing" in child.diff().notes[0]
    commit(repo, {"a": edited(at1="parent")}, "Squashed")
    assert child.changed() == ["mine"] and "its base no longer has" in child.diff().notes[0]


def test_any_git_workspace_has_a_diff(new, desk, repo, tmp_path):
    (repo / "a").write_text("1\n")
    assert Task(desk, desk.workspaces.register(repo).id).changed() == ["a"]
    git(tmp_path, "init", "unborn")
    (tmp_path / "unborn/first").write_text("1\n")
    assert Task(desk, desk.workspaces.register(tmp_path / "unborn").id).changed() == ["first"]
    orphan = new("t")
    orphan.git("switch", "--orphan", "pages")
    orphan.commit({"index.html": "1\n"})
    assert (orphan.changed(), orphan.diff().notes) == (["index.html"], ("It has no history in common with main.",))
    assert orphan.conflicts() is None
    git(tmp_path, "init", "--bare", "bare")
    (tmp_path / "plain").mkdir()
    for name in ("bare", "plain"):
        with pytest.raises(NotReady):
            desk.review.diff(desk.workspaces.register(tmp_path / name).id)


@pytest.mark.parametrize("option", ["--depth=1", "--filter=blob:none", "--sparse"])
def test_a_clone_that_lacks_parts(desk, repo, tmp_path, option):
    git(repo, "config", "uploadpack.allowFilter", "true")
    fork = commit(repo)
    git(tmp_path, "clone", option, f"file://{repo}", "clone")
    task = Task.new(desk, desk.projects.add(tmp_path / "clone"), "t", base="origin/main")
    task.commit({"a": edited(at1="mine")})
    task.write({"new": "1\n"})
    commit(repo, {"b": "theirs\n"})
    task.git("fetch", *[option] * (option == "--depth=1"))
    assert task.changed() == ["a", "new"]
    task.assert_patch_gives_worktree(tmp_path, fork)
    assert task.conflicts() == {}


def test_filters_line_endings_and_submodules_are_seen_as_git_sees_them(new, repo, tmp_path):
    git(repo, "config", "filter.upper.clean", "tr a-z A-Z")
    git(repo, "config", "filter.upper.smudge", "tr A-Z a-z")
    git(repo, "submodule", "add", make_repository(tmp_path / "inner"), "inner")
    git(repo, "config", "--file", ".gitmodules", "submodule.inner.ignore", "dirty")
    fork = commit(repo, {".gitattributes": "*.up filter=upper\n*.bat text eol=crlf\n", "x.up": "x\n", "y.bat": LINES})
    task = new("t", {"x.up": "x\ny\n", "y.bat": edited(at1="one").replace("\n", "\r\n")})
    task.git("submodule", "update", "--init")
    commit(task.path / "inner", {"more": "1"})
    assert task.diff().total == DiffTotal(3, 3, 2)
    task.assert_patch_gives_worktree(tmp_path, fork)


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs git-lfs")
def test_an_lfs_file_shows_as_its_pointer(new, repo, tmp_path):
    git(repo, "lfs", "install", "--local")
    fork = commit(repo, {".gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text\n", "x.bin": b"\0one"})
    task, other = new("t", {"x.bin": b"\0two"}), new("u", {"x.bin": b"\0three"})
    assert b"+oid sha256:" in task.patch()
    task.assert_patch_gives_worktree(tmp_path, fork)
    assert task.conflicts() == {other.id: ["x.bin"]}


def test_what_a_checkpoint_leaves_out_is_named(new):
    task, other = new("t", {"small": "1\n"}), new("u", {"a": "1\n"})
    with (task.path / "huge").open("wb") as file:
        file.truncate(2**30)
    make_repository(task.path / "nested")
    assert task.diff().left_out == ("huge", "nested/")
    assert task.diff(paths=["small"]).left_out == ()
    assert other.conflicts() == {}
    assert task.mirrored.git.total == task.diff().total
    other.write({"huge": "1\n"})
    assert other.conflicts() is None
    assert "'huge', which is left out" in other.mirrored.review_problem


def test_a_folder_that_comes_back_is_seen(new):
    task = new("t")
    (task.path / "lib").rename(task.path.parent / "away")
    assert task.diff().total == DiffTotal(2, 0, 18)
    (task.path.parent / "away/c").write_text("1\n")
    (task.path.parent / "away").rename(task.path / "lib")
    assert task.diff().total == DiffTotal(1, 1, 9)


def test_commits_that_were_moved_from_main_to_a_branch_are_its_own(new, repo):
    commit(repo, {"mine": "1\n"})
    git(repo, "branch", "moved")
    git(repo, "reset", "--hard", "HEAD~")
    assert new("t", branch="moved").changed() == ["mine"]


def test_a_storm_of_untracked_files_is_named_and_hides_no_other_work(home, request):
    write(home, {"host.toml": "checkpoint_untracked_files = 5\n"})
    home.chmod(0o700)
    new = request.getfixturevalue("new")
    task, other = new("t", {"a": "1\n", **{f"out/{number}": "" for number in range(20)}}), new("u", {"b": "1\n"})
    assert (task.changed()[0], task.diff().left_out) == ("a", ("out/",))
    assert (task.conflicts(), task.mirrored.git.total, other.conflicts()) == (None, None, {})
    assert "too many untracked files" in task.mirrored.review_problem


def test_with_its_base_a_diff_of_unrelated_history_shows_every_file(desk, repo, tmp_path):
    git(repo, "fetch", "--quiet", make_repository(tmp_path / "other", {"theirs": "1"}), "main:refs/pull/7/head")
    task = desk.tasks.create(desk.projects.add(repo).id, "review", base="pull/7/head")
    found = desk.review.diff(task.id, with_base=True)
    assert [each.path for each in found.files] == ["theirs"] and "all its files are shown" in found.notes[0]
    with pytest.raises(InvalidInput, match="not at both"):
        desk.review.diff(task.id, since="1m", with_base=True)
