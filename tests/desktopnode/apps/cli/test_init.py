import pytest

from tests.support.git import commit, git, write


@pytest.mark.long
def test_init_writes_and_shows_a_file_that_works_and_overwrites_nothing(site, repo, stead):
    commit(repo, {"go.mod": "module app\n"})
    write(repo, {".env": "key"})
    place, file = ("--repo", repo, "--host", site.host), repo / ".stead.toml"
    draft = stead.json("init", "--dry-run", *place)
    assert (draft["tools"], draft["written"], file.exists()) == (["go"], False, False)
    result = stead("init", *place)
    assert result.stdout.strip() == file.read_text().strip() == draft["text"].strip()
    assert "# [land]\n# check = " in result.stdout
    assert "stead trust" in result.stderr and "stead new" in result.stderr
    assert "go mod download" in stead("trust", "--yes", *place).stderr
    assert f"({repo.name})" in stead("ls").stdout  # it is in no project yet
    assert stead("new", "task", "--no-setup", *place, "--", "cat", ".env").stdout == "key"
    file.write_text("# mine")
    assert "left as it is" in stead("init", *place).stderr and file.read_text() == "# mine"


def test_init_neither_writes_through_a_link_nor_hides_the_main_checkouts_file(repo, stead, tmp_path):
    git(repo, "worktree", "add", "--quiet", tmp_path / "side")
    (repo / ".stead.toml").symlink_to(tmp_path / "elsewhere")
    assert all(stead.json("init", cwd=folder)["existed"] for folder in (repo / "src", tmp_path / "side"))
    assert not (tmp_path / "elsewhere").exists() and not (tmp_path / "side/.stead.toml").exists()
