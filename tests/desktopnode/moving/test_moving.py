import json
import shutil
from types import SimpleNamespace

import pytest

from stead import (
    Busy,
    DiskFull,
    InTheWay,
    InvalidInput,
    NeedsConfirmation,
    NotFound,
    PathTaken,
    SetupState,
    SteadError,
    UnknownRef,
)
from stead.hostnode.moving import room
from stead.messages.workspace import WorktreeSpec
from tests.support.git import branches, commit, git, write
from tests.support.worktree_state import state


class Killed(BaseException):
    pass


def at(wanted, action):
    return lambda stage: stage == wanted and action()


def cut_short(pair, task, host):
    def kill():
        raise Killed

    with pytest.raises(Killed):
        pair.move(task, host, on_stage=at("switch", kill))
    assert git(pair.repos[host], "worktree", "list").count("[fix]") == 1 and pair.desk.tasks.get(task.id) == task


def test_the_command_asks_before_it_clones_or_stops_anything_and_keeps_the_conversation(unshared, stead):
    desk, (task, path) = unshared.desk, unshared.new()
    conversation = desk.conversations.create(task.id, "chat")
    desk.conversations.append(conversation.id, "user", "hello")
    process = desk.agents.start(task.id, ["sh", "-c", "trap 'echo bye >last; exit' TERM; sleep 99 & wait"])
    write(path, {".env": "stays", ".stead.toml": '[scripts]\nsetup = "touch ready"\n'})
    refused = stead("move", "fix", "--to", "box", code=1).stderr
    assert "will be cloned" in refused and "stops what is running" in refused and "--yes" in refused
    assert desk.processes.get(process.id).is_live and len(desk.projects.get(task.project_id).repositories) == 1

    done = stead("move", "fix", "--to", "box", "--yes", "--json")
    assert json.loads(done.stdout)["task"]["id"] == task.id and ".env (ignored)" in done.stderr
    assert "stead trust fix" in done.stderr and "stead run fix --resume" in done.stderr
    unshared.new("stays")
    assert "on different hosts are not compared" in stead("conflicts", "fix").stderr
    no_log = stead("logs", "fix", code=1).stderr
    assert "since it came to box. It was moved" in no_log and "Try: stead run fix --resume" in no_log
    there = unshared.path(task)
    assert (there / "last").read_text() == "bye\n" and not (there / "ready").exists()
    assert conversation.id in [each.id for each in desk.conversations.list(task.id)]
    desk.activation.trust(arrival := desk.tasks.get(task.id).workspace_id, desk.activation.scripts(arrival))
    assert desk.activation.wait(arrival).setup is SetupState.DONE and (there / "ready").exists()


def test_what_cannot_move_is_refused_before_anything_changes(pair):
    in_place, _ = pair.new("here", in_place=True)
    shared, _ = pair.new("shared")
    pair.new("other", workspace_id=shared.workspace_id)
    for task, reason in ((in_place, "own checkout"), (shared, "shares its worktree with 'other'")):
        with pytest.raises(InvalidInput, match=reason) as refusal:
            pair.move(task, "box")
        assert "--from" in refusal.value.hint
    busy, _ = pair.new("busy")
    process = pair.desk.processes.start(busy.workspace_id, ["sleep", "99"])
    with pytest.raises(NeedsConfirmation, match="sleep"):
        pair.move(busy, "box")
    assert pair.desk.processes.get(process.id).is_live and pair.worktrees("box") == 0


def test_no_process_is_stopped_for_a_target_that_cannot_take_the_task(pair, monkeypatch):
    task, _ = pair.new()
    process = pair.desk.processes.start(task.workspace_id, ["sleep", "99"])

    def refused(error, words):
        with pytest.raises(error, match=words):
            pair.move(task, "box", stop_processes=True)
        assert pair.desk.processes.get(process.id).is_live and pair.desk.tasks.get(task.id) == task

    with monkeypatch.context() as patched:
        usage = shutil.disk_usage(pair.repos["box"])
        patched.setattr(room, "shutil", SimpleNamespace(disk_usage=lambda folder: usage._replace(free=1)))
        refused(DiskFull, "has 1 B free")
    write(pair.site.host_home, {"worktrees": "a file"})
    refused(PathTaken, "cannot hold worktrees")
    shutil.rmtree(pair.repos["box"])
    refused(SteadError, "app-on-box")


def test_a_worktree_made_by_hand_stays_with_its_branch(pair, tmp_path):
    git(pair.repos["local"], "worktree", "add", "--quiet", "-b", "mine", tmp_path / "mine")
    task, path = pair.new(workspace_id=pair.desk.workspaces.register(tmp_path / "mine").id)
    write(path, {"draft": "draft"})
    moved, there = pair.move(task, "box")
    assert state(there) == state(path) and "did not make it" in moved.notes[0]


def test_a_branch_older_than_the_task_stays_and_is_only_ever_moved_forward(pair):
    here = pair.repos["local"]
    git(here, "branch", "feature")
    task, _ = pair.new(branch="feature")
    tip = commit(pair.move(task, "box")[1], {"there": "there"})
    assert git(here, "rev-parse", "feature") == git(here, "rev-parse", "main")
    moved, _ = pair.move(task, "local")
    assert (moved.workspace.git.branch, git(here, "rev-parse", "feature")) == ("feature", tip)
    git(pair.move(task, "box")[1], "commit", "--amend", "--message", "Rewritten")
    moved, _ = pair.move(task, "local")
    assert (moved.workspace.git.branch, git(here, "rev-parse", "feature")) == ("feature-2", tip)
    assert "Its branch is feature-2 here" in moved.workspace.start_notes[0]


def test_anothers_branch_of_that_name_is_left_alone_also_by_a_rebase_under_way(pair):
    git(pair.repos["box"], "branch", "fix")
    task, path = pair.new()
    commit(path, {"a": "a"}), commit(path, {"b": "b"})
    git(path, "-c", "sequence.editor=sed -i 1s/pick/edit/", "rebase", "--interactive", "main")
    _, there = pair.move(task, "box")
    git(there, "rebase", "--continue")
    assert git(there, "branch", "--show-current") == "fix-2"
    assert git(there, "rev-parse", "fix") == git(there, "rev-parse", "main")


def test_the_diff_holds_the_tasks_work_alone_where_the_base_is_behind_or_absent(pair):
    def changed(moved):
        return [each.path for each in pair.desk.review.diff(moved.workspace.id).files]

    commit(pair.repos["local"], {"newer": "than box has"})
    task, path = pair.new()
    write(path, {"mine": "mine"})
    moved, there = pair.move(task, "box")
    assert (moved.workspace.base, changed(moved)) == ("refs/heads/main", ["mine"])
    assert git(there, "rev-parse", "main") == git(there, "rev-parse", "HEAD~")

    git(pair.repos["box"], "switch", "--quiet", "--create", "release")
    start = commit(pair.repos["box"], {"release": "1"})
    task, path = pair.new("hotfix", "box")
    write(path, {"mine": "mine"})
    moved, _ = pair.move(task, "local")
    assert (moved.workspace.base, changed(moved)) == (start, ["mine"])
    assert pair.move(task, "box")[0].workspace.base == "refs/heads/release"


def test_what_is_written_meanwhile_is_reported_and_comes_back_beside_the_task(pair):
    task, path = pair.new()
    moved, there = pair.move(task, "box", on_stage=at("switch", lambda: commit(path, {"late.txt": "late"})))
    assert "only here: its commits, late.txt" in moved.notes[0] and not (there / "late.txt").exists()
    assert pair.move(task, "box")[0].notes == moved.notes
    restored = pair.desk.trash.restore(moved.notes[0].split()[-1]).workspace
    assert git(restored.path, "show", "HEAD:late.txt") == "late" and pair.desk.tasks.get(task.id) == moved.task


def test_a_move_that_was_cut_short_is_replayed_or_begun_again_if_the_source_has_changed(pair):
    task, path = pair.new()
    cut_short(pair, task, "box")
    (arrival,) = (each for each in pair.desk.workspaces.list(host="box") if each.own_branch)
    pair.desk.checkpoints.take(task.workspace_id, "meanwhile")
    assert pair.move(task, "box")[0].workspace.id == arrival.id
    assert [each.label for each in pair.desk.checkpoints.history(arrival.id)] == ["meanwhile"]

    task, path = pair.desk.tasks.get(task.id), pair.path(task)
    commit(path, {"first": "first"})
    cut_short(pair, task, "local")
    git(path, "commit", "--amend", "--message", "Rewritten"), write(path, {"draft": "draft"})
    before = state(path)
    assert state(pair.move(task, "local")[1]) == before
    assert (pair.worktrees("local"), pair.worktrees("box")) == (1, 0)


@pytest.mark.parametrize("way", ["delete", "stay", "sync"])
def test_an_abandoned_move_leaves_nothing_on_the_target(pair, way):
    task, _ = pair.new()
    cut_short(pair, task, "box")
    if way == "delete":
        pair.desk.tasks.delete(task.id)
    elif way == "stay":
        assert pair.move(task, "local")[0].from_host is None
    waiting = [each for each in pair.desk.workspaces.list(host="box") if each.own_branch and not each.delete_pending]
    assert len(waiting) == (way == "sync")
    assert pair.worktrees("box") == 0 and branches(pair.repos["box"]) == ["main"]


def test_a_worktree_that_cannot_equal_the_original_is_given_up(pair):
    task, path = pair.new()
    write(path, {"notes": "mine"})
    write(pair.repos["box"], {".git/info/exclude": "notes\n"})

    def get_in_the_way(host, verb, stage):
        for folder in pair.site.host_home.glob("worktrees/*/fix") if stage == "copy" else ():
            write(folder, {"notes/other": "theirs"})

    pair.at_stage = get_in_the_way
    with pytest.raises(InTheWay, match="notes"):
        pair.move(task, "box")
    assert pair.desk.tasks.get(task.id) == task and pair.worktrees("box") == 0


def test_of_two_moves_at_once_one_is_refused_and_the_task_goes_between_two_remote_hosts(pair, tmp_path):
    pair.start("other", tmp_path / "other")
    pair.clone_to("other")
    task, path = pair.new(host="box")
    write(path, {"draft": "draft"})
    before = state(path)

    def rival():
        pair.desk.sync()
        with pair.site.open_desk() as desk, pytest.raises(Busy, match="Another command is moving"):
            desk.moving.move(task.id, "local")

    assert state(pair.move(task, "other", on_stage=at("switch", rival))[1]) == before
    assert [pair.worktrees(host) for host in ("local", "box", "other")] == [0, 0, 1]


def test_a_task_that_is_deleted_during_its_move_is_restored_where_it_was(pair):
    task, path = pair.new()
    write(path, {"draft": "draft"})
    with pytest.raises(NotFound):
        pair.move(task, "box", on_stage=at("switch", lambda: pair.desk.tasks.delete(task.id)))
    assert pair.worktrees("box") == 0
    assert pair.desk.trash.restore("fix").host == "local" and (pair.path(task) / "draft").exists()


def test_a_pulled_branch_is_the_tasks_own_and_a_removal_by_name_finds_the_task_of_an_unfinished_move(pair, stead):
    task, path = pair.new(host="box")
    stead("pull", "fix")
    tip = commit(path, {"more": "more"})
    assert (
        pair.move(task, "local")[0].workspace.git.branch == "fix"
        and git(pair.repos["local"], "rev-parse", "fix") == tip
    )
    cut_short(pair, pair.desk.tasks.get(task.id), "box")
    stead("rm", "fix", "--yes")
    assert (pair.worktrees("local"), pair.worktrees("box")) == (0, 0)


def test_outside_code_awaits_approval_on_the_new_host_too(pair):
    here = pair.repos["local"]
    git(here, "update-ref", "refs/pull/1/head", git(here, "commit-tree", "-p", "main", "-m", "Theirs", "main^{tree}"))
    task, _ = pair.new(base="refs/pull/1/head")
    moved, _ = pair.move(task, "box")
    assert [each.text for each in pair.desk.activation.scripts(moved.workspace.id)] == ["pull/1/head"]


def test_a_task_that_started_from_a_moved_one_updates_from_it_and_lands_in_it(pair):
    parent, _ = pair.new("parent")
    child, path = pair.new("child", base="parent")
    commit(path, {"child": "child"})
    commit(there := pair.move(parent, "box")[1], {"parent": "parent"})
    pair.desk.updating.update(child.workspace_id)
    assert (path / "parent").exists()
    assert [each.path for each in pair.desk.review.diff(child.workspace_id).files] == ["child"]
    pair.desk.landing.land("child")
    assert (there / "child").exists()
    assert pair.move(parent, "local")[0].workspace.git.branch == "parent"


def test_a_moved_task_lands_on_this_machine_with_its_own_commits_alone(pair):
    start = commit(pair.repos["local"], {"newer": "than box has"})
    task, path = pair.new()
    commit(path, {"here": "here"})
    commit(pair.move(task, "box")[1], {"there": "there"})
    pair.desk.landing.land("fix")
    assert git(pair.repos["local"], "rev-parse", "main~2") == start and (pair.repos["local"] / "there").exists()


def test_the_worktree_that_arrives_is_never_called_by_its_id(pair):
    (task, _), names = pair.new(), set()
    stop = pair.desk.subscribe(lambda event: names.add(getattr(getattr(event, "workspace", None), "name", "fix")))
    pair.move(task, "box")
    stop()
    intended = pair.desk._arrivals.intend(task.id, "box", WorktreeSpec(task.workspace_id, "fix"), None)
    assert names <= {"fix", "app", "app-on-box"} and pair.desk.workspaces.get(intended).name == "fix"


@pytest.mark.parametrize("leaver", ["parent", pytest.param("child", marks=pytest.mark.long)])
def test_a_stacked_task_follows_its_parent_from_one_remote_host_to_another(pair, tmp_path, leaver):
    pair.start("far", tmp_path / "far")
    pair.clone_to("far")
    parent, path = pair.new("parent", "box")
    commit(path, {"early": "early"})
    child, path = pair.new("child", "box", base="parent")
    commit(path, {"child": "child"})
    pair.move({"parent": parent, "child": child}[leaver], "far")
    pair.desk.pulling.pull(parent.id)  # which leaves a branch here that falls behind
    commit(pair.path(parent), {"late": "late"})
    main = git(pair.repos["local"], "rev-parse", "main")

    pair.desk.updating.update(child.id)
    assert (pair.path(child) / "late").exists()
    diff = pair.desk.review.diff(child.id)
    assert ([each.path for each in diff.files], diff.notes) == (["child"], ())
    landed = pair.desk.landing.land("child")
    assert (landed.on, landed.target) == (pair.desk.tasks.get(parent.id).host, "parent")
    assert (pair.path(parent) / "child").exists() and git(pair.repos["local"], "rev-parse", "main") == main


def test_a_branch_that_a_task_was_not_asked_for_draws_no_landing_to_its_host(pair, tmp_path):
    pair.start("far", tmp_path / "far")
    pair.clone_to("far")
    git(pair.repos["local"], "branch", "release")
    commit(pair.new("fix", "box", base="release")[1], {"fix": "fix"})
    git(pair.new("other", "far")[1], "switch", "--quiet", "--create", "release")
    pair.desk.refresh()
    preview = pair.desk.landing.preview("fix")
    assert (preview.on, preview.target) == ("local", "release")


@pytest.mark.parametrize(
    "stops",
    [
        ["local", "box"],
        pytest.param(["box", "local"], marks=pytest.mark.long),
        pytest.param(["local", "box", "local"], marks=pytest.mark.long),
    ],
    ids=" to ".join,
)
def test_a_stacked_task_follows_a_parent_whose_branch_a_move_has_renumbered(pair, stops):
    parent, path = pair.new("parent", stops[0])
    commit(path, {"early": "early"})
    child, path = pair.new("child", stops[0], base="parent")
    commit(path, {"child": "child"})
    git(pair.repos[stops[1]], "branch", "parent", unrelated := git(pair.repos[stops[1]], "rev-parse", "main"))
    for host in stops[1:]:
        pair.move(parent, host)
    commit(pair.path(parent), {"late": "late"})

    pair.desk.updating.update(child.id)
    assert (path / "late").exists()
    diff = pair.desk.review.diff(child.id)
    assert ([each.path for each in diff.files], diff.notes) == (["child"], ())
    commit(pair.path(parent), {"later": "later"})
    landed = pair.desk.landing.land("child")
    assert (landed.on, landed.target) == (stops[-1], "parent-2") and (pair.path(parent) / "child").exists()
    assert git(pair.repos[stops[1]], "rev-parse", "parent") == unrelated


@pytest.mark.parametrize(
    ("start", "goal", "ending"),
    [
        ("local", "box", "land"),
        pytest.param("local", "box", "delete", marks=pytest.mark.long),
        pytest.param("local", "box", "rename", marks=pytest.mark.long),
        pytest.param("box", "far", "land", marks=pytest.mark.long),
    ],
)
def test_a_stacked_task_is_not_called_up_to_date_with_what_its_parent_left_behind(pair, tmp_path, start, goal, ending):
    if goal == "far":
        pair.start("far", tmp_path / "far")
        pair.clone_to("far")
    parent, path = pair.new("parent", start)
    commit(path, {"early": "early"})
    child, path = pair.new("child", start, base="parent")
    commit(path, {"child": "child"})
    pair.move(parent, goal)
    assert pair.desk.updating.update(child.id).checkpoint is None
    commit(pair.path(parent), {"late": "late"})
    if ending == "land":
        pair.desk.landing.land("parent")
    elif ending == "delete":
        pair.desk.tasks.delete(parent.id, delete_branch=True)
        pair.desk.sync()
    else:
        git(pair.path(parent), "branch", "--move", "other")
    pair.desk.refresh()

    with pytest.raises(UnknownRef, match="Its base parent is gone") as refused:
        pair.desk.updating.update(child.id)
    options = {"onto": "other", "on": "box"} if ending == "rename" else {"onto": "main"}
    assert refused.value.hint == f"stead update child --onto {'other --on box' if ending == 'rename' else 'BRANCH'}"
    pair.desk.updating.update(child.id, **options)
    assert (pair.path(child) / "child").exists() and (pair.path(child) / "late").exists() == (ending != "delete")


@pytest.mark.long
def test_a_base_that_the_user_named_outlives_a_task_that_moved_with_it(pair):
    git(pair.repos["local"], "branch", "release")
    holder, fix = pair.new("holder", branch="release")[0], pair.new("fix", base="release")[0]
    pair.move(holder, "box")
    pair.desk.tasks.delete(holder.id)
    pair.desk.refresh()
    assert pair.desk.updating.update(fix.id).base == "release"


@pytest.mark.long
def test_a_moved_task_keeps_the_commits_of_a_base_that_went_without_landing(pair):
    parent_path = pair.new("parent")[1]
    commit(parent_path, {"early": "early"})
    child, path = pair.new("child", base="parent")
    commit(path, {"child": "child"})
    pair.move(child, "box")
    git(parent_path, "branch", "--move", "other")
    commit(pair.repos["local"], {"on main": "new"})
    pair.desk.refresh()

    with pytest.raises(SteadError, match="deleted without landing") as refused:
        pair.desk.updating.update(child.id)
    git(path := pair.path(child), *refused.value.message.splitlines()[1].split()[-4:])
    pair.desk.updating.update(child.id)
    assert all((path / name).exists() for name in ("early", "child", "on main"))
