import os

import pytest

from stead.hostnode.objects import store as store_module
from stead.hostnode.objects.plumbing import look_up
from stead.hostnode.objects.store import ObjectStore
from tests.support.git import commit, git
from tests.support.trash_host import assert_sound, pins, publish


@pytest.fixture
def published(repo):
    publish(repo)


@pytest.fixture
def store(repo, tmp_path):
    git(repo, "checkout", "--detach")
    return ObjectStore(tmp_path / 'a "store": \\é', repo / ".git", "name")


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    monkeypatch.setattr(store_module, "_PATIENCE_S", 60)


def keep(store, repo, *names):
    store.keep(look_up(repo / ".git", names).values())


def packed(store):
    """How many objects each of its packs has."""
    listings = (git(".", "show-index", input=index.read_bytes()) for index in store.folder.glob("pack/*.idx"))
    return sorted(len(listing.splitlines()) for listing in listings)


def assert_gives_back(store, repo, tip):
    git(repo, "checkout", "main")
    git(repo, "reflog", "expire", "--expire=now", "--all")
    git(repo, "gc", "--prune=now")
    assert not look_up(repo / ".git", [tip])
    assert store.give_back()
    git(repo, "update-ref", "refs/kept", tip)
    assert_sound(repo)


def test_each_keep_packs_only_what_is_new_and_refs_stay_at_what_is_published(published, store, repo):
    keep(store, repo, "HEAD")
    assert packed(store) == []
    keep(store, repo, commit(repo, {"a": "1"}))
    keep(store, repo, tip := commit(repo, {"b": "2"}))
    keep(store, repo, tip)
    assert packed(store) == [3, 3]
    assert [git(repo, "rev-parse", ref) for ref in pins(repo)] == [git(repo, "rev-parse", "main")]
    assert_gives_back(store, repo, tip)


def test_tree_brings_only_what_differs_from_the_borrowed_commit(published, store, repo):
    commit(repo, {"a": "1"})
    keep(store, repo, "main", tree := git(repo, "rev-parse", "HEAD^{tree}"))
    assert packed(store) == [2]
    assert_gives_back(store, repo, tree)


def test_tag_keeps_the_commit_that_it_names(published, store, repo):
    git(repo, "tag", "--message", "Tagged", "mark", commit(repo, {"a": "1"}))
    keep(store, repo, tag := git(repo, "rev-parse", "mark"))
    git(repo, "tag", "--delete", "mark")
    assert_gives_back(store, repo, tag)


@pytest.mark.parametrize("is_tidied", [False, True])
def test_what_takes_long_to_pack_is_linked_and_packed_later(published, store, repo, monkeypatch, is_tidied):
    monkeypatch.setattr(store_module, "_PATIENCE_S", 0.001)
    git(repo, "config", "core.compression", "0")
    keep(store, repo, tip := commit(repo, {"large": os.urandom(12 * 2**20)}))
    assert (store.folder / tip[:2] / tip[2:]).stat().st_nlink == 2
    assert (packed(store), pins(repo), list(store.folder.glob("pack/tmp*"))) == ([], [], [])
    if is_tidied:
        store.tidy()
        assert (packed(store), len(pins(repo)), sorted(os.listdir(store.folder))) == ([3], 1, ["contents", "pack"])
    assert_gives_back(store, repo, tip)


@pytest.mark.parametrize("is_tidied", [False, True])
def test_history_that_no_remote_has_is_copied_later_where_links_cannot_reach_it(repo, tmp_path, is_tidied):
    git(tmp_path, "clone", "--shared", repo, clone := tmp_path / "clone")
    git(clone, "remote", "remove", "origin")
    git(clone, "checkout", "--detach")
    store = ObjectStore(tmp_path / "store", clone / ".git", "name")
    keep(store, clone, tip := commit(clone, {"a": "1"}))
    assert packed(store) == []
    if is_tidied:
        store.tidy()
        assert packed(store) == [len(git(clone, "rev-list", "--objects", tip).splitlines())]
        assert not list(clone.glob(".git/stead/linked/*"))
    assert_gives_back(store, clone, tip)


@pytest.mark.parametrize("lacking", ["blob:none", "tree:0"])
def test_gaps_of_a_partial_clone_are_neither_fetched_nor_fatal(repo, tmp_path, lacking):
    git(repo, "config", "uploadpack.allowFilter", "true")
    git(repo, "checkout", "-b", "side")
    commit(repo, {"far/a": "never fetched"})
    commit(repo, {"far/a": "fetched"})
    git(repo, "checkout", "main")
    git(tmp_path, "clone", f"--filter={lacking}", f"file://{repo}", clone := tmp_path / "clone")
    git(clone, "checkout", "--detach", "origin/side")
    tip = commit(clone, {"a": "mine"})
    repo.rename(tmp_path / "away")
    store = ObjectStore(tmp_path / "store", clone / ".git", "name")
    keep(store, clone, tip)
    store.tidy()
    assert_gives_back(store, clone, tip)
