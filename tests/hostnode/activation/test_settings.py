import os

import pytest

from stead.hostnode.activation.settings import SettingsFile, read_settings
from stead.messages.errors import BadSettings

CLEAN = 'copy = [".env", "./config/"]\n\n[scripts]\nsetup = """\nmake é\nmake b\n"""\ndev = "serve"\n'


def read(folder, content):
    (folder / ".stead.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_settings(folder)


@pytest.mark.parametrize("saved", [CLEAN, "\ufeff" + CLEAN, CLEAN.replace("\n", "\r\n"), f"\n\n{CLEAN.rstrip()}"])
def test_a_file_means_the_same_however_it_was_saved(tmp_path, saved):
    assert read(tmp_path, saved) == SettingsFile([".env", "config"], {"setup": "make é\nmake b\n", "dev": "serve"})


def test_the_first_folder_that_has_the_file_decides(tmp_path, repo):
    read(repo, 'copy = ["a"]')
    assert read_settings(tmp_path, repo).copy == ["a"]
    read(tmp_path, "")
    assert read_settings(tmp_path, repo) == SettingsFile()


@pytest.mark.parametrize(
    ("content", "place", "cause"),
    [
        ("[scripts]\nsetup = npm ci\n", "line 2", "not valid TOML"),
        ("\n[Scripts]\n", "line 2", "'Scripts' is not a setting"),
        ('[scripts]\nSetup = "x"', "line 2", "spelled 'setup'"),
        ('[scripts]\n# dev\ndev = ["a"]', "line 3", "scripts.dev must be one command"),
        ('[scripts]\ncopy = [".env"]', "line 2", "before the line [scripts]"),
        ('scripts = "x"', "line 1", "must be a table"),
        ('copy = ".env"', "line 1", "must be a list"),
        ('copy = ["../key"]', "line 1", "not a path inside"),
        ('copy = ["/etc/passwd"]', "line 1", "not a path inside"),
        ("teardown_timeout_s = true", "line 1", "number of seconds"),
        (b'\n\ncopy = ["\xe9"]', "line 3", "not saved as UTF-8"),
        (CLEAN.encode("utf-16"), "line 1", "not saved as UTF-8"),
        pytest.param("#" * 200_000, "", "the limit is", id="huge"),
        pytest.param("a = " + "[" * 50_000, "", "not valid TOML", id="deep"),
    ],
)
def test_a_mistake_is_reported_with_file_place_and_cause(tmp_path, content, place, cause):
    with pytest.raises(BadSettings) as refusal:
        read(tmp_path, content)
    assert all(part in refusal.value.message for part in (str(tmp_path / ".stead.toml"), place, cause))


def test_a_pipe_in_place_of_the_file_is_refused_without_waiting(tmp_path):
    os.mkfifo(tmp_path / ".stead.toml")
    with pytest.raises(BadSettings, match="not a regular file"):
        read_settings(tmp_path)


def test_prepare_is_a_script_with_inputs_and_base_is_text(tmp_path):
    (tmp_path / ".stead.toml").write_text('base = "origin/main"\n[prepare]\nrun = "npm ci"\ninputs = ["./a.json"]\n')
    settings = read_settings(tmp_path)
    assert (settings.base, settings.prepare) == ("origin/main", ("npm ci", ["a.json"]))
    assert settings.scripts == {"prepare": "npm ci"}


def test_an_ordinary_script_may_still_be_called_prepare(tmp_path):
    (tmp_path / ".stead.toml").write_text('[scripts]\nprepare = "make"\n')
    assert read_settings(tmp_path).prepare is None


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("base = 1", "base must name a branch"),
        ('prepare = "npm ci"', "must be a table"),
        ("[prepare]\ninputs = []", "prepare.run must be"),
        ('[prepare]\nrun = "x"\ninput = []', "'input' is not a setting"),
        ('[prepare]\nrun = "x"\ncopy = []', "copy must come before"),
        ('[prepare]\nrun = "x"\ninputs = ["../a"]', "not a path inside"),
        ('[prepare]\nrun = "x"\n[scripts]\nprepare = "y"', "needs another name"),
    ],
)
def test_a_mistake_in_prepare_or_base_is_named(tmp_path, text, words):
    (tmp_path / ".stead.toml").write_text(text)
    with pytest.raises(BadSettings, match=words):
        read_settings(tmp_path)
