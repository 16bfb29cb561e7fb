import pytest

from stead import BadSettings, BranchClash
from stead.desktopnode.preferences.reading import read_user_settings
from tests.support.git import git


def test_a_file_from_windows_changes_only_what_it_names(tmp_path):
    lines = ["", "on_attention = 'say hi'", "", "[agents.claude]", "command = 'claude --model \"a b\"'", ""]
    (path := tmp_path / "settings.toml").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    settings, shipped = read_user_settings(path), read_user_settings(tmp_path / "none").agents["claude"]
    assert (settings.on_attention, settings.agents["claude"].command) == ("say hi", ("claude", "--model", "a b"))
    assert settings.agents["claude"].hooks == shipped.hooks != ()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("\nbranch_prefx = 'me/'", "line 2: 'branch_prefx' is not"),
        ("\r\n\r\nbranch_prefix = '-a b'", "line 3: branch_prefix must"),
        ("default_agent = 'nobody'", "line 1: default_agent must be one of claude, codex"),
        ("worktree_folder = 'here'", "line 1: worktree_folder must"),
        ("on_attention = 3", "line 1: on_attention must be text"),
        ("[agents.a]\ncommand = 'a'\n[agents.b]\ncommand = [1]", "line 4: agents.b.command must"),
        ("[agents.a]\ncommand = 'a'\n[agents.b]\nresume = 'b'", "line 3: agents.b needs"),
        ("[agents.a]\ncommand = 'a'\ndefault_agent = 'a'", "line 3: default_agent must come before"),
        ("[agents.a]\ncommand = 'a {prompt}'", "line 2: {prompt} belongs in agents.a.prompt"),
        ("[agents.a]\ncommand = 'a \"b'", "line 2: agents.a.command cannot be split"),
        ("[agents.codex]\nclears = 'A=1'", "line 2: agents.codex.clears must"),
    ],
)
def test_a_mistake_names_its_line_and_key(tmp_path, text, words):
    (path := tmp_path / "settings.toml").write_text(text)
    with pytest.raises(BadSettings, match=words):
        read_user_settings(path)


def test_the_doctor_finds_a_mistake(desk, home):
    (home / "settings.toml").write_text("on_attention = 3")
    assert any("line 1" in each.message and each.severity == "error" for each in desk.housekeeping.doctor())


def test_the_prefix_and_the_folder_shape_new_tasks(site, repo, home):
    desk = site.desk
    (home / "settings.toml").write_text("branch_prefix = 'me/'\nworktree_folder = '~/trees'\n")
    project = desk.projects.add(repo, host=site.host)
    git(repo, "branch", "me/fix-it")
    made = [desk.tasks.create(project.id, "Fix it"), desk.tasks.create(project.id, "given", branch="as-given")]
    workspaces = [desk.workspaces.get(task.workspace_id) for task in made]
    assert [each.git.branch for each in workspaces] == ["me/fix-it-2", "as-given"]
    assert workspaces[0].path == str(home.parent / "trees" / "app" / "fix-it")
    (home / "settings.toml").write_text("branch_prefix = 'main/'")
    with pytest.raises(BranchClash, match="beside main"):
        desk.tasks.create(project.id, "clash")
