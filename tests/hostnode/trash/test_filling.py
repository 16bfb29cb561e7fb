"""The checkout that ends the restore of a worktree whose folder was missing."""

import shutil
from queue import Empty

import pytest

from stead.messages.trash import EmptyTrashEntry, Restore
from stead.messages.workspace import DeleteWorktree, Unregister
from tests.support.direct_host import new_id
from tests.support.git import commit, git
from tests.support.waiting import until

PROMPT_S = 20
LARGE = "0123456789abcde\n" * 1024


class HeldRestore:
    """It has written `a.large`, and waits in the filter of `b.slow`."""

    def __init__(self, host, repo, folder):
        commit(repo, {".gitattributes": "*.slow filter=slow\n", "a.large": LARGE, "b.slow": "b\n"})
        self.host, self.repo_id, self.id = host, host.register(repo), new_id()
        self.other, self.work = host.create(self.repo_id, "other"), host.worktree(repo)
        self.entered, self.go = folder / "entered", folder / "go"
        shutil.rmtree(self.work)
        self.entry_id = host.trash(self.work)
        wait = f"touch {self.entered}; until test -e {self.go}; do sleep .02; done; cat"
        git(repo, "config", "filter.slow.smudge", wait)
        self.replies = host.send(host.request(Restore(self.entry_id, self.id)))
        until(self.entered.exists)

    def restart(self, meanwhile=lambda: None):
        self.entered.unlink()
        self.host.restart(meanwhile=meanwhile)
        until(self.entered.exists)

    def promptly(self, verb):
        assert self.host.send(self.host.request(verb)).get(timeout=PROMPT_S).failure is None

    def is_whole(self):
        return git(self.work, "--no-optional-locks", "status", "--porcelain") == ""


@pytest.fixture
def held(host, repo, tmp_path):
    yield HeldRestore(host, repo, tmp_path)
    (tmp_path / "go").touch()


def test_next_host_finishes_a_file_that_was_cut_off_and_keeps_a_persons_edit(host, held):
    def meanwhile():
        (held.work / "a.large").write_text(LARGE[:4096])
        (held.work / "README.md").write_text("mine")

    held.restart(meanwhile)
    held.go.touch()
    until((held.work / "src/app.py").exists)
    assert host.restore(held.entry_id).workspace_id == held.id
    assert (held.work / "a.large").read_text() == LARGE
    assert git(held.work, "diff", "--name-only") == "README.md"


@pytest.mark.parametrize("is_resumed", [False, True])
@pytest.mark.long
def test_hung_filter_holds_up_no_start_and_no_delete(host, held, is_resumed):
    if is_resumed:
        held.restart()
    held.promptly(DeleteWorktree(held.other, held.repo_id))
    held.promptly(DeleteWorktree(held.id, held.repo_id))
    held.go.touch()
    (entry_id,) = (key for key, record in host.entries().items() if record.workspace_id == held.id)
    host.restore(entry_id)
    assert held.is_whole()


@pytest.mark.parametrize("verb", [EmptyTrashEntry, Unregister])
@pytest.mark.long
def test_no_other_delete_cuts_it_short(held, verb):
    held.promptly(verb(held.entry_id if verb is EmptyTrashEntry else held.repo_id))
    with pytest.raises(Empty):  # a cancelled git is given two seconds
        held.replies.get(timeout=2.5)
    held.go.touch()
    assert held.replies.get(timeout=PROMPT_S).failure is None
    assert held.is_whole()


def test_filter_that_fails_is_named(host, repo):
    commit(repo, {".gitattributes": "*.py filter=broken\n"})
    shutil.rmtree(work := host.worktree(repo))
    entry_id = host.trash(work)
    git(repo, "config", "filter.broken.smudge", "false")
    git(repo, "config", "filter.broken.required", "true")
    assert "filter broken failed" in host.restore(entry_id).notes[-1]


def test_conflict_in_the_index_keeps_no_other_file_out(host, repo, work):
    commit(work, {"README.md": "ours\n"})
    commit(repo, {"README.md": "theirs\n"})
    git(work, "merge", "main", check=False)
    shutil.rmtree(work)
    assert len(host.restore(host.trash(work)).notes) == 1
    assert git(work, "status", "--porcelain") == "UU README.md"
