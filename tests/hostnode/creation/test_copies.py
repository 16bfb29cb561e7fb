"""A worktree that starts as a copy of another's checkpoint."""

import pytest

from stead.messages.errors import GitFailed, InvalidInput, NotFound
from stead.messages.workspace import CopySource, CreateCopy, WorktreeSpec
from tests.support.direct_host import new_id
from tests.support.git import commit, git, make_repository, write
from tests.support.rewinding import Task
from tests.support.workspace_host import write_script
from tests.support.worktree_state import prune_everything, state


@pytest.fixture
def original(host, repo_id):
    return Task(host, host.create(repo_id, "original"))


def copy_verb(original, checkpoint=None):
    source = CopySource(original.id, checkpoint)
    return CreateCopy(new_id(), WorktreeSpec(original.host[original.id].repository_id, "copy", copy_of=source))


def copy(original, checkpoint=None):
    original.host.call(verb := copy_verb(original, checkpoint))
    return Task(original.host, verb.id)


def test_a_copy_has_the_checkpoint_on_its_own_branch_and_outlives_the_original(host, repo, original):
    commit(original.path, {"docs/page": "committed"})
    git(original.path, "sparse-checkout", "set", "src")
    write(original.path, {"staged": "staged", "README.md": "edited", "untracked": b"\0"})
    git(original.path, "add", "staged")
    wanted, checkpoint = state(original.path), original.save()
    git(original.path, "reset", "--hard", "main")
    prune_everything(repo)

    made = copy(original, checkpoint)

    assert (host[made.id].base, host[made.id].own_branch) == ("refs/heads/main", "copy")
    assert git(repo, "rev-parse", "original") == git(repo, "rev-parse", "main")
    first = made.save()
    host.delete(original.id)
    git(made.path, "reset", "--hard", "main")
    prune_everything(repo)
    made.rewind(first)
    assert state(made.path) == wanted | {"branch": "refs/heads/copy"}
    assert git(made.path, "sparse-checkout", "list") == "src"


def test_a_copy_of_a_rebase_finishes_on_its_own_branch(repo, original):
    commit(repo, {"README.md": "main\n"})
    tip = commit(original.path, {"README.md": "task\n"})
    git(original.path, "rebase", "main", check=False)

    made = copy(original)

    assert state(made.path)["index"] == state(original.path)["index"]
    git(made.path, "rebase", "--skip")
    assert git(made.path, "branch", "--show-current") == "copy"
    assert git(repo, "rev-parse", "original") == tip


def test_a_replay_copies_the_same_checkpoint_and_overwrites_nothing(host, repo, original):
    write(original.path, {"README.md": "first"})
    verb = copy_verb(original)
    hook = write_script(repo / ".git/hooks/reference-transaction", "exit 1")
    with pytest.raises(GitFailed):
        host.call(verb)
    hook.unlink()
    write(original.path, {"README.md": "second"})

    host.call(verb)
    assert (host.path(verb.id) / "README.md").read_text() == "first"
    write(host.path(verb.id), {"README.md": "own work"})
    host.call(verb)
    assert (host.path(verb.id) / "README.md").read_text() == "own work"


def test_a_refused_copy_leaves_nothing(host, repo, original, tmp_path):
    with pytest.raises(NotFound, match="nonesuch"):
        copy(original, "nonesuch")
    other = host.register(make_repository(tmp_path / "other"))
    with pytest.raises(InvalidInput, match="not a checkout of this project"):
        host.call(CreateCopy(new_id(), WorktreeSpec(other, "copy", copy_of=CopySource(original.id))))
    assert len(host.records.all()) == 3


def test_a_copy_has_the_commits_made_in_a_submodule(host, repo, tmp_path):
    git(repo, "submodule", "add", "--quiet", make_repository(tmp_path / "library"), "library")
    commit(repo)
    original = Task(host, host.create(host.register(repo), "original"))
    commit(original.path / "library", {"README.md": "unpushed"})
    commit(original.path)

    assert (copy(original).path / "library/README.md").read_text() == "unpushed"
