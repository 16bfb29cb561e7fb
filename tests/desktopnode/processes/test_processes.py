import threading
import uuid

import pytest

from stead import HostUnreachable, NeedsTrust, NotFound, ProcessStatus, SetupState, TimedOut
from tests.support.git import commit
from tests.support.process_host import is_alive, shell
from tests.support.waiting import until


def workspace_on(site, repo):
    return site.desk.tasks.create(site.desk.projects.add(repo, host=site.host).id, "work").workspace_id


def text_of(stretches):
    return b"".join(stretch.data for stretch in stretches).decode()


def test_the_mirror_shows_a_process_from_start_to_exit(site, repo):
    desk, work = site.desk, workspace_on(site, repo)
    process = desk.processes.start(work, shell("cat; exit 3"), open_input=True)
    assert desk.workspaces.get(work).active and desk.processes.find("sh").id == process.id
    with pytest.raises(TimedOut):
        desk.processes.wait(process.id, 0.01)
    writer = desk.processes.input(process.id)
    writer.write(b"x" * 1_000_000 + b"end")
    until(lambda: desk.processes.get(process.id).last_output_at)
    writer.close()
    assert desk.processes.wait(process.id).exit_code == 3
    assert text_of(desk.processes.follow(process.id, 999_999)) == "xend"
    assert not desk.workspaces.get(work).active


def test_only_the_local_host_gets_the_callers_environment(site, repo, monkeypatch):
    monkeypatch.setenv("MINE", "secret")
    process = site.desk.processes.start(workspace_on(site, repo), shell('echo "$MINE/$GIVEN"'), env={"GIVEN": "x"})
    assert text_of(site.desk.processes.follow(process.id)) == ("secret/x\n" if site.host == "local" else "/x\n")


def test_input_and_output_go_on_through_restarts_of_the_host(site, repo):
    processes = site.desk.processes
    process = processes.start(workspace_on(site, repo), ["cat"], open_input=True)
    lines, writer, stretches = [f"{number}\n" for number in range(200)], processes.input(process.id), []
    reader = threading.Thread(target=stretches.extend, args=[processes.follow(process.id)])
    typist = threading.Thread(target=lambda: [writer.write(line.encode()) for line in lines])
    reader.start()
    typist.start()
    until(lambda: stretches)
    for _ in range(2):
        site.stop_host()
        site.start_host()
    typist.join()
    writer.close()
    reader.join()
    assert text_of(stretches) == "".join(lines)


def test_a_process_can_be_removed_while_its_host_is_away(site, repo):
    desk = site.desk
    process = desk.processes.start(workspace_on(site, repo), shell("echo $$; exec sleep 300"))
    pid = int(until(lambda: desk.processes.read(process.id).data))
    site.stop_host()
    with pytest.raises(HostUnreachable):
        desk.processes.follow(process.id)
    desk.processes.remove(process.id)
    assert desk.processes.get(process.id).delete_pending and is_alive(pid)
    site.start_host()
    until(lambda: desk.processes.get(process.id) is None)
    assert not is_alive(pid)


def test_an_owner_is_bound_unless_the_start_certainly_made_nothing(local_site, repo):
    desk, work, process_id = local_site.desk, workspace_on(local_site, repo), str(uuid.uuid4())
    with pytest.raises(NotFound):
        desk.processes.start(work, script="absent", owner_id="owner")
    for _ in range(2):
        desk.processes.start(work, ["true"], process_id=process_id, owner_id="owner")
    assert desk.core.bindings.of("owner") == [("local", process_id)]
    assert [process.id for process in desk.processes.list(work)] == [process_id]


def test_approving_starts_the_setup_that_waited_and_the_mirror_shows_how_it_ended(site, repo):
    commit(repo, {".stead.toml": '[scripts]\nsetup = "echo broke; exit 2"'})
    desk, work = site.desk, workspace_on(site, repo)
    with pytest.raises(NeedsTrust):
        desk.processes.start(work, ["true"])
    desk.activation.trust(work, desk.activation.scripts(work))
    workspace = desk.activation.wait(work)
    assert (workspace.setup, workspace.problem) == (SetupState.FAILED, "setup failed with exit code 2.")
    setup = desk.processes.find("setup", workspace_id=work)
    assert (setup.status, text_of(desk.processes.follow(setup.id))) == (ProcessStatus.FAILED, "broke\n")


def test_a_paced_reader_loses_nothing_of_more_than_a_log_holds_and_a_later_one_is_told_of_the_gap(site, repo):
    processes, size = site.desk.processes, 40 * 2**20
    process = processes.start(workspace_on(site, repo), shell(f"head -c {size} /dev/zero; echo end >&2"), followed=True)
    stretches = processes.follow(process.id, pace=True)
    count = len(next(each for each in stretches if each.data).data)
    site.stop_host()
    site.start_host()
    for stretch in stretches:
        assert (stretch.start, stretch.dropped) == (count, 0)
        count = stretch.end
    assert (count, stretch.ended, stretch.exit_code) == (size + 4, True, 0)
    later = list(processes.read_all(process.id))
    assert later[0].dropped == later[0].start > 0 and later[-1].end == count
    assert text_of(later).count("\0") == size - later[0].start
    assert [chunk.data for each in later for chunk in each.chunks if chunk.is_stderr] == [b"end\n"]
