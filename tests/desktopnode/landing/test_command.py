import json
import shlex

import pytest

from stead import MergeConflict, NeedsTrust, NotFound
from tests.support.git import commit, write
from tests.support.landing import Shop


def test_a_queue_asks_first_and_goes_on_past_a_failure(shop, repo, stead):
    shop.set_check("echo checking; test ! -e one.txt || test ! -e clash.txt")
    shop.task("one"), shop.task("clash")
    write(shop.task("last", {}), {"odd\x1b[2J": "1"})
    start = shop.tip()

    asked = stead("land", "one", "clash", "last", code=None)
    assert asked.returncode and "odd\\x1b[2J" in asked.stderr and "--yes" in asked.stderr and shop.tip() == start

    agreed = stead("land", "one", "nobody", "clash", "last", "--yes", "--json", code=1)
    assert "will be committed and land on main:\n  odd\\x1b[2J" in agreed.stderr
    result = json.loads(agreed.stdout)
    assert [each["name"] for each in result["landed"]] == ["one", "last"]
    assert {each["name"]: each["error"]["code"] for each in result["failed"]} == {
        "nobody": "not-found",
        "clash": "check-failed",
    }
    assert stead("logs", "clash", "land.check").stdout == "checking\n"
    assert stead("unland", "last").stdout.strip() == shop.desk.workspaces.find("last").path
    assert shop.subjects(f"{start}..main") == ["one 0"]


def test_a_second_land_does_not_claim_the_delete_again(shop, stead):
    shop.task("one")
    assert "Deleted the task, with its branch one" in stead("land", "one").stderr
    again = stead("land", "one").stderr
    assert "had already landed" in again and "To undo: stead unland one" in again and "Deleted" not in again


def test_a_hosts_hint_has_the_name_if_that_can_be_pasted_and_means_the_task(site, repo):
    shop = Shop(site.desk, repo, site.host)
    for name in ("it's $x", "-f", "shared"):
        shop.task(name, {"README.md": name})
    ids = {task.name: task.workspace_id for task in shop.desk.tasks.list()}
    shop.desk.tasks.create(shop.project.id, "too", workspace_id=ids["shared"])
    commit(repo, {"README.md": "base"})
    typed = {"it's $x": "'it'\"'\"'s $x'", "-f": ids["-f"][:8], "shared": ids["shared"][:8]}
    for name, word in typed.items():
        assert shop.refuses(MergeConflict, name).hint == f"stead update {word} --resolve"
    with pytest.raises(NotFound) as unknown:
        shop.desk.checkpoints.rewind(ids["it's $x"], "absent")
    assert unknown.value.hint == "stead history " + typed["it's $x"]
    shop.set_check("true", trust=False)
    shop.task("plain")
    assert shop.refuses(NeedsTrust, "plain").hint == "stead trust plain"


@pytest.mark.parametrize(("strategy", "what"), [("rebase", "Its uncommitted work"), ("squash", "Its work")])
def test_a_conflict_names_no_commit_that_the_landing_made(shop, repo, strategy, what):
    write(shop.task("one"), {"README.md": "uncommitted"})
    commit(repo, {"README.md": "base"})
    error = shop.refuses(MergeConflict, "one", commit=True, strategy=strategy)
    assert error.message.startswith(f"{what} conflicts with main in 1 file") and "--resolve" in error.hint


def test_a_task_that_was_deleted_meanwhile_is_refused_by_its_name(shop):
    shop.task("spike")
    desk, task = shop.desk, shop.desk.tasks.find("spike")
    desk.tasks.delete(task.id)
    desk.sync()
    by_workspace = (desk.landing.land, desk.updating.update, desk.pushing.push, desk.checkpoints.history)
    for call, given_id in [(desk.tasks.delete, task.id), *((each, task.workspace_id) for each in by_workspace)]:
        with pytest.raises(NotFound, match="The task 'spike' has been deleted"):
            call(given_id)


@pytest.mark.long
def test_a_binary_conflict_is_solved_by_naming_a_side(shop, repo, stead):
    commit(repo, {"logo": "first\0", "icon": "first\0"})
    path = shop.task("one", {"logo": "own\0", "icon": "own\0"})
    commit(repo, {"logo": "base\0", "icon": "base\0"})
    assert "--keep-own" in stead("update", "one", "--resolve", code=1).stderr
    assert "with --resolve" in stead("update", "one", "--keep-own", "logo", code=None).stderr
    assert "Name the one task" in stead("update", "--all", "--resolve", "--keep-own", "logo", code=None).stderr
    stead("update", "one", "--resolve", "--keep-own", "logo", "--keep-base", "icon")
    assert [(path / name).read_text() for name in ("logo", "icon")] == ["own\0", "base\0"]


@pytest.mark.long
def test_a_file_to_keep_counts_from_the_current_folder(shop, repo, stead, monkeypatch):
    names = ["logo", "src/icon", "src/logo"]
    commit(repo, dict.fromkeys(names, "first\0"))
    path = shop.task("one", dict.fromkeys(names, "own\0"))
    commit(repo, dict.fromkeys(names, "base\0"))
    stead("update", "one", "--resolve", code=1)
    monkeypatch.chdir(path / "src")
    refused = stead("update", "one", "--resolve", "--keep-own", "logo", "--keep-base", "../logo", "--json", code=None)
    stead(*shlex.split(json.loads(refused.stdout)["error"]["hint"])[1:], "--keep-base", "./icon")
    assert [(path / name).read_text() for name in names] == ["base\0", "base\0", "own\0"]
