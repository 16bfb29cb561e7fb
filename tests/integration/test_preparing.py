"""A prepared worktree runs its own code, with real package managers."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.support.git import commit, git, write
from tests.support.installers import PROJECTS, TOOLS, settings
from tests.support.waiting import until


@pytest.fixture(autouse=True)
def tools(sealed, monkeypatch):
    monkeypatch.setenv("PATH", f"{TOOLS}:{os.environ['PATH']}")
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")  # a test edits faster than Python can tell
    (Path.home() / ".profile").write_text(f"export PYTHONDONTWRITEBYTECODE=1 PATH='{os.environ['PATH']}'\n")


def approve(site, repo):
    project = site.desk.projects.add(repo, host=site.host)
    main = project.repository_on(site.host).workspace_id
    site.desk.activation.trust(main, site.desk.activation.scripts(main))
    return project


def prepared_task(site, project, name):
    """Its path, after making sure that nothing was installed there."""
    until(lambda: [each for each in site.host_home.glob("spares/*/*/ready") if b"outputs" in each.read_bytes()], 90)
    task = site.desk.tasks.create(project.id, name)
    workspace = site.desk.workspaces.get(task.workspace_id)
    assert (workspace.setup, site.desk.processes.list(workspace.id)) == ("done", [])
    return task, Path(workspace.path)


def links(site):
    return [path for path in site.host_home.glob("spares/*/*/work/tree") if path.is_symlink()]


def delete(desk, task):
    desk.tasks.delete(task.id)
    until(lambda: desk.workspaces.get(task.workspace_id) is None)
    return until(desk.trash.list)[0]


@pytest.mark.parametrize(
    ("installer", "link"),
    [*((installer, "local_site") for installer in PROJECTS), ("uv", "remote_site"), ("npm", "remote_site")],
)
@pytest.mark.long
def test_a_worktree_runs_its_own_code_beside_others_and_after_a_restore_and_a_move(request, repo, installer, link):
    def printed(path):
        return subprocess.check_output(app.command, cwd=path, text=True).strip()

    site, app = request.getfixturevalue(link), PROJECTS[installer](repo, installer)
    project = approve(site, repo)
    one, path = prepared_task(site, project, "one")
    assert (printed(path), git(path, "status", "--porcelain")) == ("first dep", "")
    write(path, app.files_for("one"))
    entry = delete(site.desk, one)

    commit(repo, app.files_for("moved on"))
    _, successor = prepared_task(site, project, "one")
    assert (successor, printed(successor)) == (path, "moved on dep")
    restored = site.desk.trash.restore(entry.id)
    assert (printed(restored.workspace.path), printed(successor)) == ("one dep", "moved on dep")

    git(repo, "worktree", "move", restored.workspace.path, moved := repo.parent / "moved")
    until(lambda: site.desk.workspaces.get(restored.workspace.id).path == str(moved))
    assert (printed(moved), printed(successor)) == ("one dep", "moved on dep")


def test_the_link_follows_into_the_trash_and_goes_with_its_entry(site, repo):
    commit(repo, {".gitignore": "out\n", ".stead.toml": settings("pwd -P > out", [])})
    task, path = prepared_task(site, approve(site, repo), "one")
    link = Path((path / "out").read_text().strip())
    assert (links(site), link.resolve()) == ([link], path)
    entry = delete(site.desk, task)
    until(lambda: (link / "out").exists())
    site.stop_host()
    site.start_host()
    site.desk.trash.empty([entry])
    until(lambda: not links(site))


def test_a_lost_link_is_made_again(local_site, repo):
    commit(repo, {".gitignore": "out\n", ".stead.toml": settings("pwd -P > out", [])})
    _, path = prepared_task(local_site, approve(local_site, repo), "one")
    local_site.stop_host()
    subprocess.run(["rm", "-r", local_site.host_home / "spares"], check=True)
    local_site.start_host()
    until(lambda: Path((path / "out").read_text().strip()).resolve() == path)


def test_the_command_shows_prepare_waits_for_it_and_names_its_failure(stead, repo):
    commit(repo, {".gitignore": "out\n", ".stead.toml": settings("echo made > out; test ! -e bad", ["bad"])})
    assert "'prepare'" in stead("new", "one", "--", "cat", "out", cwd=repo, code=None).stderr
    assert "echo made" in stead("trust", "--yes", cwd=repo).stderr
    assert stead("new", "one", "--", "cat", "out", cwd=repo).stdout == "made\n"
    commit(repo, {"bad": ""})
    assert "prepare failed with exit code 1" in stead("new", "two", "--", "true", cwd=repo, code=None).stderr
    assert "stead logs two prepare" in stead("activate", "two", code=None).stderr
    until(lambda: "failed with exit code 1" in stead("doctor", code=None).stdout)
