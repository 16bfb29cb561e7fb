import shutil

import pytest

from stead.messages.errors import GitFailed, UnknownRef
from tests.support.direct_host import new_id
from tests.support.git import commit, git, make_repository, write
from tests.support.waiting import until
from tests.support.workspace_host import branches, worktrees


def cloned(*options, name="clone"):
    def make(repo):
        git(repo, "config", "uploadpack.allowFilter", "true")
        git(repo.parent, "clone", "--quiet", *options, f"file://{repo}", name)
        return repo.parent / name

    return make


def bare_behind_a_git_file(repo):
    project = cloned("--bare", name="project/.bare")(repo).parent
    write(project, {".git": "gitdir: ./.bare\n"})
    return project


def configured(*command):
    return lambda repo: (git(repo, *command), repo)[1]


def with_lfs(repo):
    git(repo, "lfs", "install")
    git(repo, "lfs", "track", "*.md")
    commit(repo, {"README.md": "large\n"})
    return repo


def as_submodule(repo):
    outer = make_repository(repo.parent / "outer")
    git(outer, "submodule", "add", repo, "inner")
    return outer / "inner"


LAYOUTS = {
    "bare": cloned("--bare", name="clone.git"),
    "bare behind a .git file": bare_behind_a_git_file,
    "shallow": cloned("--depth=1"),
    "partial": cloned("--filter=blob:none", "--no-checkout"),
    "sparse": cloned("--sparse"),
    "separate git folder": cloned("--separate-git-dir=elsewhere"),
    "split index": configured("config", "core.splitIndex", "true"),
    "detached": configured("switch", "--detach"),
    "sha-256": lambda repo: make_repository(repo.parent / "long", init_args=["--object-format=sha256"]),
    "lfs": with_lfs,
    "submodule": as_submodule,
}


def files(root):
    return {
        path.relative_to(root): path.read_bytes() for path in root.rglob("*") if path.is_file() and path.name != ".git"
    }


@pytest.fixture
def spares_setting(request):
    return request.node.callspec.params.get("spare", "0") if hasattr(request.node, "callspec") else "0"


@pytest.mark.parametrize("spare", ["0", "1"], ids=["cold", "spare"])
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.long
def test_each_layout_gives_what_git_gives(host, repo, tmp_path, layout, spare):
    commit(repo)
    source = LAYOUTS[layout](repo)
    source_id = host.register(source)
    until(lambda: spare == "0" or host.workspaces.spares.listing())
    made = host.create(source_id)
    git(source, "worktree", "add", tmp_path / "plain")
    assert files(host.path(made)) == files(tmp_path / "plain")
    assert (host.status(made), host[made].git.head) == ("ready", git(source, "rev-parse", "HEAD"))
    assert (host[made].git.dirty, host[source_id].status, host[source_id].problem) == (False, "ready", "")
    assert host.register(tmp_path / "plain") in host.records.all(source_id)
    host.delete(made)
    assert worktrees(source)[1:] == [tmp_path / "plain"]


def test_a_repository_without_commits_registers_and_says_why_it_cannot_have_a_worktree(host, tmp_path):
    git(tmp_path, "init", "empty")
    empty_id = host.register(tmp_path / "empty")
    assert (host[empty_id].git.branch, host[empty_id].git.head) == ("main", None)
    with pytest.raises(UnknownRef, match="no commits yet"):
        host.create(empty_id)


@pytest.fixture
def library(repo, tmp_path):
    """A submodule of `repo` that has one of its own, beside one that is not initialised."""
    library = make_repository(tmp_path / "library")
    git(library, "submodule", "add", make_repository(tmp_path / "deep"), "deep")
    commit(library)
    git(repo, "submodule", "add", "--name", "a=b.c", library, "vendor/my lib")
    git(repo, "submodule", "add", tmp_path / "deep", "unused")
    commit(repo)
    git(repo, "submodule", "update", "--init", "--recursive")
    git(repo, "submodule", "deinit", "unused")
    return library


def test_submodules_come_as_the_main_checkout_has_them_without_their_remotes(host, repo, library, tmp_path):
    unpushed = commit(repo / "vendor/my lib", {"new": "new\n"})
    commit(repo)
    settings = (repo / ".git/config").read_text()
    shutil.rmtree(library)
    shutil.rmtree(tmp_path / "deep")
    made = host.create(host.register(repo))
    inner = host.path(made) / "vendor/my lib"
    assert files(host.path(made)) == {path: data for path, data in files(repo).items() if path.parts[0] != ".git"}
    assert git(inner, "config", "remote.origin.url") == str(library)
    assert git(inner, "rev-list", "HEAD", "--not", "--remotes") == unpushed
    assert (host[made].git.dirty, (repo / ".git/config").read_text()) == (False, settings)


@pytest.fixture
def newer(repo, library):
    """The branch `newer` wants a commit that the main checkout's submodule has never seen."""
    tip = commit(library, {"new": "new\n"})
    git(repo, "switch", "--create", "newer")
    git(repo, "update-index", "--cacheinfo", f"160000,{tip},vendor/my lib")
    git(repo, "commit", "--message", "Newer")
    git(repo, "switch", "main")


def test_a_submodule_commit_that_the_main_checkout_lacks_is_fetched(host, newer, repo_id):
    made = host.create(repo_id, base="newer")
    assert ((host.path(made) / "vendor/my lib/new").exists(), host[made].git.dirty) == (True, False)


def test_a_submodule_that_cannot_be_fetched_fails_the_create_and_leaves_nothing(host, repo, library, newer, repo_id):
    shutil.rmtree(library)
    made = new_id()
    with pytest.raises(GitFailed) as failure:
        host.create(repo_id, id=made, base="newer")
    assert (failure.value.stage, host.path(made).exists()) == ("submodules", False)
    assert (worktrees(repo), branches(repo)) == ([repo], ["main", "newer"])
