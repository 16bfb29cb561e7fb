import msgspec
import pytest

from stead import BranchMoved, InTheWay, NotFound, StoreTooNew
from tests.support.git import commit, git, write
from tests.support.landing import state_of


def test_a_queue_is_taken_back_in_reverse_after_a_restart(shop, local_site, repo):
    paths = {"one": shop.task("one", {"a": "1"}, {"b": "1"}), "two": shop.task("two")}
    shop.desk.tasks.set_status(shop.desk.tasks.find("two").id, "blocked")
    write(repo, {"README.md": "unrelated"})
    before = {path: state_of(path) for path in (repo, *paths.values())}
    shop.land("one", strategy="squash"), shop.land("two")
    assert shop.land("one").already_landed
    local_site.stop_host(), local_site.start_host(), local_site.restart_desk()
    desk = local_site.desk

    with pytest.raises(BranchMoved) as caught:
        desk.landing.unland("one")
    assert caught.value.hint == "stead unland two"
    desk.landing.unland("two"), desk.landing.unland("one")
    assert {path: state_of(path) for path in before} == before
    assert [task.status for task in desk.tasks.list()] == ["in_progress", "blocked"]
    with pytest.raises(NotFound, match="has not landed"):
        desk.landing.unland("one")
    assert desk.landing.land("two").commits == 1


def test_a_kept_task_is_taken_back_unless_something_stands_in_the_way(shop, repo, home, tmp_path):
    git(tmp_path, "clone", "-q", "--bare", repo, "origin.git")
    git(repo, "remote", "add", "origin", tmp_path / "origin.git")
    path, start = shop.task("fix", {"a": "1"}, {"b": "1"}), shop.tip()
    landed = shop.land("fix", keep=True)
    assert not landed.deleted and shop.desk.tasks.find("fix").status == "done"
    git(path, "push", "-q", "origin", "fix")

    def refuses(error_type, words):
        before = state_of(repo)
        with pytest.raises(error_type, match=words):
            shop.desk.landing.unland("fix")
        assert state_of(repo) == before

    write(repo, {"a": "edited"})
    refuses(InTheWay, ": a")
    commit(repo)
    refuses(BranchMoved, "moved on")
    git(repo, "reset", "-q", "--hard", landed.head)
    git(repo, "push", "-q", "origin", "main~1:main")
    refuses(BranchMoved, "origin/main has this work")
    git(repo, "push", "-qf", "origin", f"{start}:main")
    (record,) = (home / "host/landing/landed").iterdir()
    stored = record.read_bytes()
    record.write_bytes(msgspec.msgpack.encode({"format": 2}))
    refuses(StoreTooNew, "newer")
    record.write_bytes(stored)

    assert shop.desk.landing.unland("fix").workspace.path == str(path)
    assert shop.tip() == start and not (repo / "a").exists() and shop.desk.tasks.find("fix").status == "in_progress"
