import shutil

import pytest

from stead.hostnode.callers import terminal
from stead.hostnode.callers.terminal import Terminal
from tests.support.git import write

GUARD = "case $- in *i*) ;; *) return;; esac\n"
SET = "export FOUND=yes\n"
PROFILES = {
    "bashrc alone": ("bash", {".bashrc": GUARD + SET}),
    "bashrc from the profile": ("bash", {".profile": ". ~/.bashrc", ".bashrc": GUARD + "export FOUND=${FOUND}yes"}),
    "needs a terminal": ("bash", {".bashrc": "[ -t 0 ] && [ -t 1 ] || return\n" + SET}),
    "prints": ("bash", {".bashrc": "seq 50000; printf 'FOUND=no\\0'\n" + SET}),
    "asks": ("bash", {".bashrc": "read -p 'Update? ' answer; read -n 1 key\n" + SET}),
    "starts tmux": ("bash", {".bashrc": '[ -z "$TMUX" ] && exec false\n' + SET}),
    "becomes another shell": ("bash", {".profile": "exec bash --rcfile ~/other", "other": SET}),
    "hangs in a program": ("bash", {".bashrc": GUARD + "sleep 600\n" + SET}),
    "hangs by itself": ("bash", {".profile": SET, ".bashrc": GUARD + "while :; do sleep .1; done"}),
    "exits": ("bash", {".profile": SET, ".bashrc": GUARD + "exit"}),
    "sh": ("sh", {".profile": SET}),
    "zsh": ("zsh", {".zshrc": SET}),
    "bash becomes zsh": ("zsh", {".bashrc": "[ -t 1 ] && exec {zsh}", ".zshrc": SET}),
    "fish": ("fish", {".config/fish/config.fish": "status is-interactive; and set -x FOUND yes"}),
    "bash becomes fish": ("fish", {".bashrc": "exec {fish}", ".config/fish/config.fish": "set -x FOUND yes"}),
}


@pytest.mark.parametrize("case", PROFILES)
def test_it_finds_what_a_terminal_finds(case, tmp_path, monkeypatch):
    name, files = PROFILES[case]
    if not (shell := shutil.which(name)):
        pytest.skip(f"{name} is not installed")
    monkeypatch.setenv("SHELL", shutil.which("bash") if case.startswith("bash") else shell)
    if case.startswith("hangs"):
        monkeypatch.setattr(terminal, "_STUCK_S", 1.5)
    if case == "hangs by itself":
        monkeypatch.setattr(terminal, "_LIMIT_S", 2.0)
    write(tmp_path / "user", {file: text.replace(f"{{{name}}}", shell) + "\n" for file, text in files.items()})
    opened = Terminal()
    environment = opened.caller().environment
    assert environment.get("FOUND") == "yes"
    assert not {"TMUX", "STY", "TERM"} & environment.keys()
    assert opened.caller().environment is environment


def test_a_doubt_finds_what_a_file_that_the_profile_reads_has_added(tmp_path, monkeypatch):
    monkeypatch.setenv("SHELL", "/bin/sh")
    monkeypatch.setattr(terminal, "_FRESH_S", 0)
    write(tmp_path / "user", {".profile": ". ~/more\n", "more": ""})
    before = (opened := Terminal()).caller()
    write(tmp_path / "user", {"more": SET})
    opened.doubt(before)
    assert opened.caller().environment["FOUND"] == "yes"
