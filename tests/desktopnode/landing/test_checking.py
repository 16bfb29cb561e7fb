"""The target only moves to a tree that passed the check."""

import pytest

from stead import BadSettings, Busy, CheckFailed, NeedsTrust, UncommittedWork
from stead.messages.landing import LandingSpec, MoveTarget, PrepareLanding
from tests.support.git import commit, git, write
from tests.support.landing import Shop


def test_a_failed_check_stays_readable_and_its_reports_never_land(site, repo):
    shop, heard = Shop(site.desk, repo, site.host), []
    shop.set_check('echo "on $STEAD_BASE"; date > report.xml; test ! -e bug')
    path = shop.task("fix", {"bug": "1", "work": "1"})
    commit(repo, {"later": "1"})

    error = shop.refuses(CheckFailed, "fix", on_output=lambda output: heard.append(output.data))
    assert b"".join(heard) == b"on main\n" and error.hint == "stead logs fix land.check" and (path / "later").exists()
    assert site.desk.processes.read(site.desk.processes.find("land.check").id).data == b"on main\n"

    (path / "bug").unlink()
    landed = shop.land("fix", commit=True)
    assert landed.checked and landed.left_behind == ("report.xml",) and not (repo / "report.xml").exists()
    assert site.desk.landing.unland("fix").head == shop.tip() and (path / "report.xml").exists()
    assert site.desk.landing.preview("fix").uncommitted == ()


def test_a_task_cannot_edit_its_way_past_the_check(shop, repo):
    shop.set_check("false", trust=False)
    shop.task("edits", {".stead.toml": "[land]\ncheck = 'true'\n"})
    git(path := shop.task("deletes"), "rm", "-q", ".stead.toml")
    head = commit(path)
    commit(repo)
    shop.refuses(NeedsTrust, "deletes")
    assert shop.tip("deletes") == head
    shop.trust(workspace_id := shop.desk.workspaces.find("deletes").id)
    shop.refuses(CheckFailed, "edits")
    git(repo, "switch", "-q", "--detach", "main~2")  # so that only the target's commit has the file
    shop.refuses(CheckFailed, "deletes")

    tip, candidate = (
        shop.tip(),
        shop.desk.hosts.call("local", PrepareLanding(workspace_id, LandingSpec(workspace_id), "x")),
    )
    with pytest.raises(CheckFailed):
        shop.desk.hosts.call("local", MoveTarget(workspace_id, candidate.head))
    assert shop.tip() == tip


def test_a_target_or_task_that_changes_during_the_check_is_checked_again(shop, repo, tmp_path):
    once = f"mkdir {tmp_path}/{{}} 2>/dev/null"
    shop.set_check(
        f"git rev-parse HEAD >> {tmp_path}/checked\n"
        f"if {once.format('one')}; then cd {repo}; echo 3 >> README.md; git commit -qam Hand\n"
        f"elif {once.format('two')}; then git commit -q --allow-empty -m Agent; fi"
    )
    shop.task("fix")
    shop.land("fix")
    checked = (tmp_path / "checked").read_text().split()
    assert shop.subjects("main")[-3:] == ["Hand", "fix 0", "Agent"]
    assert git(repo, "rev-parse", f"{checked[-1]}^{{tree}}") == git(repo, "rev-parse", "main^{tree}")


def test_the_check_never_passes_thanks_to_work_that_does_not_land(shop, repo, tmp_path):
    agent = "echo 'import helper' > src/app.py; touch helper.py"
    shop.set_check(f"date > report.xml; if mkdir {tmp_path}/once; then {agent}; fi; test -e helper.py")
    path = shop.task("fix")
    git(path, "update-index", "--assume-unchanged", "README.md")
    write(path, {"README.md": "hidden"})
    assert "overlook" in shop.refuses(UncommittedWork, "fix", commit=True).message
    git(path, "update-index", "--no-assume-unchanged", "README.md")

    assert shop.land("fix", commit=True).left_behind == ("report.xml",)
    assert (repo / "helper.py").exists() and not (repo / "report.xml").exists()


def test_a_check_that_rewrites_tracked_files_lands_nothing(shop):
    shop.set_check("echo more >> README.md")
    shop.task("fix")
    assert "README.md" in shop.refuses(UncommittedWork, "fix").message
    assert "changed 3 times" in shop.refuses(Busy, "fix", commit=True).message


def test_a_mistake_in_the_settings_names_its_line(shop, repo):
    shop.task("fix")
    for text in ('check = ["a"]', 'strategy = "ff"', 'chek = "a"', 'base = "main"'):
        write(repo, {".stead.toml": f"[land]\n{text}\n"})
        assert "line 2" in shop.refuses(BadSettings, "fix").message


def test_a_script_that_has_the_checks_name_is_no_check(shop, repo):
    commit(repo, {".stead.toml": '[scripts]\n"land.check" = "false"\n'})
    shop.task("fix")
    assert not shop.land("fix").checked


def test_scripts_know_their_base(shop, tmp_path):
    shop.task("fix", {})
    process = shop.desk.processes.start(shop.desk.workspaces.find("fix").id, ["printenv", "STEAD_BASE"])
    assert b"".join(each.data for each in shop.desk.processes.follow(process.id)) == b"main\n"


def test_a_check_that_awaits_approval_can_be_approved_after_a_restart(shop, local_site):
    shop.task("older")
    shop.set_check("true", trust=False)
    git(shop.repo, "switch", "-q", "--detach", "main~")  # so that only the target's commit has the file
    shop.refuses(NeedsTrust, "older")
    local_site.stop_host(), local_site.start_host()
    shop.trust(shop.desk.workspaces.find("older").id)
    assert shop.land("older").checked
